"""The one error type that users see."""

import contextlib
from collections.abc import Iterator


class MeanshiftError(ValueError):
    """Something is wrong with the input or the settings. The message is one line for the user."""


class UsageError(MeanshiftError):
    """A setting is wrong, whatever the input. The command exits with status 2."""


def describe(error: BaseException) -> str:
    """Put any error in one line."""
    if isinstance(error, OSError) and error.strerror:
        return error.strerror[0].lower() + error.strerror[1:]
    if isinstance(error, MemoryError):
        return "out of memory"
    return " ".join(str(error).split()) or type(error).__name__


@contextlib.contextmanager
def explain(context: str) -> Iterator[None]:
    """Turn whatever a library raises into a message that starts with `context`."""
    try:
        yield
    except MeanshiftError:
        raise
    except Exception as error:
        raise MeanshiftError(f"{context}: {describe(error)}") from error
