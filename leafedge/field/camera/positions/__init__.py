"""Where a frame was taken: from a GPX track, a live receiver or a photo's own tags."""
