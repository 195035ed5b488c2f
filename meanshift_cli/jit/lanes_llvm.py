"""The LLVM instructions behind `lanes`. LLVM lowers them to whatever vectors the CPU has.

Importing this module teaches them to numba. Read `lanes_numba` first, for what typing rules and
emitters are. The instructions are listed in the LLVM Language Reference.

To add an operation, define it in numpy in `lanes`, write its emitter here under `@implements`, and
add a test to `tests/jit` that compares the two.
"""

import functools
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import config, types
from numba.core.codegen import get_host_cpu_features
from numba.np.arrayobj import populate_array

from meanshift_cli.jit import lanes
from meanshift_cli.jit.lanes import INT16_MAX, INT16_MIN, MAX_WIDE_ROWS, WIDTH
from meanshift_cli.jit.lanes_numba import (
    BIT,
    INT32,
    INT64,
    CallSite,
    NumbaType,
    Value,
    Vector,
    implements,
)

UNALIGNED = 1  # Bytes. A vector may start at any value of an array.
STACK_ALIGNMENT = 64  # Bytes: a cache line, and a vector of 32-bit lanes.
SHUFFLE_LANES = 8  # x86 interleaves within 128 bits at a time, which is this many int16.

CPU_FEATURES = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
# With narrower registers, two rows at once would need more of them than there are.
WIDE_ROWS = MAX_WIDE_ROWS if "+avx512bw" in CPU_FEATURES else 1


# Typing rules, from the types of a call's arguments to that of its result.


def _first_vector(*argument_types: NumbaType) -> Vector | None:
    return next((each for each in argument_types if isinstance(each, Vector)), None)


def _vector_of_dtype(*argument_types: NumbaType) -> Vector:
    """The last argument names the type of the lanes, as `np.int16` or `array.dtype` do."""
    return Vector(argument_types[-1].dtype)


def _vector_of_array(array: NumbaType, start: NumbaType) -> Vector | None:
    return Vector(array.dtype) if array.layout == "C" else None  # Flat indices need that layout.


def _wide_vector_of_array(array: NumbaType, *indices: NumbaType) -> Vector | None:
    return Vector(array.dtype, WIDE_ROWS * WIDTH) if array.layout == "C" else None


def _store_type(array: NumbaType, start: NumbaType, values: NumbaType) -> NumbaType | None:
    return types.none if array.layout == "C" and values.dtype == array.dtype else None


def _peek_type(array: NumbaType, index: NumbaType) -> NumbaType | None:
    return array.dtype if array.layout == "C" else None


def _poke_type(array: NumbaType, index: NumbaType, value: NumbaType) -> NumbaType | None:
    return types.none if array.layout == "C" else None


def _arithmetic_type(a: NumbaType, b: NumbaType) -> Vector | None:
    """A number takes the type of the vector beside it, but two vectors must agree."""
    if isinstance(a, Vector) and isinstance(b, Vector) and a != b:
        return None
    return _first_vector(a, b)


def _comparison_type(a: NumbaType, b: NumbaType) -> Vector | None:
    compared = _arithmetic_type(a, b)
    return None if compared is None else Vector(types.boolean, compared.width)


# Memory.


@implements(lanes.load, returns=_vector_of_array)
@implements(lanes.load_wide, returns=_wide_vector_of_array)
def _load(call: CallSite, array: Value, start: Value) -> Value:
    pointer = call.vector_pointer(array, start, call.result_type.width)
    return call.builder.load(pointer, align=UNALIGNED)


@implements(lanes.store, returns=_store_type)
def _store(call: CallSite, array: Value, start: Value, values: Value) -> Value:
    pointer = call.vector_pointer(array, start, values.type.count)
    call.builder.store(values, pointer, align=UNALIGNED)
    return call.context.get_dummy_value()  # Stands for None.


@implements(lanes.wide_rows, returns=lambda: types.int64)
def _wide_rows(call: CallSite) -> Value:
    return INT64(WIDE_ROWS)


@implements(lanes.load_rows, returns=_wide_vector_of_array)
def _load_rows(call: CallSite, array: Value, start: Value, stride: Value) -> Value:
    first = call.builder.load(call.vector_pointer(array, start), align=UNALIGNED)
    if WIDE_ROWS == 1:
        return first
    pointer = call.vector_pointer(array, call.builder.add(start, stride))
    second = call.builder.load(pointer, align=UNALIGNED)
    return call.shuffle(first, second, list(range(2 * WIDTH)))


