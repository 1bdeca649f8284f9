"""Static pages and tables."""
