"""A model that was trained elsewhere, made into a run."""

from leafedge._support.optional import require

require("torch", "train")
require("timm", "train")
