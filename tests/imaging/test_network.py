import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose

from meanshift_cli.imaging.network import INPUT_MEAN, INPUT_SCALE, LAYERS, describe_cells


def random_model(random):
    model, inputs = {}, 3
    for number, layer in enumerate(LAYERS):
        shape = (layer.outputs // 16, layer.size, layer.size, inputs, 16)
        deviation = np.sqrt(2 / inputs) / layer.size
        model[f"filters{number}"] = random.normal(0, deviation, shape).astype(np.float32)
        model[f"bias{number}"] = random.normal(0, 0.3, layer.outputs).astype(np.float32)
        inputs = layer.outputs
    return model


def naive_network(lab, model):
    features = np.pad(lab, [(0, len(lab) % 2), (0, lab.shape[1] % 2), (0, 0)], "edge")
    features = (features - INPUT_MEAN) / INPUT_SCALE
    outputs = []
    for number, layer in enumerate(LAYERS):
        if layer.skip is not None:
            earlier = outputs[layer.skip]
            enlarged = features.repeat(2, 0).repeat(2, 1)
            features = earlier + enlarged[: len(earlier), : earlier.shape[1]]
        padded = np.pad(features, [(1, 1), (1, 1), (0, 0)])
        windows = sliding_window_view(padded, (layer.size, layer.size), (0, 1))
        windows = windows[:: layer.stride, :: layer.stride]
        sums = np.einsum("yxiuv,guvio->yxgo", windows, model[f"filters{number}"])
        raw = sums.reshape(*sums.shape[:2], -1) + model[f"bias{number}"]
        features = raw.clip(0)
        outputs.append(features)
    return raw


@pytest.mark.parametrize("shape", [(1, 1), (13, 21), (18, 40)])
def test_pictures_of_any_shape_get_the_output_of_a_naive_network(shape):
    random = np.random.default_rng(0)
    model = random_model(random)
    lab = random.normal(40, 20, (*shape, 3))
    found = describe_cells(lab.astype(np.float32), model)
    assert_allclose(found, naive_network(lab, model), atol=1e-3)
