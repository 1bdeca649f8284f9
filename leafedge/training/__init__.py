"""Trains, imports and adapts models. Only `heads` and `adapting` work without torch."""
