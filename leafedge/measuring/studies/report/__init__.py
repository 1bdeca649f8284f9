"""The tables of a study, beside the papers' figures."""
