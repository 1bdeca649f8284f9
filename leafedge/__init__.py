"""Crop-disease models from leaf photos, exported to edge devices and measured there."""

__version__ = "0.1.0"
