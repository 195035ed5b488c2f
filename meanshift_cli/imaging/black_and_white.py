"""From the extremes of a band to its black and white.

A color picture gets the range that it was encoded for. Other data gets its robust extremes, moved
apart until its noise and grain are too small to make regions. The thresholds are tuned.
"""

import math

from meanshift_cli.imaging.band_sample import BYTE_STEPS
from meanshift_cli.imaging.extremes import GRAIN_STEPS, Extremes
from meanshift_cli.imaging.survey import Survey
from meanshift_cli.params.segment import PLAIN

# What a picture's white may be, whatever type holds it.
FLOAT_WHITE = 1.0
BYTE_WHITE = 255.0
SHORT_WHITE = 65535.0
WHITES = (FLOAT_WHITE, BYTE_WHITE, SHORT_WHITE)
STEP_TOLERANCE = 1e-4  # The relative error in the step of bytes that were turned into floats.

MIN_COVERAGE = 1 / 3  # A photo's robust extremes span more than this share of black to white.
MAX_OVERSHOOT = 0.25  # Resampling takes a photo less than this share beyond black or white.
FULL_TOLERANCE = 0.1  # A span within this share of a white is all of its range.
PICTURE_SPAN = 10  # A picture spans more deviations of its noise than this. Noise alone spans 5.

# The default range radius is a percentage of the span from black to white.
NOISE_SPAN = 3 * 100 / PLAIN.range_radius  # The span, in deviations, that makes it 3 deviations.
GRAIN_SPAN = 2 * 100 / PLAIN.range_radius  # The span, in grains, that makes it 2 grains.
LAB_NOISE_GAIN = 3.5  # Independent noise in R, G and B spreads this much further in weighted Lab.
LAB_GRAIN_GAIN = 2  # Grain in R, G and B spreads this much further in weighted Lab.


def ends_for_lab(joint: Extremes, survey: Survey) -> tuple[float, float]:
    """Return black and white for sRGB, given the joint extremes of its three bands."""
    if survey.lossy:
        return 0.0, BYTE_WHITE
    for white in WHITES:
        if _is_encoded_for(white, joint):
            return 0.0, white
    return widened_ends(joint, survey, LAB_NOISE_GAIN, LAB_GRAIN_GAIN)


def widened_ends(
    band: Extremes, survey: Survey, noise_gain: float = 1, grain_gain: float = 1
) -> tuple[float, float]:
    """Move the extremes apart until noise and grain are small beside the default range radius.

    The gains say how much further these spread in the space where the band is compared.
    """
    white = white_if_bytes(band, survey)
    grain = max(band.grain, GRAIN_STEPS) if survey.lossy else band.grain
    span_for_grain = min(GRAIN_SPAN * grain_gain * grain, white)
    span_for_noise = NOISE_SPAN * noise_gain * band.noise
    least_span = max(span_for_noise, span_for_grain)
    if least_span >= white and _is_picture(band):  # Fine texture has passed for noise.
        return 0.0, white

    is_constant = band.span == 0 and least_span == 0
    if is_constant:  # Any span will do, so long as floats can tell its ends apart.
        least_span = max(abs(band.low), 1)
    margin = max(least_span - band.span, 0) / 2
    return band.low - margin, band.high + margin


def white_if_bytes(band: Extremes, survey: Survey) -> float:
    """Return the white of 8-bit data, also if converted to 0..1 or to 16 bits. Else infinity."""
    if survey.in_bytes:
        return BYTE_WHITE
    for white in (FLOAT_WHITE, SHORT_WHITE):
        if math.isclose(band.step * BYTE_STEPS, white, rel_tol=STEP_TOLERANCE):
            return white
    return math.inf


def _is_encoded_for(white: float, band: Extremes) -> bool:
    """Tell whether a band is a picture that fits between 0 and `white`, and uses much of that."""
    fits = band.low > -MAX_OVERSHOOT * white and band.high < (1 + MAX_OVERSHOOT) * white
    covers = band.span > MIN_COVERAGE * white
    is_counts = white == FLOAT_WHITE and band.step == 1  # Only 0 and 1, as of rare photons.
    return fits and covers and _is_picture(band) and not is_counts


def _is_picture(band: Extremes) -> bool:
    """Tell a picture from noise, which has many levels and never reaches from black to white."""
    stands_out = band.span > PICTURE_SPAN * band.noise
    has_two_levels = band.span == band.step
    is_full = any(abs(band.span / white - 1) < FULL_TOLERANCE for white in WHITES)
    return stands_out or has_two_levels or is_full
