"""The helpers that kernels call, and the way to find all that a kernel is compiled from."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from types import ModuleType
from typing import Any, TypeVar

# The type of each argument: (dtype, dimensions, layout) for an array, the value itself for a
# `Constant`, and otherwise "int64" or "float64".
Signature = tuple[Any, ...]

Function = TypeVar("Function", bound=Callable[..., Any])

HELPER_MARK = "is_kernel_helper"


def helper(function: Function) -> Function:
    """Let kernels call `function`, which is inlined into them."""
    setattr(function, HELPER_MARK, True)
    return function


@dataclass(frozen=True)
class Sources:
    """`functions` are the kernel and then its helpers. `constants` are by their full names."""

    functions: list[Callable[..., Any]]
    constants: dict[str, Any]


def find_sources(kernel: Callable[..., Any]) -> Sources:
    """Follow the global names of a kernel. It must name helpers and constants without a module."""
    functions = [kernel]
    constants = {}
    for function in functions:  # The list grows as helpers are met.
        plain = inspect.unwrap(function)  # A kernel that is called as a helper has a wrapper.
        for name in plain.__code__.co_names:
            value = plain.__globals__.get(name)
            if getattr(value, HELPER_MARK, False):
                if value not in functions:
                    functions.append(plain.__globals__[name])
            elif value is not None and not callable(value) and not isinstance(value, ModuleType):
                constants[f"{function.__module__}.{name}"] = value
    return Sources(functions, constants)
