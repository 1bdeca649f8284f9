"""The stored things: manifests, runs, bundles and results."""
