"""Runs a bundle: engines turn a tensor into tensors, decoders turn those into an answer."""
