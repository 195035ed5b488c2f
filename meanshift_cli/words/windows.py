"""Cut the square windows that random support works on, as (window, y, x, channel) uint8."""

import functools
import itertools
import math
from collections.abc import Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from meanshift_cli.errors import MeanshiftError
from meanshift_cli.imaging.collection import Collection
from meanshift_cli.jit.arrays import Array
from meanshift_cli.jit.lanes import WIDTH
from meanshift_cli.jit.workers import spans
from meanshift_cli.params.words import PatchesParams
from meanshift_cli.words.sampling import stratified_sample
from meanshift_cli.words.working import MIN_VALID_SHARE, WorkingImage, pad_to_side, to_gray

CHECKSUM_STEP = 7  # Pixels between those whose sum tells one image from another.
# A batch is a whole number of the kernels' vectors of windows. These two bound its memory.
MAX_BATCH_PIXELS = 1 << 22
MAX_BATCH_VECTORS = 8


def sample_windows(images: Collection[WorkingImage], params: PatchesParams) -> Array:
    """Cut up to `params.windows` windows at random places. All are RGB if any one is."""
    random = np.random.default_rng(params.seed)
    numbers = stratified_sample(len(images), params.windows, random)
    per_image = math.ceil(params.windows / len(numbers))
    draw = functools.partial(_draw_windows, params.window, per_image, params.seed)
    drawn = images.sample(draw, numbers)

    n_channels = max(windows.shape[3] for windows in drawn)
    candidates = [_with_channels(window, n_channels) for window in itertools.chain(*drawn)]
    if len(candidates) < 2:
        raise MeanshiftError(
            f"the images do not hold two windows of {params.window} pixels a side: lower --window"
        )
    kept = stratified_sample(len(candidates), params.windows, random)
    return np.stack([candidates[number] for number in kept])


def covering_windows(
    image: WorkingImage, side: int, n_channels: int
) -> Iterator[tuple[Array, Array]]:
    """Cover an image with windows that overlap as little as they can, less those that lack data.

    Yields
    ------
    corners : (window, 2) int
        The top and left of each window in a batch.
    windows : (window, side, side, n_channels) uint8
    """
    pixels = _with_channels(pad_to_side(image.pixels, side), n_channels)
    height, width, _ = pixels.shape
    tops = _covering_starts(height, side)
    lefts = _covering_starts(width, side)
    corners = _corners_with_data(np.array(list(itertools.product(tops, lefts))), image, side)
    if not len(corners):
        raise MeanshiftError("no window has data in most of its pixels")

    n_vectors = MAX_BATCH_PIXELS // (WIDTH * side**2)
    batch_size = WIDTH * min(max(n_vectors, 1), MAX_BATCH_VECTORS)
    for batch in spans(len(corners), batch_size):
        yield corners[batch], _cut(pixels, corners[batch], side)


def _covering_starts(length: int, side: int) -> Array:
    """Space the fewest windows that cover `length` pixels evenly, and return where they start."""
    n_windows = math.ceil(length / side)
    return np.linspace(0, length - side, n_windows).astype(int)


def _draw_windows(side: int, count: int, seed: int, _number: int, image: WorkingImage) -> Array:
    """Cut up to `count` windows at distinct random places. Too small an image gives none."""
    pixels = np.atleast_3d(image.pixels)
    height, width, _ = pixels.shape
    if min(height, width) < side:
        return np.empty((0, side, side, 1), np.uint8)

    # Each image gets places of its own, which do not depend on the order of the work.
    checksum = int(pixels[::CHECKSUM_STEP, ::CHECKSUM_STEP].sum())
    random = np.random.default_rng([seed, checksum])
    n_lefts = width - side + 1
    n_places = (height - side + 1) * n_lefts
    places = random.choice(n_places, min(count, n_places), replace=False)
    corners = np.column_stack(np.divmod(places, n_lefts))
    return _cut(pixels, _corners_with_data(corners, image, side), side)


def _corners_with_data(corners: Array, image: WorkingImage, side: int) -> Array:
    """Keep the (top, left) of the windows that mostly hold data."""
    if image.valid is None:
        return corners
    has_data = []
    for top, left in corners:
        valid_share = image.valid[top : top + side, left : left + side].mean()
        has_data.append(valid_share > MIN_VALID_SHARE)
    return corners[has_data]


def _cut(pixels: Array, corners: Array, side: int) -> Array:
    """Copy the window at each (top, left) out of `pixels` (y, x, channel)."""
    n_channels = pixels.shape[2]
    all_windows = sliding_window_view(pixels, (side, side, n_channels))[:, :, 0]
    tops, lefts = corners.T
    return all_windows[tops, lefts]


def _with_channels(pixels: Array, n_channels: int) -> Array:
    """Return gray or RGB pixels as (y, x, `n_channels`), for 1 channel or 3."""
    is_rgb = pixels.shape[2:] == (3,)
    if is_rgb and n_channels == 1:
        pixels = to_gray(pixels)
    height, width = pixels.shape[:2]
    return np.broadcast_to(np.atleast_3d(pixels), (height, width, n_channels))
