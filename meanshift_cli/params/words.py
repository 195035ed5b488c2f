"""The settings of `patches`, `bag` and `search`."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from types import MappingProxyType

from meanshift_cli.errors import UsageError
from meanshift_cli.params.checks import changed_fields, check_choice, check_range, flag


@dataclass(frozen=True)
class Descriptor:
    """A way to describe a patch by numbers. `words.descriptors` computes them.

    Attributes
    ----------
    length : callable
        Gives how many numbers there are, for a patch of some side in pixels.
    model : {"histogram", "gaussian"}
        The k-means model that clusters them. A histogram sums to 1 and has no zeros.
    """

    length: Callable[[int], int]
    model: str


DESCRIPTORS = MappingProxyType(
    {
        "gradient": Descriptor(length=lambda size: 20, model="histogram"),
        "color": Descriptor(length=lambda size: 28, model="histogram"),
        "pixels": Descriptor(length=lambda size: size**2, model="gaussian"),
    }
)

SUPPORTS = ("grid", "random")
DEFAULT_WORDS = MappingProxyType({"grid": 256, "random": 32})
DEFAULT_WORKING_SIZE = MappingProxyType({"grid": 256, "random": 0})
SETTINGS_OF_SUPPORT = MappingProxyType(
    {
        "grid": ("size", "stride", "describe"),
        "random": ("window", "windows", "parts", "noise"),
    }
)

LAYOUT_SIDE = 6  # Cells a side in the tiny copy of each image that `search` compares.

MAX_SIZE = 32  # The kernels sum a patch's surround in 16 bits.
MAX_PARTS = 255  # Each pixel's part is stored in a byte.
MAX_WINDOW_PIXELS = 1 << 27  # In all the windows together, which are held in memory.
# The other limits are round numbers, well beyond ordinary use.
MAX_WORDS = 4096
MAX_STRIDE = 1024
MAX_WINDOW_SIDE = 1024
MAX_WINDOWS = 1024
MAX_GROUPS = 1000
MIN_NOISE = 0.01
MAX_NOISE = 100


@dataclass(frozen=True)
class PatchesParams:
    """How to learn a vocabulary. `meanshift_cli.patches` explains each setting.

    None leaves a setting to the support, or to the images.
    """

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
        check_range("stride", self.stride, 1, MAX_STRIDE, whole=True)
        check_choice("describe", self.describe, tuple(DESCRIPTORS))
        check_range("working_size", self.working_size, 0, whole=True)
        check_choice("support", self.support, SUPPORTS)
        check_range("window", self.window, 2, MAX_WINDOW_SIDE, whole=True)
        check_range("windows", self.windows, 2, MAX_WINDOWS, whole=True)
        check_range("parts", self.parts, 1, MAX_PARTS, whole=True)
        check_range("noise", self.noise, MIN_NOISE, MAX_NOISE)
        check_range("seed", self.seed, 0, whole=True)
        self._check_settings_suit_support()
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
        if self.working_size is None:
            return DEFAULT_WORKING_SIZE[self.support]
        return self.working_size

    def check_given(self, words: int) -> None:
        """Refuse settings that do not go with a given vocabulary, which has this many words."""
        for name in changed_fields(self, PatchesParams):
            if name != "seed":  # Levels and groups still need one.
                raise UsageError(f"{flag(name)} cannot change a given --vocabulary")

    def _check_settings_suit_support(self) -> None:
        """Refuse a setting that only another support would heed."""
        changed = changed_fields(self, PatchesParams)
        for support, own_settings in SETTINGS_OF_SUPPORT.items():
            for name in changed:
                if name in own_settings and support != self.support:
                    raise UsageError(f"{flag(name)} needs --support {support}")


@dataclass(frozen=True)
class BagParams(PatchesParams):
    """How to learn a vocabulary, and what to make of the bags.

    Attributes
    ----------
    levels : tuple of int
        The number of words at each level, starting with the vocabulary's own.
    groups : int, optional
        How many groups to sort the images into.
    """

    levels: tuple[int, ...] = ()
    groups: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_range("groups", self.groups, 1, MAX_GROUPS, whole=True)
        for count in self.levels:
            check_range("levels", count, 1, MAX_WORDS, whole=True)
        if any(later >= earlier for earlier, later in pairwise(self.levels)):
            raise UsageError("--levels must fall, as in 256,64,16")
        if self.words:
            self._check_first_level(self.words)

    @property
    def word_count(self) -> int:
        """The number of words to learn, which `levels` may give in place of `words`."""
        return self.levels[0] if self.levels else super().word_count

    def check_given(self, words: int) -> None:
        """Also refuse levels that start with another number of words."""
        super().check_given(words)
        self._check_first_level(words)

    def _check_first_level(self, words: int) -> None:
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
