"""Make a click command from a function whose parameters are `Annotated` with flags.

typer does the same, but it loads pydantic, which takes longer than segmenting a photo.
"""

import inspect
from collections.abc import Callable
from typing import Any, get_args

import click

PATHS = ("FILE", "DIR", "INPUT...")  # The shell completes these as file names.


class Option:
    """A flag. Without `names`, it is named after its parameter."""

    def __init__(self, *names: str, metavar: str | None = None, help: str = "") -> None:
        self.names, self.metavar, self.help = names, metavar, help


def as_command(function: Callable[..., None], epilog: str) -> click.Command:
    """A parameter without a default takes the positional arguments."""
    parameters: list[click.Parameter] = []
    for name, parameter in inspect.signature(function).parameters.items():
        annotated, option = get_args(parameter.annotation)
        kind = (get_args(annotated) or [annotated])[0]
        settings: dict[str, Any] = {"is_flag": True} if kind is bool else {"type": kind}
        settings["metavar"] = option.metavar
        if option.metavar in PATHS:
            settings["type"] = click.Path(readable=False)
        if parameter.default is parameter.empty:
            parameters.append(click.Argument([name], nargs=-1, required=True, **settings))
            continue
        settings |= {"default": parameter.default, "show_default": True, "help": option.help}
        flags = option.names or ["--" + name.replace("_", "-")]
        parameters.append(click.Option([*flags, name], **settings))
    return click.Command(
        function.__name__, None, function, parameters, function.__doc__, epilog=epilog
    )
