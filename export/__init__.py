"""Target profiles: one folder a target, installed as `leafedge.targets`."""
