"""What the samples of a TIFF page mean: color models, profiles, alpha and no-data.

Throughout, `keyframe` is the page that holds the tags, `samples` is (row, column, sample), and
`white` is the value of a sample at full scale.
"""

import math
from typing import Any

import numpy as np
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, PLANARCONFIG, TiffPage

from meanshift_cli.files.images.decoding import NODATA_TAG, srgb_transform
from meanshift_cli.imaging.raster import Pixels, to_kernel_type
from meanshift_cli.jit.arrays import Array

JPEG_COMPRESSIONS = (
    COMPRESSION.OJPEG,
    COMPRESSION.JPEG,
    COMPRESSION.ALT_JPEG,
    COMPRESSION.JPEG_LOSSY,
)
JPEG2000_COMPRESSIONS = (
    COMPRESSION.APERIO_JP2000_YCBC,
    COMPRESSION.JPEG_2000_LOSSY,
    COMPRESSION.APERIO_JP2000_RGB,
    COMPRESSION.JPEG2000,
)
GRAY_MODELS = (PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.MINISBLACK)
LAB_MODELS = (PHOTOMETRIC.CIELAB, PHOTOMETRIC.ICCLAB)
PREMULTIPLIED_ALPHA = EXTRASAMPLE.ASSOCALPHA
STRAIGHT_ALPHA = EXTRASAMPLE.UNASSALPHA

LUMA_WEIGHTS_TAG = 529
DEFAULT_LUMA_WEIGHTS = (299, 1000, 587, 1000, 114, 1000)  # Three fractions, from ITU-R BT.601.
NODATA_TOLERANCE = 1e-5  # Relative. It allows for a value that was written with six digits.


def can_interpret(keyframe: TiffPage) -> bool:
    """Tell whether tifffile and `interpret` together handle this page's color encoding."""
    if keyframe.photometric == PHOTOMETRIC.YCBCR:
        return _is_decoded_as_rgb(keyframe) or not keyframe.is_subsampled
    return bool(keyframe.photometric != PHOTOMETRIC.ITULAB)  # The L*a*b* of color fax.


def has_color(keyframe: TiffPage) -> bool:
    """Tell whether the page has a color model, rather than gray or bands of no stated meaning."""
    return keyframe.photometric not in GRAY_MODELS


def nodata_value(keyframe: TiffPage) -> float:
    """Return the value that marks no-data, or NaN if the page names none."""
    text = str(keyframe.tags.valueof(NODATA_TAG))
    try:
        value = float(text.replace(",", "."))
    except ValueError:
        return math.nan
    if keyframe.dtype.kind == "f":  # The type's extreme is often written with too few digits.
        extreme = math.copysign(float(np.finfo(keyframe.dtype).max), value)
        if math.isclose(value, extreme, rel_tol=NODATA_TOLERANCE):
            return extreme
    return value


def interpret(keyframe: TiffPage, samples: Array) -> Pixels:
    """Turn stored samples into gray, RGB or plain bands, and a mask from any alpha."""
    bits = int(np.max(keyframe.bitspersample))
    white = 1.0 if samples.dtype.kind == "f" else 2**bits - 1
    samples, valid = _remove_alpha(keyframe, samples, white)
    if keyframe.photometric == PHOTOMETRIC.PALETTE and keyframe.colormap is not None:
        return Pixels(_from_palette(keyframe.colormap, samples), valid)

    samples = _to_gray_or_rgb(keyframe, samples, white)
    if samples.dtype == np.uint8 and white < 255:  # Stretch samples of fewer than 8 bits.
        white_by_band = 2.0 ** np.array(keyframe.bitspersample) - 1
        samples = _rounded_to(samples.dtype, samples * (255 / white_by_band))
    return Pixels(to_kernel_type(samples), valid)


def _remove_alpha(keyframe: TiffPage, samples: Array, white: float) -> Pixels:
    """Turn the first band that is tagged as alpha into a mask."""
    first_extra = samples.shape[2] - len(keyframe.extrasamples)
    for band, meaning in enumerate(keyframe.extrasamples, first_extra):
        if meaning not in (PREMULTIPLIED_ALPHA, STRAIGHT_ALPHA):
            continue
        alpha = samples[..., band]
        valid = alpha > 0
        colors = np.delete(samples, band, axis=2)
        if meaning == PREMULTIPLIED_ALPHA and keyframe.photometric != PHOTOMETRIC.PALETTE:
            opacity = np.where(valid, alpha / white, 1)[..., None]
            ceiling = np.maximum(colors, white)  # Floats may be brighter than white already.
            colors = _rounded_to(colors.dtype, np.minimum(colors / opacity, ceiling))
        return Pixels(colors, valid)
    return Pixels(samples)


