"""The error that a user can mend."""


class InputError(ValueError):
    """A file, argument or setting is wrong. The message names it and the cause.

    The command line prints these without a traceback.
    """
