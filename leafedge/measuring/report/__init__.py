"""The report that compares results."""
