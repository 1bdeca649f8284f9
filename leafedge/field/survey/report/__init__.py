"""A survey as a page, a map and tables."""
