"""Figures and their intervals, in numpy alone."""
