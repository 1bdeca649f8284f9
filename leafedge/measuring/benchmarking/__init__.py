"""Measures a bundle on a device: accuracy per region, and latency by stage."""
