"""Everything that decides whether an answer is `ok`."""
