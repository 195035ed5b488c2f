"""The errors that users see."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass


class MeanshiftError(ValueError):
    """Something is wrong with the input or the settings. The message is one line for the user.

    Examples
    --------
    >>> from meanshift_cli import segment
    >>> try:
    ...     segment([[0, 255]], spatial_radius=0)
    ... except MeanshiftError as error:
    ...     print(error)
    --spatial-radius must be from 1 to 200, not 0
    """


class UsageError(MeanshiftError):
    """A setting is wrong, whatever the input. The command exits with status 2."""


@dataclass(frozen=True)
class Failure:
    """Why one input could not be done. `may_pass` says that the cause is not in its content."""

    message: str
    may_pass: bool

    @staticmethod
    def of(error: BaseException) -> "Failure":
        """Describe an error. It may pass if it started with the system, memory or the install."""
        origin = error
        while origin.__cause__:
            origin = origin.__cause__
        # Pillow reports bad content as an OSError too, but without a number.
        is_from_system = isinstance(origin, OSError) and origin.errno is not None
        may_pass = is_from_system or isinstance(origin, MemoryError | ImportError)
        return Failure(describe(error), may_pass)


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