def _pairs_type(values: Value) -> Any:
    """Return the type of WIDTH integers, each twice as large as a lane of `values`."""
    return ir.VectorType(ir.IntType(2 * values.type.element.width), WIDTH)


@implements(lanes.load_evens, returns=_vector_of_array)
def _load_evens(call: CallSite, array: Value, start: Value) -> Value:
    both = call.builder.load(call.vector_pointer(array, start, 2 * WIDTH), align=UNALIGNED)
    # As integers of twice the size, each even value is a low half. That needs no shuffle.
    pairs = call.builder.bitcast(both, _pairs_type(both))
    return call.builder.trunc(pairs, call.llvm_result_type)


@implements(lanes.store_evens, returns=_store_type)
def _store_evens(call: CallSite, array: Value, start: Value, values: Value) -> Value:
    pointer = call.vector_pointer(array, start, 2 * WIDTH)
    old = call.builder.load(pointer, align=UNALIGNED)
    spread = call.builder.bitcast(call.builder.zext(values, _pairs_type(values)), old.type)
    order = [lane + 2 * WIDTH * (lane % 2) for lane in range(2 * WIDTH)]  # Odd lanes from `old`.
    call.builder.store(call.shuffle(spread, old, order), pointer, align=UNALIGNED)
    return call.context.get_dummy_value()


@implements(lanes.peek, returns=_peek_type)
def _peek(call: CallSite, array: Value, index: Value) -> Value:
    pointer = call.item_pointer(array, index)
    # Not a plain load, because a boolean is a byte in memory but a bit as a value.
    return call.context.unpack_value(call.builder, call.result_type, pointer)


@implements(lanes.poke, returns=_poke_type)
def _poke(call: CallSite, array: Value, index: Value, value: Value) -> Value:
    array_type, _, value_type = call.argument_types
    item = call.cast(value, value_type, array_type.dtype)
    call.context.pack_value(call.builder, array_type.dtype, item, call.item_pointer(array, index))
    return call.context.get_dummy_value()


@implements(lanes.local, returns=lambda vectors, dtype: types.Array(dtype.dtype, 1, "C"))
def _local(call: CallSite, vectors: Value, dtype: Value) -> Value:
    item_type = call.context.get_data_type(call.result_type.dtype)
    item_size = INT64(call.context.get_abi_sizeof(item_type))
    vectors = call.cast(vectors, call.argument_types[0], types.int64)
    length = call.builder.mul(vectors, INT64(WIDTH))
    data = call.builder.alloca(item_type, length)  # On the stack, until the kernel returns.
    data.align = STACK_ALIGNMENT

    # Wrap it in the record of an array. Without `meminfo`, nothing will try to free it.
    record = call.context.make_array(call.result_type)(call.context, call.builder)
    populate_array(
        record, data, shape=[length], strides=[item_size], itemsize=item_size, meminfo=None
    )
    return record._getvalue()


# Making and converting vectors.


@implements(lanes.splat, returns=_vector_of_dtype)
def _splat(call: CallSite, value: Value, dtype: Value) -> Value:
    return call.broadcast(value, call.argument_types[0], call.result_type)


@implements(lanes.ramp, returns=_vector_of_dtype)
def _ramp(call: CallSite, dtype: Value) -> Value:
    return ir.Constant(call.llvm_result_type, list(range(WIDTH)))


@implements(lanes.widen, returns=lambda values: Vector(values.dtype, WIDE_ROWS * WIDTH))
def _widen(call: CallSite, values: Value) -> Value:
    return call.shuffle(values, values, list(range(WIDTH)) * WIDE_ROWS)


@implements(lanes.fold, returns=lambda values: Vector(values.dtype))
def _fold(call: CallSite, values: Value) -> Value:
    if WIDE_ROWS == 1:
        return values
    first = call.shuffle(values, values, list(range(WIDTH)))
    second = call.shuffle(values, values, list(range(WIDTH, 2 * WIDTH)))
    return call.add(first, second)


