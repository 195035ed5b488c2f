"""Turn a kernel into self-contained object code. Only a cache miss imports this module.

numba's own `njit` would optimize each helper, make machine code for it, and wrap it for Python,
which takes half as long again. So this calls the compiler beneath it, with libraries of its own.
A library is numba's holder of the LLVM code of one function.
"""

import ctypes
import functools
import inspect
import re
from collections.abc import Callable
from typing import Any

import numba
from numba import types
from numba.core import compiler
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target
from numba.core.targetconfig import ConfigStack

from meanshift_cli.jit import lanes_llvm  # noqa: F401  (teaches numba the lane operations)
from meanshift_cli.jit.helpers import Signature, find_sources
from meanshift_cli.jit.lanes_numba import CallSite, NumbaType, Value, implements

DECLARED_SYMBOL = re.compile(r"^declare [^@]*@(\w+)\(", re.MULTILINE)


class _HelperLibrary(JITCodeLibrary):
    """Holds a helper as plain LLVM code, which is optimized only once it is part of a kernel."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _KernelLibrary(_HelperLibrary):
    """Optimizes once. numba would do so three times, to remove reference counts that we lack."""

    def _optimize_final_module(self) -> None:
        passes, builder = self._codegen._module_pass_manager()
        passes.run(self._final_module, builder)

    def object_code(self) -> bytes:
        """Return the machine code."""
        return bytes(self._codegen._tm.emit_object(self._final_module))


def compile_object(kernel: Callable[..., Any], signature: Signature) -> tuple[str, bytes]:
    """Return the entry symbol and the object code of `kernel` for these argument types."""
    with global_compiler_lock:
        for helper in find_sources(kernel).functions[1:]:
            _register(helper)
        compiled = _translate(kernel, tuple(map(_numba_type, signature)), _KernelLibrary)
        compiled.library.finalize()
        _check_stands_alone(kernel.__name__, compiled)
        return compiled.fndesc.mangled_name, compiled.library.object_code()


def _translate(
    function: Callable[..., Any], argument_types: tuple[NumbaType, ...], library_class: type
) -> Any:
    """Have numba turn a function into LLVM code, with none of the wrappers that Python needs."""
    flags = compiler.Flags()
    flags.nrt = False  # So there are no reference counts, and no symbols that need numba loaded.
    flags.error_model = "numpy"  # Division by zero does not raise.
    flags.enable_ssa = True
    flags.no_rewrites = True
    flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
    flags.forceinline = library_class is _HelperLibrary
    typing, target = cpu_target.typing_context, cpu_target.target_context
    library = library_class(target.codegen(), function.__name__)
    with ConfigStack().enter(flags):
        return compiler.compile_extra(
            typing, target, function, argument_types, None, flags, {}, library
        )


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
    """Teach numba a helper, once."""
    translate = functools.cache(functools.partial(_translate, inspect.unwrap(helper)))

    def translated(argument_types: tuple[NumbaType, ...]) -> Any:
        # Constants are found again after inlining, so one translation serves for all their values.
        plain_types = tuple(map(types.unliteral, argument_types))
        return translate(plain_types, _HelperLibrary)

    @implements(helper, returns=lambda *given: translated(given).signature.return_type)
    def emit(call: CallSite, *arguments: Value) -> Value:
        compiled = translated(call.argument_types)
        pairs = zip(arguments, call.argument_types, compiled.signature.args, strict=True)
        values = [call.cast(*pair) for pair in pairs]
        call.context.add_linking_libs([compiled.library])
        return call.context.call_internal(call.builder, compiled.fndesc, compiled.signature, values)


def _numba_type(entry: Any) -> Any:
    if isinstance(entry, tuple):
        dtype, dimensions, layout = entry
        return types.Array(numba.from_dtype(dtype), dimensions, layout)
    if isinstance(entry, int):
        return types.literal(entry)
    return getattr(types, entry)
