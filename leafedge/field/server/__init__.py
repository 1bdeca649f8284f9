"""The one web server, behind the live view, the review page and the HTTP API."""

# A port each, so that a log can be reviewed while its camera is being watched.
LIVE_ADDRESS, REVIEW_ADDRESS, API_ADDRESS = "127.0.0.1:8000", "127.0.0.1:8001", "127.0.0.1:8002"