@implements(lanes.convert, returns=_vector_of_dtype)
def _convert(call: CallSite, values: Value, dtype: Value) -> Value:
    cast = _cast_instruction(call.builder, call.argument_types[0].dtype, call.result_type.dtype)
    return cast(values, call.llvm_result_type)


def _cast_instruction(builder: Any, old: NumbaType, new: NumbaType) -> Callable[..., Value]:
    """Choose among LLVM's casts. In their names, fp is a float, and si and ui are integers."""
    from_float = isinstance(old, types.Float)
    to_float = isinstance(new, types.Float)
    from_signed = isinstance(old, types.Integer) and old.signed
    old_bits = 1 if old == types.boolean else old.bitwidth
    widens = new.bitwidth > old_bits
    if from_float and to_float:
        return builder.fpext if widens else builder.fptrunc
    if from_float:
        return builder.fptosi
    if to_float:
        return builder.sitofp if from_signed else builder.uitofp
    if widens:
        return builder.sext if from_signed else builder.zext  # With the sign bit, or with zeros.
    return builder.trunc


@implements(lanes.reinterpret, returns=_vector_of_dtype)
def _reinterpret(call: CallSite, values: Value, dtype: Value) -> Value:
    return call.builder.bitcast(values, call.llvm_result_type)


@implements(lanes.narrow, returns=lambda values: Vector(types.int16, values.width))
def _narrow(call: CallSite, values: Value) -> Value:
    width = call.result_type.width
    values = call.intrinsic("smin", values, ir.Constant(values.type, [INT16_MAX] * width))
    values = call.intrinsic("smax", values, ir.Constant(values.type, [INT16_MIN] * width))
    return call.builder.trunc(values, call.llvm_result_type)


# Arithmetic, lane by lane.


@implements(lanes.capped_abs, returns=_first_vector)
def _capped_abs(call: CallSite, values: Value, cap: Value) -> Value:
    # The 0 lets the most negative number through unchanged. Read without a sign, that is its size.
    sizes = call.intrinsic("abs", values, BIT(0))
    caps = call.broadcast(cap, call.argument_types[1], call.result_type)
    return call.intrinsic("umin", sizes, caps)


@implements(lanes.add_saturating, returns=_first_vector)
def _add_saturating(call: CallSite, a: Value, b: Value) -> Value:
    return call.intrinsic("sadd.sat", a, b)


@implements(lanes.multiply_add, returns=_first_vector)
def _multiply_add(call: CallSite, a: Value, b: Value, c: Value) -> Value:
    return call.intrinsic("fmuladd", a, b, c)


@implements(lanes.rint, returns=_first_vector)
def _rint(call: CallSite, values: Value) -> Value:
    return call.intrinsic("rint", values)


# Masks.


@implements(lanes.where, returns=lambda mask, a, b: _first_vector(a, b))
def _where(call: CallSite, mask: Value, a: Value, b: Value) -> Value:
    _, a_type, b_type = call.argument_types
    a = call.broadcast(a, a_type, call.result_type)
    b = call.broadcast(b, b_type, call.result_type)
    return call.builder.select(mask, a, b)


@implements(lanes.bits, returns=lambda mask: types.int64)
def _bits(call: CallSite, mask: Value) -> Value:
    packed = call.builder.bitcast(mask, ir.IntType(WIDTH))  # Each lane of a mask is one bit.
    return call.builder.zext(packed, INT64)


@implements(lanes.lowest_bit, returns=lambda number: types.int64)
def _lowest_bit(call: CallSite, number: Value) -> Value:
    return call.intrinsic("cttz", number, BIT(1))  # Counts trailing zeros. The 1 rules out zero.


# Sums across lanes.


@implements(lanes.total, returns=lambda values: values.dtype)
def _total(call: CallSite, values: Value) -> Value:
    # Each round adds to every lane its partner at a distance, and so doubles what it has summed.
    for distance in (8, 4, 2, 1):
        partners = [lane ^ distance for lane in range(WIDTH)]
        values = call.add(values, call.shuffle(values, values, partners))
    return call.builder.extract_element(values, INT32(0))


