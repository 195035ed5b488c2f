"""Sixteen numbers at once: the vector operations that kernels may use.

LLVM does not vectorize short, masked loops by itself. Each function here says in numpy what it
means, and `lanes_llvm` gives it the vector instructions that compiled kernels run.

Indices are flat, into C-contiguous arrays, and are not checked. A vector always has all its lanes,
so an array whose length is not a multiple of WIDTH needs spare values at its end.

A wide vector has as many rows of WIDTH lanes as fill a register, if the lanes are int16. It can be
stored, and takes the operators, `narrow`, `add_saturating`, `capped_abs` and `where`.

Lanes also take `+ - * / & | << >> < <= > >= == !=`. A comparison gives a mask. Once compiled, the
operators differ from numpy's in these ways:

- A scalar on either side is cast to the lanes' type. Two vectors must have the same type.
- `/` is only for floats. Comparisons and `>>` take all integers as signed.
- Every comparison with NaN is false, even `!=`.

Examples
--------
>>> values = load(np.arange(40), 20)
>>> is_large = values > 32
>>> int(total(where(is_large, values, 0)))
102
>>> lowest_bit(bits(is_large))
13
"""

from typing import Any

import numpy as np

from meanshift_cli.jit.arrays import Array
from meanshift_cli.jit.helpers import helper

WIDTH = 16  # The number of lanes in a vector.
MAX_WIDE_ROWS = 2
ALL_LANES = (1 << WIDTH) - 1  # As `bits` gives a mask that holds everywhere.
INT16_MIN = -(2**15)
INT16_MAX = 2**15 - 1

Lanes = Any  # A numpy array of WIDTH values in Python, and one LLVM vector once compiled.


def load(array: Array, start: int) -> Lanes:
    """Return WIDTH values from `start` on."""
    return array.reshape(-1)[start : start + WIDTH].copy()


def wide_rows() -> int:
    """Return how many vectors make a wide one. Once compiled, that is 1 without AVX-512."""
    return MAX_WIDE_ROWS


def load_wide(array: Array, start: int) -> Lanes:
    """Return a wide vector of the values from `start` on."""
    return load_rows(array, start, WIDTH)


def load_rows(array: Array, start: int, stride: int) -> Lanes:
    """Return a wide vector, whose rows of WIDTH values begin `stride` apart."""
    return np.concatenate([load(array, start + row * stride) for row in range(wide_rows())])


def load_evens(array: Array, start: int) -> Lanes:
    """Return every other one of 2 WIDTH integers from `start` on."""
    return array.reshape(-1)[start : start + 2 * WIDTH : 2].copy()


def store_evens(array: Array, start: int, values: Lanes) -> None:
    """Undo `load_evens`. Once compiled, the values between are read and written back."""
    array.reshape(-1)[start : start + 2 * WIDTH : 2] = values


def store(array: Array, start: int, values: Lanes) -> None:
    """Write `values`, which have the array's type, from `start` on."""
    array.reshape(-1)[start : start + len(values)] = values


def peek(array: Array, index: Any) -> Any:
    """Return one value, with no test for a negative index."""
    return array.reshape(-1)[index]


def poke(array: Array, index: Any, value: Any) -> None:
    """Write one value, with no test for a negative index."""
    array.reshape(-1)[index] = value


@helper
def add_at(array: Array, index: Any, value: Any) -> None:
    """Add to one value, with no test for a negative index."""
    poke(array, index, peek(array, index) + value)


def local(vectors: int, dtype: Any) -> Array:
    """Return a flat scratch array for so many vectors. Once compiled, its values start unset.

    It lies on the stack until the kernel returns, so call this before any loop. A small, constant
    amount stays in registers.
    """
    return np.zeros(vectors * WIDTH, dtype)


def splat(value: Any, dtype: Any) -> Lanes:
    """Return `value` in every lane."""
    return np.full(WIDTH, value).astype(dtype)


def ramp(dtype: Any) -> Lanes:
    """Return 0, 1, ..., 15."""
    return np.arange(WIDTH).astype(dtype)


def widen(values: Lanes) -> Lanes:
    """Repeat a vector in each row of a wide one."""
    return np.tile(values, wide_rows())


def fold(values: Lanes) -> Lanes:
    """Add up the rows of a wide vector."""
    return values.reshape(-1, WIDTH).sum(axis=0, dtype=values.dtype)


def convert(values: Lanes, dtype: Any) -> Lanes:
    """Cast each lane. Floats are cut toward zero, and must fit a signed integer of that size."""
    return values.astype(dtype)


def reinterpret(values: Lanes, dtype: Any) -> Lanes:
    """Read the bits of each lane as another type of the same size."""
    return values.view(dtype)


def narrow(values: Lanes) -> Lanes:
    """Cast integers to int16, saturating."""
    return values.clip(INT16_MIN, INT16_MAX).astype(np.int16)


def add_saturating(a: Lanes, b: Lanes) -> Lanes:
    """Add int16 lanes without wrapping around."""
    return narrow(a.astype(np.int32) + b)


def capped_abs(values: Lanes, cap: Lanes) -> Lanes:
    """Return min(|values|, cap) for integers, right even for the most negative one."""
    sizes = np.abs(values.astype(np.int64))
    return np.minimum(sizes, cap).astype(values.dtype)


def multiply_add(a: Lanes, b: Lanes, c: Lanes) -> Lanes:
    """Return a * b + c for floats, fused where the CPU can: the last bit depends on the CPU."""
    return a * b + c


def rint(values: Lanes) -> Lanes:
    """Round floats to the nearest whole number, ties to even."""
    return np.rint(values)


def where(mask: Lanes, a: Lanes, b: Lanes) -> Lanes:
    """Take `a` where `mask` holds and `b` elsewhere. One of the two may be a scalar."""
    return np.where(mask, a, b)


def bits(mask: Lanes) -> int:
    """Return a mask as an integer, with lane 0 in the lowest bit."""
    place_values = 1 << np.arange(WIDTH)
    return int(mask @ place_values)


def lowest_bit(number: int) -> int:
    """Return the position of the lowest set bit of a positive number."""
    that_bit_alone = number & -number
    return that_bit_alone.bit_length() - 1


def total(values: Lanes) -> Any:
    """Return the sum of the lanes, in their own type."""
    return values.sum(dtype=values.dtype)


def totals(array: Array, start: int) -> Lanes:
    """Return the sums of the 16 vectors from `start` on, far faster than 16 calls of `total`."""
    block = array.reshape(-1)[start : start + WIDTH * WIDTH]
    return block.reshape(WIDTH, WIDTH).sum(axis=1, dtype=array.dtype)
