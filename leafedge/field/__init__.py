"""Using a model in the field: the camera, the log, review, the HTTP API and surveys."""