@implements(lanes.totals, returns=_vector_of_array)
def _totals(call: CallSite, array: Value, start: Value) -> Value:
    first = call.vector_pointer(array, start)
    vectors = []
    for row in range(WIDTH):
        pointer = call.builder.gep(first, [INT64(row)])
        vectors.append(call.builder.load(pointer, align=UNALIGNED))

    # Before a round, each vector stands for `group` rows, and lane i holds a part of the sum of
    # the (i % group)th. The round folds two such vectors into one that stands for all their rows.
    for group in (1, 2, 4, 8):
        lower, upper = _interleavings(group)
        folded = []
        for a, b in zip(vectors[0::2], vectors[1::2], strict=True):
            folded.append(call.add(call.shuffle(a, b, lower), call.shuffle(a, b, upper)))
        vectors = folded
    return vectors[0]


def _interleavings(group: int) -> tuple[list[int], list[int]]:
    """Return two shuffles that take `group` lanes from each of two vectors in turn.

    The vectors are cut into blocks. One shuffle takes the lower half of each block, and the other
    the upper half. For int16, each is a single instruction.

    >>> lower, upper = _interleavings(2)
    >>> lower
    [0, 1, 16, 17, 2, 3, 18, 19, 8, 9, 24, 25, 10, 11, 26, 27]
    >>> upper
    [4, 5, 20, 21, 6, 7, 22, 23, 12, 13, 28, 29, 14, 15, 30, 31]
    """
    block = max(SHUFFLE_LANES, 2 * group)
    half = block // 2
    lower: list[int] = []
    for block_start in range(0, WIDTH, block):
        for start in range(block_start, block_start + half, group):
            lower.extend(range(start, start + group))
            lower.extend(range(WIDTH + start, WIDTH + start + group))
    upper = [lane + half for lane in lower]
    return lower, upper


# Python's operators. numba compiles `a + b` as `operator.add(a, b)`, and `a += b` as `iadd`.

OPERANDS = ((Vector, Vector), (Vector, types.Number), (types.Number, Vector))

# An operator, its form in place, and the builder's method for integers and for floats, if any.
ARITHMETIC = (
    (operator.add, operator.iadd, "add", "fadd"),
    (operator.sub, operator.isub, "sub", "fsub"),
    (operator.mul, operator.imul, "mul", "fmul"),
    (operator.truediv, operator.itruediv, None, "fdiv"),
    (operator.and_, operator.iand, "and_", None),
    (operator.or_, operator.ior, "or_", None),
    (operator.lshift, operator.ilshift, "shl", None),
    (operator.rshift, operator.irshift, "ashr", None),
)
COMPARISONS = (
    (operator.lt, "<"),
    (operator.le, "<="),
    (operator.gt, ">"),
    (operator.ge, ">="),
    (operator.eq, "=="),
    (operator.ne, "!="),
)


def _as_vectors(call: CallSite, a: Value, b: Value) -> tuple[Value, Value]:
    """Broadcast whichever of two operands is a number."""
    a_type, b_type = call.argument_types
    vector = a_type if isinstance(a_type, Vector) else b_type
    return call.broadcast(a, a_type, vector), call.broadcast(b, b_type, vector)


def _calculate(
    for_integers: str | None, for_floats: str | None, call: CallSite, a: Value, b: Value
) -> Value:
    is_float = isinstance(call.result_type.dtype, types.Float)
    method = for_floats if is_float else for_integers
    if method is None:
        raise TypeError(f"{call.result_type} has no such operator")
    a, b = _as_vectors(call, a, b)
    return getattr(call.builder, method)(a, b)


def _compare(symbol: str, call: CallSite, a: Value, b: Value) -> Value:
    a, b = _as_vectors(call, a, b)
    if isinstance(a.type.element, ir.IntType):
        return call.builder.icmp_signed(symbol, a, b)
    return call.builder.fcmp_ordered(symbol, a, b)  # "Ordered" is false if either is NaN.


def _implement_operators() -> None:
    for plain, in_place, for_integers, for_floats in ARITHMETIC:
        emit = functools.partial(_calculate, for_integers, for_floats)
        implements(plain, _arithmetic_type, OPERANDS)(emit)
        implements(in_place, _arithmetic_type, OPERANDS)(emit)
    for comparison, symbol in COMPARISONS:
        implements(comparison, _comparison_type, OPERANDS)(functools.partial(_compare, symbol))


_implement_operators()
