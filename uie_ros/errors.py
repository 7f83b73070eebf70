"""The one exception that stands for bad input rather than a bug."""


class InputError(ValueError):
    """A file, frame or setting that cannot be used. The message names the cause, and is all that a user need see."""
