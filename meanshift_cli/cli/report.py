"""What a run prints: errors, JSON lines and the closing summary."""

import contextlib
import json
import os
import sys
import time
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Sequence
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from meanshift_cli.jobs.batch import Outcome

STARTED = time.perf_counter()
NAMED = 6


def say(text: str, stream: Any = None) -> None:
    """Print a line, to stderr by default. Control characters in users' names stay visible text."""
    shown = "".join(c if c >= " " and not "\x7f" <= c < "\xa0" else repr(c)[1:-1] for c in text)
    stream = stream or sys.stderr
    try:
        print(shown, file=stream, flush=True)
    except BrokenPipeError:  # The reader has seen enough, but the files are still wanted.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def plural(count: float, noun: str) -> str:
    """Write a count with its noun."""
    return f"{count:,} {noun}{'s' * (count != 1)}"


def listed(names: Sequence[str]) -> str:
    """Write the first few of some names."""
    more = f" and {len(names) - NAMED:,} more" * (len(names) > NAMED)
    return ", ".join(names[:NAMED]) + more


def report(
    outcomes: Iterable["Outcome"],
    output: str,
    as_json: bool,
    quiet: bool,
    found: Callable[[Counter[str], dict[str, Any]], str],
    noun: str = "image",
) -> None:
    """Run a job, print what becomes of each input, and exit with status 1 if any failed.

    `found` words what was found, from the totals of all whole-number counts, `inputs` among
    them, and from the last input's own counts.
    """
    from meanshift_cli.cli.bar import progress_bar

    totals: Counter[str] = Counter()
    statuses: Counter[str] = Counter()
    failed, last = [], None
    with contextlib.ExitStack() as stack:
        if isinstance(outcomes, Generator):
            stack.callback(outcomes.close)
        clear = stack.enter_context(progress_bar(quiet))
        for outcome in outcomes:
            statuses[outcome.status] += 1
            if outcome.error:
                failed.append(outcome.input)
                with clear():
                    say(f"meanshift: {outcome.input}: {outcome.error}")
            else:
                last = outcome
                totals["inputs"] += 1
                totals.update({k: v for k, v in outcome.counts.items() if isinstance(v, int)})
            if as_json:
                with clear():
                    say(json.dumps(_as_object(outcome, output)), sys.stdout)
    if last and not quiet:
        good = totals["inputs"]
        subject = last.input if good == 1 else plural(good, noun)
        line = f"{subject}: {found(totals, last.counts)} in {time.perf_counter() - STARTED:.2f} s"
        if statuses["skipped"]:
            line += " (up to date)" if good == 1 else f" ({statuses['skipped']:,} up to date)"
        say(line)
        few = good == 1 and 0 < len(last.outputs) <= 4
        names = last.outputs if few else [""]
        say("Results: " + ", ".join(os.path.join(output, name) for name in names))
    if failed and statuses.total() > 1 and not quiet:
        say(f"{len(failed):,} failed: {listed(failed)}")
    if failed:
        raise click.exceptions.Exit(1)


def _as_object(outcome: "Outcome", output: str) -> dict[str, Any]:
    return {
        "input": outcome.input,
        "status": outcome.status,
        "outputs": [os.path.join(output, name) for name in outcome.outputs],
        **outcome.counts,
        "settings": outcome.settings | outcome.counts.get("settings", {}),  # Chosen by the input.
        "seconds": round(outcome.seconds, 4),
        "error": outcome.error,
    }
