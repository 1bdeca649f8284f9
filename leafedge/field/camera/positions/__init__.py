"""Where and when a frame was taken: from a track, a live receiver or its own file."""
