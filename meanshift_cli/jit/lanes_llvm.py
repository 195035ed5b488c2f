"""The LLVM instructions behind `lanes`. LLVM lowers them to whatever vectors the CPU has."""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer_global, signature
from numba.extending import lower_builtin, models, register_model
from numba.np.arrayobj import populate_array

from meanshift_cli.jit import lanes
from meanshift_cli.jit.lanes import WIDTH

I1, I32, I64 = map(ir.IntType, (1, 32, 64))


class Vector(types.Type):
    """The numba type of sixteen numbers, or of a mask."""

    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Lanes({dtype})")


@register_model(Vector)
class VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Vector) -> None:
        element = manager.lookup(kind.dtype).get_value_type()
        super().__init__(manager, kind, ir.VectorType(element, WIDTH))


class Emitter:
    """One call being lowered: the builder, the arguments' types and the result's."""

    def __init__(self, context: Any, builder: Any, call: Any) -> None:
        self.context, self.builder = context, builder
        self.kinds, self.returns = call.args, call.return_type

    def address(self, array: Any, index: Any, vector: bool = True) -> Any:
        data = self.context.make_array(self.kinds[0])(self.context, self.builder, array).data
        index = self.context.cast(self.builder, index, self.kinds[1], types.int64)
        pointer = self.builder.gep(data, [index], inbounds=True)
        kind = ir.VectorType(self.context.get_data_type(self.kinds[0].dtype), WIDTH)
        return self.builder.bitcast(pointer, kind.as_pointer()) if vector else pointer

    def spread(self, value: Any, kind: Any, target: Vector) -> Any:
        if isinstance(kind, Vector):
            return value
        value = self.context.cast(self.builder, value, kind, target.dtype)
        first = self.builder.insert_element(ir.VectorType(value.type, WIDTH)(None), value, I32(0))
        return self.shuffle(first, first, [0] * WIDTH)

    def shuffle(self, a: Any, b: Any, order: list[int]) -> Any:
        return self.builder.shuffle_vector(a, b, ir.VectorType(I32, WIDTH)(order))

    def llvm(self, name: str, *args: Any) -> Any:
        """Call the intrinsic `name`, whose result has the type of its first argument."""
        kind = args[0].type
        vector = isinstance(kind, ir.VectorType)
        suffix = f"v{WIDTH}{kind.element.intrinsic_name}" if vector else kind.intrinsic_name
        shape = ir.FunctionType(kind, [arg.type for arg in args])
        name = f"llvm.{name}.{suffix}"
        return self.builder.call(
            cgutils.get_or_insert_function(self.builder.module, shape, name), args
        )

    def add(self, a: Any, b: Any) -> Any:
        whole = isinstance(a.type.element, ir.IntType)
        return self.builder.add(a, b) if whole else self.builder.fadd(a, b)


def define(function: Any, returns: Callable[..., Any], *patterns: tuple[Any, ...]) -> Any:
    """Register an emitter for `function`. `returns` maps argument types to the result's type."""

    class Typing(AbstractTemplate):
        prefer_literal = True

        def generic(self, args: Any, keywords: Any) -> Any:
            result = returns(*args)
            return result and signature(result, *args)

    def register(emit: Callable[..., Any]) -> None:
        def lower(context: Any, builder: Any, call: Any, args: Any) -> Any:
            return emit(Emitter(context, builder, call), *args)

        infer_global(function)(Typing)
        for pattern in patterns or [(types.VarArg(types.Any),)]:
            lower_builtin(function, *pattern)(lower)

    return register


def first_vector(*kinds: Any) -> Any:
    return next((kind for kind in kinds if isinstance(kind, Vector)), None)


def of_array(array: Any, _: Any) -> Any:
    return Vector(array.dtype) if array.layout == "C" else None


@define(lanes.load, of_array)
def _load(e: Emitter, array: Any, start: Any) -> Any:
    return e.builder.load(e.address(array, start), align=1)


@define(
    lanes.store, lambda array, at, values: types.none if of_array(array, at) == values else None
)
def _store(e: Emitter, array: Any, start: Any, values: Any) -> Any:
    e.builder.store(values, e.address(array, start), align=1)
    return e.context.get_dummy_value()


@define(lanes.peek, lambda array, at: of_array(array, at) and array.dtype)
def _peek(e: Emitter, array: Any, index: Any) -> Any:
    return e.context.unpack_value(e.builder, e.returns, e.address(array, index, vector=False))


@define(lanes.poke, lambda array, at, _: of_array(array, at) and types.none)
def _poke(e: Emitter, array: Any, index: Any, value: Any) -> Any:
    kind = e.kinds[0].dtype
    value = e.context.cast(e.builder, value, e.kinds[2], kind)
    e.context.pack_value(e.builder, kind, value, e.address(array, index, vector=False))
    return e.context.get_dummy_value()


@define(lanes.local, lambda _, kind: types.Array(kind.dtype, 1, "C"))
def _local(e: Emitter, vectors: Any, _: Any) -> Any:
    element = e.context.get_data_type(e.returns.dtype)
    count = e.builder.mul(e.context.cast(e.builder, vectors, e.kinds[0], types.int64), I64(WIDTH))
    data = e.builder.alloca(element, count)
    data.align = 64
    array = e.context.make_array(e.returns)(e.context, e.builder)
    size = I64(e.context.get_abi_sizeof(element))
    populate_array(array, data, [count], [size], size, meminfo=None)
    return array._getvalue()


@define(lanes.splat, lambda _, kind: Vector(kind.dtype))
def _splat(e: Emitter, value: Any, _: Any) -> Any:
    return e.spread(value, e.kinds[0], e.returns)


