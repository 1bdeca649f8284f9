"""Faults that a user can mend. Anything else that is raised is a bug and keeps its traceback."""


class LeafedgeError(Exception):
    """Its message names the file, the cause and the fix."""

    exit_code = 1


class InputError(LeafedgeError):
    """Bad usage, bad input or a missing extra."""

    exit_code = 2


class ImageError(InputError):
    """One picture cannot be read. A batch skips it and goes on."""


class ExportError(LeafedgeError):
    """A converter failed, or its model does not answer as the trained one does."""
