from pathlib import Path

import numpy as np
import pytest
from PIL import Image

SAMPLES = Path(__file__).parents[2] / "sample_images"


@pytest.fixture(scope="session")
def photos():
    """Sixteen photos: the quarters of the four color samples."""
    quarters = []
    for path in sorted(SAMPLES.glob("*.jpg")):
        for half in np.array_split(np.asarray(Image.open(path)), 2):
            quarters += np.array_split(half, 2, axis=1)
    return quarters


@pytest.fixture(scope="session")
def gravel():
    return np.asarray(Image.open(SAMPLES / "gravel.png"))
