"""Teaches a classifier's bundle a new farm from a few labelled photos, without torch."""
