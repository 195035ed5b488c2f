"""The results of `infokmeans` and `modes` own their data, and can be pickled."""

import dataclasses
import pickle

import naive_kmeans
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support import photo

from meanshift_cli import infokmeans, modes
from meanshift_cli.jit.workers import Workers


def contents(value):
    """List the arrays and plain values that something holds, however deeply."""
    if dataclasses.is_dataclass(value) and not isinstance(value, Workers):
        value = list(vars(value).values())
    if isinstance(value, list | tuple):
        return [leaf for item in value for leaf in contents(item)]
    return [value]


def arrays_in(value):
    return [leaf for leaf in contents(value) if isinstance(leaf, np.ndarray)]


def rows():
    return naive_kmeans.mixture(40, bins=3)[0]


# Each gives a function, its data and its settings.
CALLS = {
    "histograms": lambda: (infokmeans, rows(), {"clusters": 3, "bound": True}),
    "a cluster per row": lambda: (infokmeans, rows(), {"clusters": 40, "model": "gaussian"}),
    "splitting": lambda: (infokmeans, rows(), {"eta": 0, "model": "gaussian", "max_steps": 0}),
    "covariance": lambda: (infokmeans, rows(), {"clusters": 2, "covariance": np.eye(3)}),
    "given result": lambda: (infokmeans, rows(), {"centers": infokmeans(rows(), 2)}),
    "image": lambda: (infokmeans, photo(), {"clusters": 2}),
    "given image fit": lambda: (infokmeans, [photo()], {"centers": infokmeans(photo(), 2).fit}),
    "modes": lambda: (modes, rows(), {"trace": 1}),
    "a mode per row": lambda: (modes, rows(), {"bandwidth": 1e-6, "min_size": 1, "trace": 2}),
}
every_call = pytest.mark.parametrize("name", CALLS)


@every_call
def test_a_result_shares_no_memory_with_the_arguments_and_leaves_them_alone(name):
    function, data, settings = CALLS[name]()
    given = arrays_in([data, *settings.values()])
    before = [array.copy() for array in given]
    result = function(data, **settings)
    for array, original in zip(given, before, strict=True):
        assert_array_equal(array, original)
        assert not any(np.shares_memory(array, own) for own in arrays_in(result))


@every_call
def test_a_result_is_plain_data_that_survives_pickling(name):
    function, data, settings = CALLS[name]()
    result = function(data, **settings, threads=2)
    restored = pickle.loads(pickle.dumps(result))
    assert type(restored) is type(result)
    for kept, original in zip(contents(restored), contents(result), strict=True):
        assert isinstance(original, np.ndarray | float | int | str | None)
        assert_array_equal(kept, original)


def test_an_unpickled_fit_labels_an_image_as_before():
    found = infokmeans(photo(), 3)
    restored = pickle.loads(pickle.dumps(found.fit))
    assert_array_equal(infokmeans(photo(), centers=restored).labels, found.labels)
