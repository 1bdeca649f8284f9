"""Follows leaves through a video, so that each gets one answer and is counted once."""
