"""Detectors: the finder, YOLO through Ultralytics, and RF-DETR."""

from leafedge._support.optional import require

require("torch", "train")
require("timm", "train")
