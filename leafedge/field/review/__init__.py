"""`review`: a page on which a person labels photos."""
