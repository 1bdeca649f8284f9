"""Fits a head on fixed features, in numpy alone."""
