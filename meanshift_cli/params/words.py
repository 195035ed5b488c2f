"""The settings of `patches`, `bag` and `search`."""

from dataclasses import dataclass
from itertools import pairwise

from meanshift_cli.errors import UsageError
from meanshift_cli.params.checks import changed_fields, check_choice, check_range, flag

DESCRIPTORS = ("gradient", "color", "pixels")
SUPPORTS = ("grid", "random")
LAYOUT_SIDE = 6  # Cells a side in the tiny copy of each image that `search` compares.
MAX_WORDS = 4096
MAX_SIZE = 32  # The kernels sum a patch's surround in 16 bits.
MAX_WINDOW_PIXELS = 1 << 27  # In all the windows together, which are held in memory.
DEFAULT_WORDS = {"grid": 256, "random": 32}
DEFAULT_WORKING_SIZE = {"grid": 256, "random": 0}
ONLY_FOR = {
    "grid": ("size", "stride", "describe"),
    "random": ("window", "windows", "parts", "noise"),
}


def descriptor_length(describe: str, size: int) -> int:
    """Count the numbers that describe a patch."""
    return {"gradient": 20, "color": 28, "pixels": size * size}[describe]


@dataclass(frozen=True)
class PatchesParams:
    """How to learn a vocabulary. None leaves a setting to the support, or to the images."""

    words: int | None = None
    size: int = 8
    stride: int | None = None
    describe: str | None = None
    working_size: int | None = None
    support: str = "grid"
    window: int = 128
    windows: int = 128
    parts: int = 8
    noise: float = 0.35
    seed: int = 0

    def __post_init__(self) -> None:
        check_range("words", self.words, 1, MAX_WORDS, whole=True)
        check_range("size", self.size, 2, MAX_SIZE, whole=True)
        check_range("stride", self.stride, 1, 1024, whole=True)
        check_choice("describe", self.describe, DESCRIPTORS)
        check_range("working_size", self.working_size, 0, whole=True)
        check_choice("support", self.support, SUPPORTS)
        check_range("window", self.window, 2, 1024, whole=True)
        check_range("windows", self.windows, 2, 1024, whole=True)
        check_range("parts", self.parts, 1, 255, whole=True)
        check_range("noise", self.noise, 0.01, 100)
        check_range("seed", self.seed, 0, whole=True)
        for support, names in ONLY_FOR.items():
            misplaced = [name for name in changed_fields(self, PatchesParams) if name in names]
            if misplaced and support != self.support:
                raise UsageError(f"{flag(misplaced[0])} needs --support {support}")
        if self.window**2 * self.windows > MAX_WINDOW_PIXELS:
            raise UsageError(
                f"{self.windows} windows of {self.window} pixels a side are over the limit of "
                f"{MAX_WINDOW_PIXELS:,} pixels in all: lower --windows or --window"
            )

    @property
    def word_count(self) -> int:
        """The number of words to learn."""
        return self.words or DEFAULT_WORDS[self.support]

    @property
    def working_side(self) -> int:
        """Images are shrunk to the area of a square of this side. 0 keeps their size."""
        given = self.working_size
        return DEFAULT_WORKING_SIZE[self.support] if given is None else given

    def check_given(self, words: int) -> None:
        """Refuse settings that do not go with a given vocabulary, which has this many words."""
        changed = [name for name in changed_fields(self, PatchesParams) if name != "seed"]
        if changed:
            raise UsageError(f"{flag(changed[0])} cannot change a given --vocabulary")


@dataclass(frozen=True)
class BagParams(PatchesParams):
    """`levels` holds the number of words at each level, from the vocabulary's own downwards."""

    levels: tuple[int, ...] = ()
    groups: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_range("groups", self.groups, 1, 1000, whole=True)
        for count in self.levels:
            check_range("levels", count, 1, MAX_WORDS, whole=True)
        if any(above >= below for below, above in pairwise(self.levels)):
            raise UsageError("--levels must fall, as in 256,64,16")
        if self.words:
            self._check_levels(self.words)

    @property
    def word_count(self) -> int:
        return self.levels[0] if self.levels else super().word_count

    def check_given(self, words: int) -> None:
        super().check_given(words)
        self._check_levels(words)

    def _check_levels(self, words: int) -> None:
        if self.levels and self.levels[0] != words:
            raise UsageError(
                f"--levels must start with the number of words, {words}, not {self.levels[0]}"
            )


@dataclass(frozen=True)
class SearchParams:
    """How many matches to return."""

    top: int = 10

    def __post_init__(self) -> None:
        check_range("top", self.top, 1, whole=True)
