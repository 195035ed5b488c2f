"""Keep the object code of kernels on disk, under a hash of all that it depends on."""

import contextlib
import functools
import hashlib
import inspect
import logging
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from meanshift_cli.jit.helpers import Signature, find_sources

CHECKSUM_BYTES = 32  # An entry is a SHA-256 checksum, the entry symbol, a zero byte and the code.

logger = logging.getLogger(__name__)


def cache_folder() -> Path:
    """Return the folder that holds compiled kernels."""
    root = os.environ.get("NUMBA_CACHE_DIR") or os.environ.get("XDG_CACHE_HOME")
    return Path(root or os.path.expanduser("~/.cache"), "meanshift")


def entry_path(kernel: Callable[..., Any], signature: Signature) -> Path:
    """Return the file that holds one build of a kernel, once it is compiled."""
    return cache_folder() / f"{kernel.__name__}-{_key(kernel, signature)}"


def object_code(kernel: Callable[..., Any], signature: Signature) -> tuple[str, bytes]:
    """Return a kernel's entry symbol and object code, compiling unless the cache has them."""
    path = entry_path(kernel, signature)
    content = _load(path)
    if content is None:
        logger.info("compiling %s", kernel.__name__)
        from meanshift_cli.jit.compiler import compile_object

        symbol, code = compile_object(kernel, signature)
        _store(path, symbol.encode() + b"\0" + code)
        return symbol, code
    name, _, code = content.partition(b"\0")
    return name.decode(), code


def _load(path: Path) -> bytes | None:
    """Return the content of an entry, or None if it is missing or damaged."""
    try:
        stored = path.read_bytes()
    except OSError:
        return None
    checksum, content = stored[:CHECKSUM_BYTES], stored[CHECKSUM_BYTES:]
    return content if checksum == hashlib.sha256(content).digest() else None


def _store(path: Path, content: bytes) -> None:
    with contextlib.suppress(OSError):  # Without a writable cache, each run compiles.
        path.parent.mkdir(parents=True, exist_ok=True)
        staged = path.with_suffix(f".{os.urandom(6).hex()}")
        staged.write_bytes(hashlib.sha256(content).digest() + content)
        staged.replace(path)


def _key(kernel: Callable[..., Any], signature: Signature) -> str:
    """Hash the kernel's code, helpers, constants and argument types, the compiler and the CPU."""
    sources = find_sources(kernel)
    digest = hashlib.sha256(_toolchain())
    digest.update(repr((kernel.__module__, signature)).encode())
    # The code that was imported counts, and not its file, which may have changed since.
    for function in map(inspect.unwrap, sources.functions):
        code = function.__code__
        digest.update(code.co_code)
        digest.update(
            repr((code.co_name, code.co_consts, code.co_names, function.__defaults__)).encode()
        )
    for name, value in sources.constants.items():
        whole = value.tolist() if isinstance(value, np.ndarray) else value
        digest.update(repr((name, whole)).encode())
    return digest.hexdigest()[:24]


@functools.cache
def _toolchain() -> bytes:
    """Describe what all kernels depend on: this package's compiler, LLVM, the CPU and options."""
    import llvmlite
    from llvmlite import binding as llvm

    own_sources = [path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))]
    names = sorted(name for name in os.environ if name.startswith("NUMBA_"))
    options = [(name, os.environ[name]) for name in names if name != "NUMBA_CACHE_DIR"]
    cpu = llvm.get_process_triple(), llvm.get_host_cpu_features().flatten()
    machine = repr((llvmlite.__version__, cpu, options)).encode()
    return hashlib.sha256(b"\0".join([machine, *own_sources])).digest()
