"""Run plain functions as cached machine code, importing numba only to compile them.

Importing numba takes longer than segmenting a photo. So `kernel` keeps each function's object
code on disk, links it with llvmlite and calls it through ctypes, which also releases the GIL.

A kernel takes arrays, ints and floats, and returns an int or nothing. It cannot allocate or
raise, and its indices are not checked. `NUMBA_DISABLE_JIT=1` runs it as ordinary Python.
"""

import contextlib
import ctypes
import functools
import hashlib
import os
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, ParamSpec, TypeVar, cast

import numpy as np

P = ParamSpec("P")
R = TypeVar("R")
Signature = tuple[Any, ...]

HELPERS: list[Callable[..., Any]] = []
compile_listeners: list[Callable[[], None]] = []
_llvm_lock = threading.Lock()
_engines: list[object] = []  # An engine owns its machine code, so it has to stay alive.


class Constant(int):
    """An argument that is compiled in, so that loops over it unroll. Each value is a new build."""


def helper(function: Callable[P, R]) -> Callable[P, R]:
    """Let kernels call `function`, which is inlined into them."""
    HELPERS.append(function)
    return function


def kernel(function: Callable[P, R]) -> Callable[P, R]:
    """Compile `function` on first use, once for each combination of argument types."""
    if os.environ.get("NUMBA_DISABLE_JIT") == "1":
        return function
    entries: dict[Signature, Any] = {}

    @functools.wraps(function)
    def call(*args: Any) -> int:
        signature = tuple(map(_describe, args))
        if signature not in entries:
            with _llvm_lock:
                entries[signature] = entries.get(signature) or _link(function, signature)
        # numba's convention: a pointer to the result, one to an exception, then flat arguments.
        result = (ctypes.c_int64 * 2)()
        flat: list[Any] = [ctypes.addressof(result), ctypes.addressof(result) + 8]
        for arg in args:
            if isinstance(arg, np.ndarray):
                flat += (0, 0, arg.size, arg.itemsize, arg.ctypes.data, *arg.shape, *arg.strides)
            else:
                flat.append(arg)
        if entries[signature](*flat) not in (0, -2):  # -2 is a return of None.
            raise RuntimeError(f"kernel {function.__name__} failed")
        return int(result[0])

    return cast(Callable[P, R], call)


def cache_folder() -> Path:
    """Return the folder that holds compiled kernels."""
    root = os.environ.get("NUMBA_CACHE_DIR") or os.environ.get("XDG_CACHE_HOME")
    return Path(root or os.path.expanduser("~/.cache"), "meanshift")


def _describe(arg: Any) -> Any:
    if isinstance(arg, np.ndarray):
        return arg.dtype.str, arg.ndim, "C" if arg.flags.c_contiguous else "A"
    if isinstance(arg, Constant):
        return int(arg)
    return "float64" if isinstance(arg, float | np.floating) else "int64"


@functools.cache
def _build_key() -> bytes:
    """Hash all that machine code depends on: every kernel's source, the compiler and the CPU."""
    import llvmlite
    from llvmlite import binding as llvm

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    sources = [path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))]
    options = sorted(item for item in os.environ.items() if item[0].startswith("NUMBA_"))
    cpu = llvm.get_process_triple(), llvm.get_host_cpu_features().flatten()
    machine = repr((llvmlite.__version__, cpu, options)).encode()
    return hashlib.sha256(b"\0".join([machine, *sources])).digest()


def _machine_code(function: Callable[..., Any], signature: Signature) -> bytes:
    """Return the entry symbol and the object code, from the cache if it holds them intact."""
    key = _build_key() + repr((function.__module__, signature)).encode()
    path = cache_folder() / f"{function.__name__}-{hashlib.sha256(key).hexdigest()[:24]}"
    with contextlib.suppress(OSError):
        stored = path.read_bytes()
        if stored[:32] == hashlib.sha256(stored[32:]).digest():
            return stored[32:]
    for listener in compile_listeners:
        listener()
    from meanshift_cli.kernels.compiler import compile_object

    code = b"\0".join(compile_object(function, signature))
    with contextlib.suppress(OSError):  # Without a writable cache, each run compiles.
        path.parent.mkdir(parents=True, exist_ok=True)
        staged = path.with_suffix(f".{os.urandom(6).hex()}")
        staged.write_bytes(hashlib.sha256(code).digest() + code)
        staged.replace(path)
    return code


def _link(function: Callable[..., Any], signature: Signature) -> Any:
    from llvmlite import binding as llvm

    symbol, code = _machine_code(function, signature).split(b"\0", 1)
    machine = llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(jit=True)
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine)
    engine.add_object_file(llvm.ObjectFileRef.from_data(code))
    engine.finalize_object()
    _engines.append(engine)
    types: list[Any] = [ctypes.c_int64] * 2
    for kind in signature:
        words = 5 + 2 * kind[1] if isinstance(kind, tuple) else 1
        types += [ctypes.c_double if kind == "float64" else ctypes.c_int64] * words
    return ctypes.CFUNCTYPE(ctypes.c_int32, *types)(engine.get_function_address(symbol.decode()))
