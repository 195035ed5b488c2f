"""The settings of `modes`."""

from dataclasses import dataclass

from meanshift_cli.errors import UsageError
from meanshift_cli.params.checks import check_range

MAX_COLUMNS = 1_024


@dataclass(frozen=True)
class ModesParams:
    """What decides the clusters. None means chosen from the data."""

    bandwidth: float | None = None
    min_size: int | None = None
    trace: int | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        if isinstance(self.bandwidth, int | float) and self.bandwidth <= 0:
            raise UsageError(f"--bandwidth must be above 0, not {self.bandwidth}")
        check_range("bandwidth", self.bandwidth, 1e-300)
        check_range("min_size", self.min_size, 1, whole=True)
        check_range("trace", self.trace, 1, whole=True)
        check_range("seed", self.seed, 0, whole=True)
