"""The settings of `infokmeans`."""

from dataclasses import dataclass

from meanshift_cli.errors import UsageError
from meanshift_cli.params.checks import changed_fields, check_choice, check_range, flag
from meanshift_cli.params.segment import LABEL_FORMATS

MODEL_NAMES = ("histogram", "gaussian")
MAX_CLUSTERS = 65_535


@dataclass(frozen=True)
class InfokmeansParams:
    """How to fit. `clusters` fixes the number of clusters; `eta` lets splitting choose it."""

    clusters: int | None = None
    eta: float | None = None
    model: str | None = None
    smoothing: float | None = None
    restarts: int = 10
    max_steps: int = 300
    bound: bool = False
    seed: int = 0

    def __post_init__(self) -> None:
        check_range("clusters", self.clusters, 1, MAX_CLUSTERS, whole=True)
        check_range("eta", self.eta, 0, 1)
        check_choice("model", self.model, MODEL_NAMES)
        check_range("smoothing", self.smoothing, 0, 1)
        check_range("restarts", self.restarts, 1, 1000, whole=True)
        check_range("max_steps", self.max_steps, 0, whole=True)
        check_range("seed", self.seed, 0, whole=True)
        if self.clusters is not None and self.eta is not None:
            raise UsageError("give -k or --eta, not both")
        if self.smoothing in (0, 1):
            raise UsageError(f"--smoothing must be above 0 and below 1, not {self.smoothing}")

    def check_use(self, centers: bool, covariance: bool) -> None:
        """Refuse settings that contradict each other, given whether these two were supplied."""
        if centers:
            fitting = [name for name in changed_fields(self, InfokmeansParams) if name != "seed"]
            if covariance:
                fitting.append("covariance")
            if fitting:
                raise UsageError(f"--centers applies a finished fit: leave out {flag(fitting[0])}")
        elif self.clusters is None and self.eta is None:
            raise UsageError("say how many clusters with -k N, or give --eta F or --centers FILE")
        if covariance and self.model == "histogram":
            raise UsageError("--covariance is for --model gaussian")
        if self.smoothing and (covariance or self.model == "gaussian"):
            raise UsageError("--smoothing is for --model histogram")


DEFAULT = InfokmeansParams()


@dataclass(frozen=True)
class InfokmeansFiles:
    """The files that the command reads besides its inputs, and what it takes from a table."""

    centers: str | None = None
    covariance: str | None = None
    columns: tuple[str, ...] = ()
    label_format: str = "tif"

    def __post_init__(self) -> None:
        check_choice("label_format", self.label_format, LABEL_FORMATS)
