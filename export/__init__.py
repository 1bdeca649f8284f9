"""Target profiles: one folder per target, installed as `leafedge.targets`."""
