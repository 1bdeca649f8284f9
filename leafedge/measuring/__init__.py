"""Benchmarks on devices, studies, and their reports."""
