"""The two ways in which a command fails with a message instead of a traceback."""


class InputError(ValueError):
    """Bad usage or input. The message names the cause and the fix. Exit status 2."""


class RunError(RuntimeError):
    """The input was fine, but the run could not go on. Exit status 1."""
