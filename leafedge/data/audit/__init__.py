"""`data audit`: copies and leaks among photos, and the page that shows them."""
