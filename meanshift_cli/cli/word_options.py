"""The flags that `patches` and `bag` share."""

from typing import Annotated

from meanshift_cli.cli.options import INPUT, RESULT, option
from meanshift_cli.params.words import DEFAULT_WORDS, DEFAULT_WORKING_SIZE, DESCRIPTORS

RANDOM = "With --support random"

Words = Annotated[
    int | None,
    option(
        RESULT, "N", f"Default {DEFAULT_WORDS['grid']}, or {DEFAULT_WORDS['random']} if random."
    ),
]
Vocabulary = Annotated[str | None, option(RESULT, "FILE", "Apply this vocabulary; learn none.")]
Describe = Annotated[
    str | None, option(RESULT, "KIND", f"{', '.join(DESCRIPTORS)}. Default: by the images.")
]
Size = Annotated[int, option(RESULT, "PX", "Side of a patch.")]
Stride = Annotated[int | None, option(RESULT, "PX", "Step between patches. Default: the size.")]
Support = Annotated[str, option(RESULT, "KIND", "grid, or random for any shape.")]
WorkingSize = Annotated[
    int | None,
    option(
        INPUT,
        "PX",
        f"Shrink to PX² pixels; 0: never. Default {DEFAULT_WORKING_SIZE['grid']} on a grid.",
    ),
]
Window = Annotated[int, option(RANDOM, "PX", "Side of a window.")]
Windows = Annotated[int, option(RANDOM, "N", "Windows to learn from.")]
Parts = Annotated[int, option(RANDOM, "N", "Patches in a window.")]
Noise = Annotated[float, option(RANDOM, "F", "σ, relative to the spread.")]
