"""Frames to answers: sources, the live loop and smoothing."""
