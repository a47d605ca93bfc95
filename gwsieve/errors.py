"""The two failures that are reported as a message, without a traceback."""


class InputError(ValueError):
    """Bad input. The message gives the cause, the place and what to do. Exit status 2."""


class RunError(RuntimeError):
    """The machine or the cluster failed a sound run, which can be continued. Exit status 1."""
