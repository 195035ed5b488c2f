"""What the samples of a TIFF page mean: palettes, inks, inverted gray and alpha."""

from typing import Any

import numpy as np

from meanshift_cli.raster import Array, Pixels, plain

MIN_IS_WHITE, MIN_IS_BLACK, RGB, PALETTE, CMYK, YCBCR = 0, 1, 2, 3, 5, 6
PREMULTIPLIED, ALPHA = 1, 2
JPEG = (6, 7, 33007, 34892)


def can_interpret(key: Any) -> bool:
    """Tell whether tifffile and `interpret` together handle this page's color encoding."""
    if key.photometric == YCBCR:
        return key.compression in JPEG and key.planarconfig == 1
    return key.photometric not in (8, 9, 10)  # The three kinds of L*a*b*.


def interpret(key: Any, samples: Array) -> Pixels:
    """Turn stored samples into gray, RGB or plain bands, and a mask from any alpha."""
    kind, valid = key.photometric, None
    white = 1.0 if samples.dtype.kind == "f" else 2 ** int(np.max(key.bitspersample)) - 1
    first_extra = samples.shape[2] - len(key.extrasamples)
    for at, meaning in enumerate(key.extrasamples, first_extra):
        if meaning in (PREMULTIPLIED, ALPHA):
            alpha, samples = samples[..., at], np.delete(samples, at, axis=2)
            valid = alpha > 0
            if meaning == PREMULTIPLIED and kind != PALETTE:
                share = np.where(valid, alpha / white, 1)[..., None]
                samples = _like(samples, np.minimum(samples / share, np.maximum(samples, white)))
            break
    if kind == PALETTE and key.colormap is not None:
        colors = key.colormap.T >> (8 if key.colormap.max() > 255 else 0)
        return Pixels(colors.astype(np.uint8)[samples[..., 0].astype(np.intp)], valid)
    if kind == MIN_IS_WHITE:
        samples = ~samples if samples.dtype.kind in "bi" else white - samples
    elif kind == CMYK and samples.shape[2] == 4:
        light = 1 - samples / white
        samples = _like(samples, light[..., :3] * light[..., 3:] * white)
    if samples.dtype == np.uint8 and white < 255:
        samples = _like(samples, samples * (255 / (2.0 ** np.array(key.bitspersample) - 1)))
    return Pixels(plain(samples), valid)


def _like(samples: Array, values: Array) -> Array:
    return (values if samples.dtype.kind == "f" else np.rint(values)).astype(samples.dtype)
