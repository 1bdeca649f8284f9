"""The pages and the API that leafedge serves. Only its modules import the web library."""

# A port each, so that a log can be reviewed while its camera is being watched.
LIVE_ADDRESS, REVIEW_ADDRESS, API_ADDRESS = "127.0.0.1:8000", "127.0.0.1:8001", "127.0.0.1:8002"
