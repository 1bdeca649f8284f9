"""The commands as functions, one module each. Their keywords are the commands' flags.

Each imports what it needs when it is called, so that `bench` and `report` work without torch.
To add one, write its module here and list it in leafedge/__init__.py.
"""
