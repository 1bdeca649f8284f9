"""A model that was trained elsewhere, made into a run."""