@define(lanes.ramp, lambda kind: Vector(kind.dtype))
def _ramp(e: Emitter, _: Any) -> Any:
    return e.context.get_value_type(e.returns)(list(range(WIDTH)))


@define(lanes.convert, lambda _, kind: Vector(kind.dtype))
def _convert(e: Emitter, values: Any, _: Any) -> Any:
    old, new = e.kinds[0].dtype, e.returns.dtype
    was_float, is_float = isinstance(old, types.Float), isinstance(new, types.Float)
    signed = getattr(old, "signed", False)
    if was_float != is_float:
        name = "fptosi" if was_float else "sitofp" if signed else "uitofp"
    elif new.bitwidth > getattr(old, "bitwidth", 1):
        name = "fpext" if is_float else "sext" if signed else "zext"
    else:
        name = "fptrunc" if is_float else "trunc"
    return getattr(e.builder, name)(values, e.context.get_value_type(e.returns))


@define(lanes.reinterpret, lambda _, kind: Vector(kind.dtype))
def _reinterpret(e: Emitter, values: Any, _: Any) -> Any:
    return e.builder.bitcast(values, e.context.get_value_type(e.returns))


@define(lanes.narrow, lambda _: Vector(types.int16))
def _narrow(e: Emitter, values: Any) -> Any:
    values = e.llvm("smin", values, values.type([32767] * WIDTH))
    values = e.llvm("smax", values, values.type([-32768] * WIDTH))
    return e.builder.trunc(values, e.context.get_value_type(e.returns))


@define(lanes.capped_size, first_vector)
def _capped_size(e: Emitter, values: Any, cap: Any) -> Any:
    return e.llvm("umin", e.llvm("abs", values, I1(0)), e.spread(cap, e.kinds[1], e.returns))


define(lanes.add_saturating, first_vector)(lambda e, *args: e.llvm("sadd.sat", *args))
define(lanes.multiply_add, first_vector)(lambda e, *args: e.llvm("fmuladd", *args))
define(lanes.rint, first_vector)(lambda e, values: e.llvm("rint", values))
define(lanes.lowest_bit, lambda _: types.int64)(lambda e, number: e.llvm("cttz", number, I1(1)))


@define(lanes.where, lambda _, a, b: first_vector(a, b))
def _where(e: Emitter, mask: Any, a: Any, b: Any) -> Any:
    a, b = e.spread(a, e.kinds[1], e.returns), e.spread(b, e.kinds[2], e.returns)
    return e.builder.select(mask, a, b)


@define(lanes.bits, lambda _: types.int64)
def _bits(e: Emitter, mask: Any) -> Any:
    return e.builder.zext(e.builder.bitcast(mask, ir.IntType(WIDTH)), I64)


@define(lanes.total, lambda values: values.dtype)
def _total(e: Emitter, values: Any) -> Any:
    for step in (8, 4, 2, 1):
        values = e.add(values, e.shuffle(values, values, [lane ^ step for lane in range(WIDTH)]))
    return e.builder.extract_element(values, I32(0))


@define(lanes.totals, of_array)
def _totals(e: Emitter, array: Any, start: Any) -> Any:
    first = e.address(array, start)
    rows = [e.builder.load(e.builder.gep(first, [I64(row)]), align=1) for row in range(WIDTH)]
    # Each level folds two vectors into one, by interleaving ever wider groups of lanes. For
    # int16 those shuffles are single instructions.
    for group in (1, 2, 4, 8):
        span = max(8, 2 * group)
        low = [
            lane // span * span + lane % span // (2 * group) * group + lane % group
            + lane // group % 2 * WIDTH
            for lane in range(WIDTH)
        ]  # fmt: skip
        high = [lane + span // 2 for lane in low]
        pairs = zip(rows[::2], rows[1::2], strict=True)
        rows = [e.add(e.shuffle(a, b, low), e.shuffle(a, b, high)) for a, b in pairs]
    return rows[0]


def define_operator(name: str, on_integers: str, on_floats: str = "") -> None:
    """Give lanes the operator `name`: a comparison's symbol, or the builder's method names."""
    compares = not on_integers[0].isalpha()

    def returns(a: Any, b: Any) -> Any:
        if isinstance(a, Vector) and isinstance(b, Vector) and a != b:
            return None
        return first_vector(a, b) and (Vector(types.boolean) if compares else first_vector(a, b))

    def emit(e: Emitter, a: Any, b: Any) -> Any:
        kind = first_vector(*e.kinds)
        a, b = e.spread(a, e.kinds[0], kind), e.spread(b, e.kinds[1], kind)
        floats = isinstance(kind.dtype, types.Float)
        if compares:
            return (e.builder.fcmp_ordered if floats else e.builder.icmp_signed)(on_integers, a, b)
        return getattr(e.builder, on_floats if floats else on_integers)(a, b)

    patterns = (Vector, Vector), (Vector, types.Number), (types.Number, Vector)
    define(getattr(operator, name), returns, *patterns)(emit)
    if not compares:
        define(getattr(operator, "i" + name.rstrip("_")), returns, *patterns)(emit)


for _operator in (
    ("add", "add", "fadd"),
    ("sub", "sub", "fsub"),
    ("mul", "mul", "fmul"),
    ("truediv", "undefined", "fdiv"),
    ("and_", "and_"),
    ("or_", "or_"),
    ("lshift", "shl"),
    ("rshift", "ashr"),
    ("lt", "<"),
    ("le", "<="),
    ("gt", ">"),
    ("ge", ">="),
    ("eq", "=="),
    ("ne", "!="),
):
    define_operator(*_operator)
