"""Many trainings, exports and benchmarks from one file."""
