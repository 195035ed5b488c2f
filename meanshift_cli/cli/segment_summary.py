"""What `segment` says that it found, with the choices that it made for the user."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from meanshift_cli.cli.report import plural

if TYPE_CHECKING:
    from meanshift_cli.jobs.batch import Outcome

Pairs = tuple[tuple[float, ...], ...]
LISTED_BANDS = 4  # The ranges of more bands are summed up.


@dataclass
class Summary:
    """Gathers the choices of a run. `asked` is the value of `--regions`."""

    asked: int | None
    hierarchies: Counter[str] = field(default_factory=Counter)
    ranges: set[Pairs] = field(default_factory=set)
    too_few: int = 0

    def watch(self, outcomes: Iterable["Outcome"]) -> Iterator["Outcome"]:
        """Pass each outcome on, after noting its choices."""
        for outcome in outcomes:
            if counts := outcome.counts:
                self.ranges.add(tuple(map(tuple, counts["value_range"])))
                if self.asked:
                    self.hierarchies[counts["by"]] += 1
                    self.too_few += counts["regions"] < self.asked * counts["pages"]
            yield outcome

    def found(self, totals: Counter[str], last: dict[str, Any]) -> str:
        """Word the result, given the totals of all inputs and the counts of the last."""
        text, levels = plural(totals["regions"], "region"), last.get("regions_by_level")
        if totals["inputs"] > 1 and levels:
            text += f" at {next(iter(levels))}"
        elif levels:
            text = "regions: " + ", ".join(f"{n:,} at {level}" for level, n in levels.items())
        if len(self.hierarchies) == 1:
            text += f" by {next(iter(self.hierarchies))}"
        if totals["inputs"] == 1 and last["pages"] > 1:
            text += f" on {last['pages']:,} pages"
        return f"{text} ({'; '.join(self._notes(totals['inputs']))})"

    def _notes(self, inputs: int) -> Iterator[str]:
        if len(self.hierarchies) > 1:
            yield ", ".join(f"{count:,} by {name}" for name, count in self.hierarchies.items())
        if self.too_few:
            where = f" in {plural(self.too_few, 'image')}" if inputs > 1 else ""
            yield f"fewer than asked{where}: a lower -r or -m gives more"
        pairs = [pair for of_input in self.ranges for pair in of_input]
        lows, highs = zip(*pairs, strict=True)
        bounds = _span(min(lows), max(highs))
        if len(self.ranges) > 1:
            yield f"{len(self.ranges):,} value ranges within {bounds}"
        elif len(pairs) > LISTED_BANDS:
            yield f"a value range for each band, within {bounds}"
        else:
            yield "value range " + ", ".join(_span(*pair) for pair in pairs)


def _span(low: float, high: float) -> str:
    return f"{low:.6g} to {high:.6g}"
