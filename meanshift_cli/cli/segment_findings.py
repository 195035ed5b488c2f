"""What `segment` says that it found, with the choices that it made for the user."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from meanshift_cli.cli.report import Findings
from meanshift_cli.cli.terminal import plural
from meanshift_cli.runs.outcome import Outcome

Pairs = tuple[tuple[float, ...], ...]  # Black and white: for all bands, or for each.
LISTED_BANDS = 4  # The ranges of more bands are summed up.


@dataclass
class SegmentFindings(Findings):
    """Gathers the choices of a run. `asked` is the value of `--regions`."""

    asked: int | None = None
    hierarchies: Counter[str] = field(default_factory=Counter)
    ranges: set[Pairs] = field(default_factory=set)
    too_few: int = 0

    def add(self, outcome: Outcome) -> None:
        """Note an input's value range and hierarchy too."""
        super().add(outcome)
        counts = outcome.counts
        self.ranges.add(tuple(map(tuple, counts["value_range"])))
        if self.asked:
            self.hierarchies[counts["by"]] += 1
            self.too_few += counts["regions"] < self.asked * counts["pages"]

    def in_words(self) -> str:
        """Count the regions, and add the choices in brackets."""
        text = self._regions()
        if len(self.hierarchies) == 1:
            text += f" by {next(iter(self.hierarchies))}"
        if self.inputs == 1 and self.last["pages"] > 1:
            text += f" on {self.last['pages']:,} pages"
        return f"{text} ({'; '.join(self._notes())})"

    def _regions(self) -> str:
        total = plural(self.totals["regions"], "region")
        by_level = self.last.get("regions_by_level")
        if not by_level:
            return total
        if self.inputs > 1:  # The total is that of the first level.
            return f"{total} at {next(iter(by_level))}"
        return "regions: " + ", ".join(f"{count:,} at {level}" for level, count in by_level.items())

    def _notes(self) -> Iterator[str]:
        if len(self.hierarchies) > 1:
            yield ", ".join(f"{count:,} by {name}" for name, count in self.hierarchies.items())
        if self.too_few:
            where = f" in {plural(self.too_few, 'image')}" if self.inputs > 1 else ""
            yield f"fewer than asked{where}: a lower -r or -m gives more"
        yield self._value_ranges()

    def _value_ranges(self) -> str:
        pairs = [pair for of_input in self.ranges for pair in of_input]
        lows, highs = zip(*pairs, strict=True)
        bounds = _span(min(lows), max(highs))
        if len(self.ranges) > 1:
            return f"{len(self.ranges):,} value ranges within {bounds}"
        if len(pairs) > LISTED_BANDS:
            return f"a value range for each band, within {bounds}"
        return "value range " + ", ".join(_span(*pair) for pair in pairs)


def _span(low: float, high: float) -> str:
    return f"{low:.6g} to {high:.6g}"
