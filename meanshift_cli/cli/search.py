"""`meanshift search`."""

import os
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Annotated, Any

from meanshift_cli.cli import options
from meanshift_cli.cli.options import examples
from meanshift_cli.cli.report import plural, report, say
from meanshift_cli.cli.signature import Option
from meanshift_cli.params.run import DEFAULT_OUTPUT, Run
from meanshift_cli.params.words import SearchParams

if TYPE_CHECKING:
    from meanshift_cli.jobs.batch import Outcome

EXAMPLES = examples(
    "search query.jpg --in out/bags.npz --top 10", "search new/ --in out/bags.npz --top 1 --json"
)


def search(
    inputs: options.Inputs,
    index: Annotated[
        str, Option("--in", metavar="FILE", help="Made by bag.")
    ] = f"{DEFAULT_OUTPUT}/bags.npz",
    top: Annotated[int, Option(metavar="N", help="Matches for each query.")] = SearchParams.top,
    output: options.Output = DEFAULT_OUTPUT,
    threads: options.Threads = None,
    force: options.Force = False,
    json: options.Json = False,
    quiet: options.Quiet = False,
) -> None:
    """Find the images that look most like a query."""
    params, run = SearchParams(top), Run(output, threads, force)
    from meanshift_cli.jobs.search import search_files

    outcomes = search_files(inputs, run, params, index)
    headed = len(inputs) > 1 or os.path.isdir(inputs[0])
    report(outcomes if json else _printed(outcomes, headed), output, json, quiet, _found)


def _printed(outcomes: Iterable["Outcome"], headed: bool) -> Iterator["Outcome"]:
    here = os.path.join(os.getcwd(), "")
    for outcome in outcomes:
        if headed and not outcome.error:
            say(f"{outcome.input}:", sys.stdout)
        for match in outcome.counts.get("matches", ()):
            path = match["path"].removeprefix(here)
            say(f"{match['rank']:>3}  {match['distance']:.4f}  {path}", sys.stdout)
        yield outcome


def _found(_: Counter[str], last: dict[str, Any]) -> str:
    return f"the nearest {len(last['matches']):,} of {plural(last['indexed'], 'image')}"
