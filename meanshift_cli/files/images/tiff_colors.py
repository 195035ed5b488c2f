"""What the samples of a TIFF page mean: color models, profiles, alpha and no-data."""

import math
from typing import Any

import numpy as np

from meanshift_cli.files.images.decoding import NODATA, srgb_transform
from meanshift_cli.imaging.raster import Pixels, plain
from meanshift_cli.jit.arrays import Array

MIN_IS_WHITE, RGB, PALETTE, CMYK, YCBCR = 0, 2, 3, 5, 6
CIELAB, ICCLAB = 8, 9
PREMULTIPLIED, ALPHA = 1, 2
LUMA = 529
JPEG, JPEG2000 = (6, 7, 33007, 34892), (33003, 33004, 33005, 34712)


def can_interpret(key: Any) -> bool:
    """Tell whether tifffile and `interpret` together handle this page's color encoding."""
    if key.photometric == YCBCR:
        return _decoded_as_rgb(key) or not key.is_subsampled
    return bool(key.photometric != 10)  # The L*a*b* of color fax.


def nodata_value(key: Any) -> float:
    """Return the value that marks no-data, or NaN if the page names none."""
    try:
        value = float(str(key.tags.valueof(NODATA)).replace(",", "."))
    except ValueError:
        return math.nan
    if key.dtype.kind == "f":  # The type's extreme is often written with too few digits.
        extreme = math.copysign(float(np.finfo(key.dtype).max), value)
        return extreme if math.isclose(value, extreme, rel_tol=1e-5) else value
    return value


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
    elif (profiled := _apply_profile(key, samples)) is not None:
        samples = profiled
    elif kind == CMYK and samples.shape[2] == 4:
        light = 1 - samples / white
        samples = _like(samples, light[..., :3] * light[..., 3:] * white)
    elif kind == YCBCR and samples.shape[2] == 3 and not _decoded_as_rgb(key):
        samples = _like(samples, _from_ycbcr(key, samples, white))
    elif kind in (CIELAB, ICCLAB) and samples.shape[2] == 3 and samples.dtype.kind == "u":
        samples = _like(samples, _from_lab(samples, white, signed=kind == CIELAB))
    if samples.dtype == np.uint8 and white < 255:
        samples = _like(samples, samples * (255 / (2.0 ** np.array(key.bitspersample) - 1)))
    return Pixels(plain(samples), valid)


def _decoded_as_rgb(key: Any) -> bool:
    return key.compression in (*JPEG, *JPEG2000) and key.planarconfig == 1


def _apply_profile(key: Any, samples: Array) -> Array | None:
    """Convert 8-bit color to sRGB, if the page has a profile of another space."""
    mode = {(RGB, 3): "RGB", (CMYK, 4): "CMYK"}.get((key.photometric, samples.shape[2]))
    if _decoded_as_rgb(key) and (key.photometric, samples.shape[2]) == (YCBCR, 3):
        mode = "RGB"
    profile = mode and key.bitspersample == 8 and samples.dtype == np.uint8 and key.iccprofile
    if not (mode and profile and (transform := srgb_transform(profile, mode))):
        return None
    from PIL import Image

    stored = Image.frombytes(mode, (samples.shape[1], samples.shape[0]), samples.tobytes())
    return np.asarray(transform.apply(stored))


def _from_ycbcr(key: Any, samples: Array, white: float) -> Array:
    weights = np.reshape(key.tags.valueof(LUMA, (299, 1000, 587, 1000, 114, 1000)), (3, 2))
    r, g, b = weights[:, 0] / weights[:, 1]
    y, cb, cr = np.moveaxis(samples - np.array([0, 1, 1]) * (white + 1) / 2, 2, 0)
    red, blue = y + cr * (2 - 2 * r), y + cb * (2 - 2 * b)
    return np.dstack([red, (y - r * red - b * blue) / g, blue]).clip(0, white)


def _from_lab(samples: Array, white: float, signed: bool) -> Array:
    """Undo TIFF's L*a*b*, whose white is D50, through the profile that Little CMS has for it."""
    from imagecodecs import cms_profile, cms_transform

    chroma = (samples[..., 1:] * (256 / (white + 1)) + 128 * signed) % 256 - 128
    lab = np.dstack([samples[..., 0] * (100 / white), chroma])
    spaces: dict[str, Any] = {"colorspace": "lab", "outcolorspace": "rgb"}
    rgb = cms_transform(lab, cms_profile("lab4"), cms_profile("srgb"), **spaces)
    return np.asarray(rgb).clip(0, 1) * white


def _like(samples: Array, values: Array) -> Array:
    return (values if samples.dtype.kind == "f" else np.rint(values)).astype(samples.dtype)
