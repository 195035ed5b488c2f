"""Run a job, and print what became of it: errors, JSON lines and the closing summary."""

import contextlib
import json
import os
import sys
import time
from collections import Counter
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import typer

from meanshift_cli.cli.display import open_display
from meanshift_cli.cli.terminal import Display, listed, plural
from meanshift_cli.params.run import Run
from meanshift_cli.runs.outcome import Outcome
from meanshift_cli.runs.records import Counts

if TYPE_CHECKING:
    from meanshift_cli.jit.workers import Workers

MAX_NAMED_OUTPUTS = 4  # With more files than this, the summary names only their folder.


@dataclass
class Findings:
    """What the inputs that were done add up to. Each command has a subclass that words it.

    Attributes
    ----------
    inputs : int
        How many were done, or were up to date.
    totals : Counter
        The sums of their counts that are whole numbers.
    last : dict
        The counts of the last one.
    """

    inputs: int = 0
    totals: Counter[str] = field(default_factory=Counter)
    last: Counts = field(default_factory=dict)

    noun = "image"  # What an input is called.

    def add(self, outcome: Outcome) -> None:
        """Take in an input that did not fail."""
        self.inputs += 1
        self.last = outcome.counts
        for name, value in outcome.counts.items():
            if isinstance(value, int):
                self.totals[name] += value

    def answer(self, outcome: Outcome) -> list[str]:
        """Return the lines for stdout that are the result of one input, if it has any."""
        return []

    def in_words(self) -> str:
        """Say what was found, as in "12 regions"."""
        raise NotImplementedError


def run_job(
    job: Callable[[Run, "Workers"], Iterator[Outcome]],
    run: Run,
    findings: Findings,
    as_json: bool,
    quiet: bool,
) -> None:
    """Run `job`, print what becomes of each input, and exit with status 1 if any failed."""
    from meanshift_cli.runs.workers import start_workers

    with open_display(quiet) as display:
        report = _Report(display, findings, run.output, as_json)
        with contextlib.ExitStack() as cleanup:
            outcomes = job(run, cleanup.enter_context(start_workers(run, display)))
            if isinstance(outcomes, Generator):  # After Ctrl-C, it clears its scratch folder.
                cleanup.callback(outcomes.close)
            for outcome in outcomes:
                report.add(outcome)
        display.close()
        if not quiet:
            report.summarize()
    if report.failed:
        raise typer.Exit(1)


@dataclass
class _Report:
    display: Display
    findings: Findings
    output: str
    as_json: bool
    began: float = field(default_factory=time.perf_counter)
    skipped: int = 0
    failed: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    last_done: Outcome | None = None

    def add(self, outcome: Outcome) -> None:
        self.removed += outcome.removed
        if outcome.error:
            self.failed.append(outcome.input)
            self.display.line(f"meanshift: {outcome.input}: {outcome.error}", "red")
        else:
            self.findings.add(outcome)
            self.skipped += outcome.status == "skipped"
            self.last_done = outcome
        if self.as_json:
            self.display.line(json.dumps(self._as_object(outcome)), stream=sys.stdout)
        elif not outcome.error:
            for line in self.findings.answer(outcome):
                self.display.line(line, stream=sys.stdout)

    def summarize(self) -> None:
        if self.last_done:
            self.display.line(self._headline(self.last_done), "green")
            self.display.line(f"Results: {self._results(self.last_done)}")
        # Some were removed only to be made again, as the maps of a new vocabulary are.
        gone = [name for name in self.removed if not os.path.exists(f"{self.output}/{name}")]
        if gone:
            self.display.line(f"Removed, as they no longer fit: {listed(gone)}", "dim")
        if self.failed and self.findings.inputs + len(self.failed) > 1:
            self.display.line(f"{len(self.failed):,} failed: {listed(self.failed)}", "red")

    def _headline(self, last: Outcome) -> str:
        done = self.findings.inputs
        subject = last.input if done == 1 else plural(done, self.findings.noun)
        seconds = time.perf_counter() - self.began
        line = f"{subject}: {self.findings.in_words()} in {seconds:.2f} s"
        if not self.skipped:
            return line
        return f"{line} (up to date)" if done == 1 else f"{line} ({self.skipped:,} up to date)"

    def _results(self, last: Outcome) -> str:
        if self.findings.inputs == 1 and 0 < len(last.outputs) <= MAX_NAMED_OUTPUTS:
            return ", ".join(self._paths(last))
        return os.path.join(self.output, "")

    def _paths(self, outcome: Outcome) -> list[str]:
        return [os.path.join(self.output, name) for name in outcome.outputs]

    def _as_object(self, outcome: Outcome) -> dict[str, Any]:
        chosen_by_input = outcome.counts.get("settings", {})
        return {
            "input": outcome.input,
            "status": outcome.status,
            "outputs": self._paths(outcome),
            **outcome.counts,
            "settings": outcome.settings | chosen_by_input,
            "seconds": round(outcome.seconds, 4),
            "error": outcome.error,
        }
