"""Turn a kernel into self-contained object code. Only a cache miss imports this module."""

import ctypes
import re
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba import types
from numba.extending import overload

from meanshift_cli.kernels import lanes_llvm  # noqa: F401  (teaches numba the lane operations)
from meanshift_cli.kernels.native import HELPERS, Signature

# Without numba's runtime there are no reference counts, and no symbols that need numba loaded.
OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_registered: set[Callable[..., Any]] = set()


def compile_object(function: Callable[..., Any], signature: Signature) -> tuple[bytes, bytes]:
    """Return the entry symbol and the object code of `function` for these argument types."""
    for shared in set(HELPERS) - _registered:
        _register(shared)
    dispatcher = numba.njit(no_cpython_wrapper=True, **OPTIONS)(function)
    dispatcher.compile(tuple(map(_numba_type, signature)))
    (compiled,) = dispatcher.overloads.values()
    returns = types.unliteral(compiled.signature.return_type)
    if returns not in (types.none, types.int64):
        raise TypeError(f"kernel {function.__name__} returns {returns}, not int64 or None")
    # The linker would abort the process on a symbol that only numba defines.
    needed = re.findall(r"^declare [^@]*@(\w+)\(", compiled.library.get_llvm_str(), re.MULTILINE)
    if missing := [name for name in needed if not hasattr(ctypes.CDLL(None), name)]:
        raise TypeError(f"kernel {function.__name__} needs numba at run time: {missing}")
    _, _, (code, _) = compiled.library.serialize_using_object_code()
    return compiled.fndesc.mangled_name.encode(), code


def _register(shared: Callable[..., Any]) -> None:
    """Keep constants literal in a helper too: it is optimized before it is inlined."""
    options = OPTIONS | {"forceinline": True}
    overload(shared, jit_options=options, strict=False, prefer_literal=True)(lambda *_: shared)
    _registered.add(shared)


def _numba_type(kind: Any) -> Any:
    if isinstance(kind, tuple):
        dtype, dimensions, layout = kind
        return types.Array(numba.from_dtype(np.dtype(dtype)), dimensions, layout)
    return types.literal(kind) if isinstance(kind, int) else getattr(types, kind)
