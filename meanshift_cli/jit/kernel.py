"""Run plain functions as cached machine code, importing numba only to compile them.

Importing numba takes longer than segmenting a photo. So each kernel's object code is kept on disk,
linked with llvmlite and called through ctypes, which also releases the GIL.

A kernel takes arrays, ints and floats, and returns an int or nothing. It cannot allocate or
raise, and its indices are not checked. It may call helpers and other kernels, which are inlined.
`NUMBA_DISABLE_JIT=1` runs it as ordinary Python.
"""

import ctypes
import functools
import inspect
import os
import threading
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar, cast

import numpy as np

from meanshift_cli.jit.arrays import Array
from meanshift_cli.jit.cache import entry_path, object_code
from meanshift_cli.jit.helpers import Signature, helper

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

MAX_UNROLLED_BANDS = 13  # Those of Sentinel-2.
# numba's calling convention. A function takes a pointer to its result, one to an exception, and
# then its arguments, with each array as five words, its shape and its strides. It returns a status.
ARRAY_WORDS = 5
WORD_BYTES = 8
RETURNED_VALUE, RETURNED_NONE = 0, -2
Slots = ctypes.c_int64 * 2  # For the result and for an exception.
FLOATS = (float, np.floating)

# LLVM is not safe to use from two threads. A fork waits for the lock, or the child would inherit
# it from a thread that is not there to release it.
_LLVM_LOCK = threading.Lock()
os.register_at_fork(
    before=_LLVM_LOCK.acquire, after_in_parent=_LLVM_LOCK.release, after_in_child=_LLVM_LOCK.release
)


class Constant(int):
    """An argument that is compiled in, so that loops over it unroll. Each value is a new build."""


def unrolled(bands: int) -> int:
    """Compile in the common numbers of bands, and let all others share one build."""
    return Constant(bands) if bands <= MAX_UNROLLED_BANDS else bands


def kernel(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Compile `function` on first use, once for each combination of argument types."""
    if os.environ.get("NUMBA_DISABLE_JIT") == "1":
        return function
    builds: dict[Signature, Any] = {}

    @functools.wraps(function)
    def call(*arguments: Any) -> int:
        signature, words = _unpack(arguments)
        build = builds.get(signature)
        if build is None:
            with _LLVM_LOCK:
                build = builds[signature] = builds.get(signature) or _link(function, signature)
        slots = Slots()
        address = ctypes.addressof(slots)
        status = build(address, address + WORD_BYTES, *words)
        if status not in (RETURNED_VALUE, RETURNED_NONE):
            raise RuntimeError(f"kernel {function.__name__} failed")
        return int(slots[0])

    return helper(cast(Callable[Arguments, Result], call))


def is_compiled(function: Callable[..., Any], *arguments: Any) -> bool:
    """Tell whether a kernel could be called with such arguments without compiling it."""
    plain = inspect.unwrap(function)
    signature, _ = _unpack(arguments)
    with _LLVM_LOCK:
        return plain is function or os.path.exists(entry_path(plain, signature))


def load_llvm() -> None:
    """Do ahead of time what takes longest in the first call of a kernel."""
    with _LLVM_LOCK:
        import llvmlite.binding  # noqa: F401


def _unpack(arguments: tuple[Any, ...]) -> tuple[Signature, list[Any]]:
    """Return the types of the arguments, and the arguments as machine words."""
    types: list[Any] = []
    words: list[Any] = []
    for argument in arguments:
        if isinstance(argument, np.ndarray):
            layout = "C" if argument.flags.c_contiguous else "A"
            types.append((argument.dtype, argument.ndim, layout))
            # The first two are numba's record of the memory's owner, which a kernel never needs.
            words += (0, 0, argument.size, argument.itemsize, _address(argument))
            words += argument.shape
            words += argument.strides
            continue
        if isinstance(argument, Constant):
            types.append(int(argument))
        else:
            types.append("float64" if isinstance(argument, FLOATS) else "int64")
        words.append(argument)
    return tuple(types), words


def _address(array: Array) -> int:
    try:
        return ctypes.addressof(ctypes.c_char.from_buffer(array.data))
    except (TypeError, ValueError):  # It is read-only, strided or empty. This way is slower.
        return int(array.ctypes.data)


def _link(function: Callable[..., Any], signature: Signature) -> Any:
    """Load a kernel's object code, and return its entry point as a ctypes function."""
    from llvmlite import binding as llvm

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    symbol, code = object_code(function, signature)
    machine = llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(jit=True)
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine)
    engine.add_object_file(llvm.ObjectFileRef.from_data(code))
    engine.finalize_object()

    prototype = ctypes.CFUNCTYPE(ctypes.c_int32, *_c_types(signature))
    entry: Any = prototype(engine.get_function_address(symbol))
    entry.engine = engine  # It owns the machine code, so it has to live as long.
    return entry


def _c_types(signature: Signature) -> list[Any]:
    types: list[Any] = [ctypes.c_int64, ctypes.c_int64]
    for entry in signature:
        if isinstance(entry, tuple):
            _, dimensions, _ = entry
            types += [ctypes.c_int64] * (ARRAY_WORDS + 2 * dimensions)
        else:
            types.append(ctypes.c_double if entry == "float64" else ctypes.c_int64)
    return types
