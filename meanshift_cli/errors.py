"""The one error type that users see."""


class MeanshiftError(ValueError):
    """Something is wrong with the input or the settings. The message is one line for the user."""


class UsageError(MeanshiftError):
    """A setting is wrong, whatever the input. The command exits with status 2."""
