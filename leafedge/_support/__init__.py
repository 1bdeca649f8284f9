"""Helpers that every layer needs."""
