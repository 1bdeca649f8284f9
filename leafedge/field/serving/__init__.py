"""`serve`: a model behind an HTTP API."""
