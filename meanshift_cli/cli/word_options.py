"""The flags that `patches` and `bag` share."""

from typing import Annotated, Any

from meanshift_cli.cli.signature import Option
from meanshift_cli.params.words import DEFAULT_WORDS, DEFAULT_WORKING_SIZE


def _option(metavar: str, text: str) -> Any:
    return Option(metavar=metavar, help=text)


Vocabulary = Annotated[str | None, _option("FILE", "Apply this vocabulary; learn none.")]
Words = Annotated[
    int | None, _option("N", "Default {grid}, or {random} if random.".format(**DEFAULT_WORDS))
]
Size = Annotated[int, _option("PX", "Side of a patch.")]
Stride = Annotated[int | None, _option("PX", "Step between patches. Default: the size.")]
Describe = Annotated[
    str | None, _option("KIND", "gradient, color or pixels. Default: by the images.")
]
WorkingSize = Annotated[
    int | None,
    _option(
        "PX", f"Shrink to PX² pixels; 0: never. Default {DEFAULT_WORKING_SIZE['grid']} on a grid."
    ),
]
Support = Annotated[str, _option("KIND", "grid, or random for any shape.")]
Window = Annotated[int, _option("PX", "Random: side of a window.")]
Windows = Annotated[int, _option("N", "Random: windows to learn from.")]
Parts = Annotated[int, _option("N", "Random: patches in a window.")]
Noise = Annotated[float, _option("F", "Random: σ, relative to the spread.")]
