"""The way to teach numba an operation on lanes. `lanes_llvm` has the operations themselves.

numba compiles a function in two passes, and an operation that is new to it must serve both.

1. *Typing* works out a numba type, such as `int16` or `Array(float32, 2, "C")`, for each variable.
   For a call, it asks a rule: given the types of the arguments, what is the result's? A rule that
   answers None does not apply, and if none applies, the kernel fails to compile.
2. *Lowering* turns each call into instructions for LLVM, which makes the machine code. It asks an
   emitter. An emitter runs once for each call in the source, while compiling, and never sees a
   number. Its arguments are LLVM *values*, which stand for results that will exist at run time.
   `builder.add(a, b)` adds nothing: it appends an instruction, and returns a value for the sum.

So each variable has two types. numba's knows whether an integer is signed. LLVM's, `value.type`,
knows only its width, and leaves signs to the choice of instruction.
"""

from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer_global, signature
from numba.extending import lower_builtin, models, register_model

from meanshift_cli.jit.lanes import WIDTH

NumbaType = Any
Value = Any  # Of LLVM.
TypingRule = Callable[..., NumbaType | None]
Emitter = Callable[..., Value]

# LLVM's integer types. To call one makes a constant, as in INT32(0).
BIT = ir.IntType(1)
INT32 = ir.IntType(32)
INT64 = ir.IntType(64)

ANY_ARGUMENTS = ((types.VarArg(types.Any),),)


class Vector(types.Type):
    """The numba type of `width` numbers of `dtype`. A mask is a vector of booleans."""

    def __init__(self, dtype: NumbaType, width: int = WIDTH) -> None:
        self.dtype = dtype
        self.width = width
        super().__init__(f"Lanes({dtype}, {width})")  # numba tells types apart by this name.


@register_model(Vector)
class VectorModel(models.PrimitiveModel):
    """Tells numba to hold a `Vector` as one value of LLVM's own vector type."""

    def __init__(self, manager: Any, vector: Vector) -> None:
        lane_type = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(lane_type, vector.width))


class CallSite:
    """One call in a kernel's source, as an emitter sees it.

    Attributes
    ----------
    context : numba.core.base.BaseContext
        Knows how numba lays out and casts its types.
    builder : llvmlite.ir.IRBuilder
        Appends instructions to the function that is being compiled.
    argument_types : tuple of numba types
    result_type : numba type
    """

    def __init__(self, context: Any, builder: Any, call_signature: Any) -> None:
        self.context = context
        self.builder = builder
        self.argument_types = call_signature.args
        self.result_type = call_signature.return_type

    @property
    def llvm_result_type(self) -> Any:
        """The LLVM type of the value that the emitter must return."""
        return self.context.get_value_type(self.result_type)

    def cast(self, value: Value, old: NumbaType, new: NumbaType) -> Value:
        """Convert one number to another type."""
        return self.context.cast(self.builder, value, old, new)

    def item_pointer(self, array: Value, index: Value) -> Value:
        """Point at `array.flat[index]`. These must be the call's first two arguments."""
        array_type, index_type = self.argument_types[:2]
        # At run time, an array is a record of its data's address, its shape and its strides.
        record = self.context.make_array(array_type)(self.context, self.builder, array)
        data = record.data
        index = self.cast(index, index_type, types.int64)
        return self.builder.gep(data, [index], inbounds=True)  # In C, `data + index`.

    def vector_pointer(self, array: Value, start: Value, width: int = WIDTH) -> Value:
        """Point at `width` values of an array as one vector, from `item_pointer` on."""
        lane_type = self.context.get_data_type(self.argument_types[0].dtype)
        pointer_type = ir.VectorType(lane_type, width).as_pointer()
        return self.builder.bitcast(self.item_pointer(array, start), pointer_type)

    def broadcast(self, value: Value, value_type: NumbaType, target: Vector) -> Value:
        """Cast a number to the lanes of `target` and repeat it. A vector stays as it is."""
        if isinstance(value_type, Vector):
            return value
        number = self.cast(value, value_type, target.dtype)
        zeros = ir.VectorType(number.type, WIDTH)(None)
        in_first_lane = self.builder.insert_element(zeros, number, INT32(0))
        return self.shuffle(in_first_lane, in_first_lane, [0] * target.width)

    def shuffle(self, a: Value, b: Value, order: list[int]) -> Value:
        """Pick lanes from two vectors, as `np.concatenate([a, b])[order]` would."""
        return self.builder.shuffle_vector(a, b, ir.VectorType(INT32, len(order))(order))

    def add(self, a: Value, b: Value) -> Value:
        """Add two vectors of integers, or two of floats."""
        if isinstance(a.type.element, ir.IntType):
            return self.builder.add(a, b)
        return self.builder.fadd(a, b)

    def intrinsic(self, name: str, *arguments: Value) -> Value:
        """Call a function that is built into LLVM, and returns the type of its first argument."""
        result_type = arguments[0].type
        # Its full name ends in that type, as in llvm.smin.v16i32 or llvm.cttz.i64.
        if isinstance(result_type, ir.VectorType):
            suffix = f"v{result_type.count}{result_type.element.intrinsic_name}"
        else:
            suffix = result_type.intrinsic_name
        function_type = ir.FunctionType(result_type, [argument.type for argument in arguments])
        full_name = f"llvm.{name}.{suffix}"
        function = cgutils.get_or_insert_function(self.builder.module, function_type, full_name)
        return self.builder.call(function, arguments)


def implements(
    function: Callable[..., Any],
    returns: TypingRule,
    patterns: Sequence[tuple[Any, ...]] = ANY_ARGUMENTS,
) -> Callable[[Emitter], Emitter]:
    """Return a decorator that makes an emitter the compiled form of `function`.

    Parameters
    ----------
    function : callable
        What kernels call. Its own body is never compiled.
    returns : callable
        The typing rule: from the arguments' types to the result's, or to None.
    patterns : sequence of tuples of numba type classes, optional
        The arguments that the emitter is for, if numba has other emitters for this function.
    """

    class Typing(AbstractTemplate):
        prefer_literal = True  # The type of a constant then carries its value.

        def generic(self, argument_types: Any, keywords: Any) -> Any:
            result_type = returns(*argument_types)
            return None if result_type is None else signature(result_type, *argument_types)

    def register(emit: Emitter) -> Emitter:
        def lower(context: Any, builder: Any, call_signature: Any, arguments: Any) -> Value:
            return emit(CallSite(context, builder, call_signature), *arguments)

        infer_global(function)(Typing)
        for pattern in patterns:
            lower_builtin(function, *pattern)(lower)
        return emit

    return register
