"""Contact sheets: small pictures in a grid, each above a caption."""

import math
import unicodedata
from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from meanshift_cli.imaging.resize import Resampling, resize
from meanshift_cli.jit.arrays import Array

THUMBNAIL = 160
GAP, CAPTION = 6, 16
PAPER, INK, MISSING = (255, 255, 255), (40, 40, 40), (225, 225, 225)


def contact_sheet(
    pictures: Sequence[Array | None], captions: Sequence[str], columns: int, side: int = THUMBNAIL
) -> Array:
    """Fit 8-bit gray or RGB pictures into squares of `side`. None leaves a gray square."""
    columns = min(columns, len(pictures))
    across, down = side + GAP, side + CAPTION + GAP
    size = columns * across + GAP, math.ceil(len(pictures) / columns) * down + GAP
    sheet = Image.new("RGB", size, PAPER)
    draw, font = ImageDraw.Draw(sheet), ImageFont.load_default(11)
    for number, (picture, caption) in enumerate(zip(pictures, captions, strict=True)):
        left, top = GAP + number % columns * across, GAP + number // columns * down
        cell = Image.new("RGB", (side, side), MISSING) if picture is None else _fit(picture, side)
        sheet.paste(cell, (left + (side - cell.width) // 2, top + side - cell.height))
        middle = left + side // 2, top + side + 2
        draw.text(middle, _shortened(caption, font, side), INK, font, anchor="ma")
    return np.asarray(sheet)


def word_sheet(examples: Sequence[Sequence[Array]]) -> Array:
    """Show each word's examples, square (y, x, channel) patches of one size, above its number."""
    per_side = math.ceil(math.sqrt(max(map(len, examples))))
    size = next(len(shown[0]) for shown in examples if shown)
    shown_size = size * math.ceil(24 / size)
    pitch = shown_size + 1
    side = per_side * pitch + 1
    tiles = np.full((len(examples), side, side, 3), MISSING, np.uint8)
    for tile, shown in zip(tiles, examples, strict=True):
        for number, patch in enumerate(shown):
            y, x = (1 + pitch * at for at in divmod(number, per_side))
            tile[y : y + pitch - 1, x : x + pitch - 1] = resize(
                patch, (shown_size, shown_size), Resampling.NEAREST
            ).values
    numbers = [str(word + 1) for word in range(len(tiles))]
    return contact_sheet(list(tiles), numbers, math.ceil(math.sqrt(len(tiles))), side)


def _fit(picture: Array, side: int) -> Image.Image:
    scale = side / max(picture.shape[:2])
    height, width = (max(round(length * scale), 1) for length in picture.shape[:2])
    picture = picture[..., 0] if picture.shape[2:] == (1,) else picture
    return Image.fromarray(resize(picture, (height, width), Resampling.SMOOTH).values)


def _shortened(caption: str, font: Any, width: int) -> str:
    """Drop accents, which the built-in font lacks, and then the middle until the text fits."""
    plain = unicodedata.normalize("NFKD", caption)
    plain = "".join(c if " " <= c <= "~" else "?" for c in plain if not unicodedata.combining(c))
    text, kept = plain, min(len(plain), width // 4)
    while kept and font.getlength(text) > width:
        kept -= 1
        text = f"{plain[: kept // 3]}..{plain[len(plain) - kept + kept // 3 :]}"
    return text
