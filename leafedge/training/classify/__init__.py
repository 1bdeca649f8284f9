"""Classifiers: a timm backbone with a flat or a HiLeaD head."""

from leafedge._support.optional import require

require("torch", "train")
require("timm", "train")
