"""`meanshift search`."""

import os
from dataclasses import dataclass
from functools import partial
from typing import Annotated

from meanshift_cli.cli import options
from meanshift_cli.cli.options import INPUT, RESULT, examples, option
from meanshift_cli.cli.report import Findings, run_job
from meanshift_cli.cli.terminal import plural
from meanshift_cli.params.run import DEFAULT_OUTPUT, Run
from meanshift_cli.params.words import SearchParams
from meanshift_cli.runs.outcome import Outcome

EXAMPLES = examples(
    "search query.jpg --in out/bags.npz --top 10", "search new/ --in out/bags.npz --top 1 --json"
)

Top = Annotated[int, option(RESULT, "N", "Matches for each query.")]
IndexFile = Annotated[str, option(INPUT, "FILE", "Made by bag.", "--in")]


def search(
    inputs: options.Inputs,
    top: Top = SearchParams.top,
    index: IndexFile = f"{DEFAULT_OUTPUT}/bags.npz",
    output: options.Output = DEFAULT_OUTPUT,
    force: options.Force = False,
    json: options.Json = False,
    quiet: options.Quiet = False,
    threads: options.Threads = None,
) -> None:
    """Find the images that look most like a query."""
    params = SearchParams(top)
    run = Run(output, threads, force)
    from meanshift_cli.jobs.search import search_files

    findings = SearchFindings(names_queries=len(inputs) > 1 or os.path.isdir(inputs[0]))
    run_job(partial(search_files, inputs, params, index), run, findings, json, quiet)


@dataclass
class SearchFindings(Findings):
    """The matches of queries. With `names_queries`, each list has a heading."""

    names_queries: bool = False

    def answer(self, outcome: Outcome) -> list[str]:
        """List the rank, distance and path of each match."""
        here = os.path.join(os.getcwd(), "")
        lines = [f"{outcome.input}:"] if self.names_queries else []
        for match in outcome.counts["matches"]:
            path = match["path"].removeprefix(here)
            lines.append(f"{match['rank']:>3}  {match['distance']:.4f}  {path}")
        return lines

    def in_words(self) -> str:
        """Count the matches and the images searched."""
        indexed = plural(self.last["indexed"], "image")
        return f"the nearest {len(self.last['matches']):,} of {indexed}"
