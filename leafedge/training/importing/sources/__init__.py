"""One `*_model.py` for each library that a classifier can come from.

`read(name, path, options, folder)` stores the network in `folder` and returns a `Foreign`, and
`open_body(folder, arguments, trust)` gives that one's `body` again.
"""
