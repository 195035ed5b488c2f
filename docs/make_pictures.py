"""Draw the manual's pictures of `segment` from the sample images."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from meanshift_cli import segment
from meanshift_cli.imaging.pictures import draw_overlay
from meanshift_cli.imaging.raster import ArrayRaster, as_raster
from meanshift_cli.imaging.value_range import display_range

DOCS = Path(__file__).parent
GAP, CAPTION = 6, 30


def sample(name):
    return np.asarray(Image.open(DOCS.parent / "sample_images" / name))


def overlay(image, result):
    raster = as_raster(image)
    return draw_overlay(raster, display_range([raster]), ArrayRaster(result.labels), result.count)


def panel(image, mean=False, **settings):
    result = segment(image, **settings)
    flags = " ".join(f"--{name.replace('_', '-')} {value}" for name, value in settings.items())
    if mean:
        colors = np.column_stack([result.table[f"mean_{band}"] for band in (1, 2, 3)])
        image = colors.round().astype(np.uint8)[result.labels - 1]
    picture = image if mean else overlay(image, result)
    return f"{flags or 'defaults'}: {result.count:,} regions", picture


def save(name, panels, columns, width):
    height = round(width * panels[0][1].shape[0] / panels[0][1].shape[1])
    rows = -(-len(panels) // columns)
    sheet = Image.new("RGB", (columns * (width + GAP) - GAP, rows * (height + CAPTION)), "white")
    for number, (caption, picture) in enumerate(panels):
        x, y = number % columns * (width + GAP), number // columns * (height + CAPTION)
        sheet.paste(Image.fromarray(picture).resize((width, height), Image.LANCZOS), (x, y))
        font = ImageFont.load_default(17)
        ImageDraw.Draw(sheet).text((x, y + height + 4), caption, "black", font)
    sheet.save(DOCS / "img" / name, quality=85)


if __name__ == "__main__":
    coffee, astronaut = sample("coffee.jpg"), sample("astronaut.jpg")
    save("segment.jpg", [("photo", coffee), panel(coffee), panel(coffee, merge=0.5)], 3, 450)
    levels = [panel(astronaut, mean, merge=m) for mean in (0, 1) for m in (0.1, 0.3, 0.5, 0.7)]
    save("levels.jpg", levels, 4, 336)
    scales = [
        panel(coffee, True, **flags) for flags in ({}, *({"scale": s} for s in (10, 30, 100)))
    ]
    save("scales.jpg", scales, 4, 336)
    choices = {"range_radius": (4, 8, 16), "spatial_radius": (3, 8, 24), "min_size": (10, 50, 1000)}
    panels = [panel(coffee, True, **{name: v}) for name, values in choices.items() for v in values]
    save("parameters.jpg", panels, 3, 400)