def _to_gray_or_rgb(keyframe: TiffPage, samples: Array, white: float) -> Array:
    """Convert from the page's color model, keeping the type. Other bands stay as they are."""
    model = keyframe.photometric
    bands = samples.shape[2]
    if model == PHOTOMETRIC.MINISWHITE:
        is_boolean_or_signed = samples.dtype.kind in "bi"
        return ~samples if is_boolean_or_signed else white - samples

    profiled = _apply_profile(keyframe, samples)
    if profiled is not None:
        return profiled

    if model == PHOTOMETRIC.SEPARATED and bands == 4:
        rgb = _from_cmyk(samples, white)
    elif model == PHOTOMETRIC.YCBCR and bands == 3 and not _is_decoded_as_rgb(keyframe):
        rgb = _from_ycbcr(keyframe, samples, white)
    elif model in LAB_MODELS and bands == 3 and samples.dtype.kind == "u":
        rgb = _from_lab(samples, white, signed=model == PHOTOMETRIC.CIELAB)
    else:
        return samples
    return _rounded_to(samples.dtype, rgb)


def _is_decoded_as_rgb(keyframe: TiffPage) -> bool:
    """Tell whether the codec itself turns YCbCr into RGB, for which it must see all three."""
    is_jpeg = keyframe.compression in JPEG_COMPRESSIONS + JPEG2000_COMPRESSIONS
    return is_jpeg and keyframe.planarconfig == PLANARCONFIG.CONTIG


def _apply_profile(keyframe: TiffPage, samples: Array) -> Array | None:
    """Convert 8-bit color to sRGB, if the page has a profile of another space."""
    height, width, bands = samples.shape
    mode = _pillow_mode(keyframe, bands)
    has_8_bits = keyframe.bitspersample == 8 and samples.dtype == np.uint8
    if mode is None or not has_8_bits or not keyframe.iccprofile:
        return None
    transform = srgb_transform(keyframe.iccprofile, mode)
    if transform is None:
        return None
    from PIL import Image

    stored = Image.frombytes(mode, (width, height), samples.tobytes())
    return np.asarray(transform.apply(stored))


def _pillow_mode(keyframe: TiffPage, bands: int) -> str | None:
    """Name the mode of the decoded samples, if it is one to which a profile is applied."""
    model = keyframe.photometric
    if model == PHOTOMETRIC.YCBCR and _is_decoded_as_rgb(keyframe):
        model = PHOTOMETRIC.RGB
    if model == PHOTOMETRIC.RGB and bands == 3:
        return "RGB"
    if model == PHOTOMETRIC.SEPARATED and bands == 4:
        return "CMYK"
    return None


def _from_palette(colormap: Array, samples: Array) -> Array:
    """Look up 8-bit RGB in a `colormap` of (3, colors)."""
    colors = colormap.T
    if colors.max() > 255:  # TIFF asks for 16 bits, but some writers store 8.
        colors = colors >> 8
    indices = samples[..., 0].astype(np.intp)
    return colors.astype(np.uint8)[indices]


def _from_cmyk(samples: Array, white: float) -> Array:
    """R = (1 − C)(1 − K), and likewise G from M and B from Y."""
    transmitted = 1 - samples / white
    return transmitted[..., :3] * transmitted[..., 3:] * white


def _from_ycbcr(keyframe: TiffPage, samples: Array, white: float) -> Array:
    """Invert Y = Kr R + Kg G + Kb B, Cb = (B − Y) / (2 − 2 Kb) and Cr = (R − Y) / (2 − 2 Kr)."""
    fractions = np.reshape(keyframe.tags.valueof(LUMA_WEIGHTS_TAG, DEFAULT_LUMA_WEIGHTS), (3, 2))
    kr, kg, kb = fractions[:, 0] / fractions[:, 1]
    neutral = (white + 1) / 2
    centered = samples - np.array([0, neutral, neutral])
    y, cb, cr = np.moveaxis(centered, 2, 0)

    red = y + cr * (2 - 2 * kr)
    blue = y + cb * (2 - 2 * kb)
    green = (y - kr * red - kb * blue) / kg
    return np.dstack([red, green, blue]).clip(0, white)


def _from_lab(samples: Array, white: float, signed: bool) -> Array:
    """Undo TIFF's L*a*b*, whose white is D50, through the profile that Little CMS has for it.

    a* and b* run from −128 to 128. They are stored in two's complement if `signed`, and otherwise
    with 128 added.
    """
    from imagecodecs import cms_profile, cms_transform

    lightness = samples[..., 0] * (100 / white)
    chroma = samples[..., 1:] * (256 / (white + 1))
    if signed:
        chroma += 128
    lab = np.dstack([lightness, chroma % 256 - 128])
    rgb = cms_transform(
        lab, cms_profile("lab4"), cms_profile("srgb"), colorspace="lab", outcolorspace="rgb"
    )
    return np.asarray(rgb).clip(0, 1) * white


def _rounded_to(dtype: np.dtype[Any], values: Array) -> Array:
    if dtype.kind != "f":
        values = np.rint(values)
    return values.astype(dtype)
