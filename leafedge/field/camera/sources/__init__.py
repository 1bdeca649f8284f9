"""Frames from cameras, streams, videos and folders."""
