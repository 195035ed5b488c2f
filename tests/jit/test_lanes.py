import numpy as np
import pytest
from numpy.testing import assert_array_equal

from meanshift_cli.jit import lanes
from meanshift_cli.jit.kernel import kernel


@kernel
def convert_into(values, out):
    lanes.store(out, 0, lanes.convert(lanes.load(values, 0), out.dtype))


@pytest.mark.parametrize(
    "types", ["i2 i4", "u1 i4", "i4 i2", "i2 f4", "u1 f4", "f4 i4", "f4 f8", "f8 f4"]
)
def test_compiled_lanes_convert_as_numpy_does(types):
    old, new = types.split()
    values = np.linspace(0 if old == "u1" else -250, 250, lanes.WIDTH).astype(old)
    out = np.empty(lanes.WIDTH, new)
    convert_into(values, out)
    assert_array_equal(out, values.astype(new))
