"""Contact sheets: small pictures in a grid, each above a caption."""

import math
import unicodedata
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from meanshift_cli.imaging.resize import Resampling, resize
from meanshift_cli.jit.arrays import Array

# Lengths in pixels.
THUMBNAIL = 160  # The side of a picture's square, by default.
GAP = 6  # Between cells, and around the sheet.
CAPTION_HEIGHT = 16
CAPTION_MARGIN = 2  # Between a picture and its caption.
FONT_SIZE = 11
NARROW_LETTER = 4  # A shortened caption has at most one letter for so many pixels.
MIN_PATCH_SIDE = 24  # Smaller patches are enlarged by a whole factor.
PATCH_GAP = 1  # Between the examples of a word, and around them.

PAPER = (255, 255, 255)
INK = (40, 40, 40)
MISSING = (225, 225, 225)  # Where there is no picture or patch.

Font = ImageFont.FreeTypeFont | ImageFont.ImageFont


def contact_sheet(
    pictures: Sequence[Array | None], captions: Sequence[str], columns: int, side: int = THUMBNAIL
) -> Array:
    """Lay pictures out in rows, each standing on its caption.

    Parameters
    ----------
    pictures : sequence of 8-bit gray or RGB arrays
        Of any sizes. None leaves a gray square.
    captions : sequence of str
        One for each picture.
    columns : int
        The most pictures in a row.
    side : int, optional
        The side of the square that each picture is fitted into.

    Returns
    -------
    (row, column, 3) uint8 array
    """
    columns = min(columns, len(pictures))
    rows = math.ceil(len(pictures) / columns)
    cell_width = side + GAP
    cell_height = side + CAPTION_HEIGHT + GAP
    sheet = Image.new("RGB", (GAP + columns * cell_width, GAP + rows * cell_height), PAPER)
    draw = ImageDraw.Draw(sheet)
    font = ImageFont.load_default(FONT_SIZE)

    for number, (picture, caption) in enumerate(zip(pictures, captions, strict=True)):
        row, column = divmod(number, columns)
        left = GAP + column * cell_width
        bottom = GAP + row * cell_height + side
        thumbnail = _thumbnail(picture, side)
        indent = (side - thumbnail.width) // 2
        sheet.paste(thumbnail, (left + indent, bottom - thumbnail.height))

        text = _shortened(_printable(caption), font, side)
        top_middle = (left + side // 2, bottom + CAPTION_MARGIN)
        draw.text(top_middle, text, INK, font, anchor="ma")
    return np.asarray(sheet)


def word_sheet(examples: Sequence[Sequence[Array]]) -> Array:
    """Show each word's examples, square (y, x, channel) patches of one size, above its number."""
    most_examples = max(len(patches) for patches in examples)
    per_row = math.ceil(math.sqrt(most_examples))
    patch_side = next(len(patches[0]) for patches in examples if patches)
    zoom = math.ceil(MIN_PATCH_SIDE / patch_side)
    mosaics = [_mosaic(patches, per_row, zoom * patch_side) for patches in examples]

    numbers = [str(word + 1) for word in range(len(mosaics))]
    columns = math.ceil(math.sqrt(len(mosaics)))
    return contact_sheet(mosaics, numbers, columns, side=len(mosaics[0]))


def _mosaic(patches: Sequence[Array], per_row: int, patch_side: int) -> Array:
    """Enlarge patches to `patch_side`, and put them in a square grid of `per_row` to a side."""
    pitch = patch_side + PATCH_GAP
    side = PATCH_GAP + per_row * pitch
    mosaic = np.full((side, side, 3), MISSING, np.uint8)
    if not patches:
        return mosaic
    # One call enlarges them all, as a strip.
    strip_shape = len(patches) * patch_side, patch_side
    strip = resize(np.concatenate(patches), strip_shape, Resampling.NEAREST).values
    for number, enlarged in enumerate(strip.reshape(len(patches), patch_side, patch_side, -1)):
        row, column = divmod(number, per_row)
        top = PATCH_GAP + row * pitch
        left = PATCH_GAP + column * pitch
        mosaic[top : top + patch_side, left : left + patch_side] = enlarged
    return mosaic


def _thumbnail(picture: Array | None, side: int) -> Image.Image:
    """Scale a picture until its longer side is `side`."""
    if picture is None:
        return Image.new("RGB", (side, side), MISSING)
    if picture.shape[2:] == (1,):  # Pillow takes gray without a channel axis.
        picture = picture[..., 0]
    height, width = picture.shape[:2]
    scale = side / max(height, width)
    shape = (max(round(height * scale), 1), max(round(width * scale), 1))
    return Image.fromarray(resize(picture, shape, Resampling.SMOOTH).values)


def _printable(text: str) -> str:
    """Drop accents, which the built-in font lacks, and write ? for all else but printable ASCII."""
    decomposed = unicodedata.normalize("NFKD", text)
    letters = (letter for letter in decomposed if not unicodedata.combining(letter))
    return "".join(letter if " " <= letter <= "~" else "?" for letter in letters)


def _shortened(text: str, font: Font, width: int) -> str:
    """Cut out the middle of a text until it fits. A third of what stays is from its start."""
    shown = text
    kept = min(len(text), width // NARROW_LETTER)
    while kept and font.getlength(shown) > width:
        kept -= 1
        from_start = kept // 3
        from_end = kept - from_start
        shown = text[:from_start] + ".." + text[len(text) - from_end :]
    return shown
