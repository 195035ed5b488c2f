"""Turn a kernel into self-contained object code. Only a cache miss imports this module."""

import ctypes
import functools
import re
from collections.abc import Callable, Mapping
from types import MappingProxyType
from typing import Any

import numba
from numba import types
from numba.extending import overload

from meanshift_cli.jit import lanes_llvm  # noqa: F401  (teaches numba the lane operations)
from meanshift_cli.jit.helpers import Signature, find_sources

# Without numba's runtime there are no reference counts, and no symbols that need numba loaded.
OPTIONS: Mapping[str, Any] = MappingProxyType(
    {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
)
DECLARED_SYMBOL = re.compile(r"^declare [^@]*@(\w+)\(", re.MULTILINE)


def compile_object(kernel: Callable[..., Any], signature: Signature) -> tuple[str, bytes]:
    """Return the entry symbol and the object code of `kernel` for these argument types."""
    for helper in find_sources(kernel).functions[1:]:
        _register(helper)
    dispatcher = numba.njit(no_cpython_wrapper=True, **OPTIONS)(kernel)
    dispatcher.compile(tuple(map(_numba_type, signature)))
    (compiled,) = dispatcher.overloads.values()
    _check_stands_alone(kernel.__name__, compiled)
    _, _, (code, _) = compiled.library.serialize_using_object_code()
    return compiled.fndesc.mangled_name, code


def _check_stands_alone(name: str, compiled: Any) -> None:
    """Refuse code that could not be called without numba."""
    returns = types.unliteral(compiled.signature.return_type)
    if returns not in (types.none, types.int64):
        raise TypeError(f"kernel {name} returns {returns}, not int64 or None")
    # The linker would abort the process on a symbol that only numba defines.
    process = ctypes.CDLL(None)
    needed = DECLARED_SYMBOL.findall(compiled.library.get_llvm_str())
    missing = [symbol for symbol in needed if not hasattr(process, symbol)]
    if missing:
        raise TypeError(f"kernel {name} needs numba at run time: {missing}")


@functools.cache
def _register(helper: Callable[..., Any]) -> None:
    """Teach numba a helper, once. Constants stay literal: it is optimized before it is inlined."""
    options = {**OPTIONS, "forceinline": True}
    overload(helper, jit_options=options, strict=False, prefer_literal=True)(lambda *_: helper)


def _numba_type(entry: Any) -> Any:
    if isinstance(entry, tuple):
        dtype, dimensions, layout = entry
        return types.Array(numba.from_dtype(dtype), dimensions, layout)
    if isinstance(entry, int):
        return types.literal(entry)
    return getattr(types, entry)
