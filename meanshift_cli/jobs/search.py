"""Find the indexed images that look like some files."""

import functools
import os
from collections.abc import Iterator, Sequence

from meanshift_cli.files.images.reader import IMAGE_SUFFIXES, sidecars
from meanshift_cli.jit.workers import Workers
from meanshift_cli.jobs.bag import load_bags
from meanshift_cli.jobs.sheets import write_sheet
from meanshift_cli.jobs.words import index_basis, read_working
from meanshift_cli.params.run import Run
from meanshift_cli.params.words import SearchParams
from meanshift_cli.runs.batch import run_each
from meanshift_cli.runs.inputs import Input, find_inputs
from meanshift_cli.runs.outcome import Outcome
from meanshift_cli.runs.recipe import Recipe
from meanshift_cli.runs.records import Basis, Counts
from meanshift_cli.runs.transaction import Transaction
from meanshift_cli.words.bags import Bags

ENDING = ".matches.jpg"


def search_files(
    arguments: Sequence[str], params: SearchParams, index: str, run: Run, workers: Workers
) -> Iterator[Outcome]:
    """Rank the images of the bags file `index` for each query, and yield the matches as counts."""
    bags, paths = load_bags(index)
    settings = {"in": index, "top": params.top}
    recipe = Recipe(
        "search", settings, [ENDING], also_reads=[index], sidecars=sidecars, reads_one_page=True
    )
    inputs = find_inputs(arguments, run.output, IMAGE_SUFFIXES)
    work = functools.partial(_search_file, bags, paths, params.top, index_basis(index, run.output))
    return run_each(recipe, inputs, work, run, workers)


def _search_file(
    bags: Bags,
    paths: Sequence[str],
    top: int,
    basis: Basis,
    item: Input,
    transaction: Transaction,
    workers: Workers,
) -> Counts:
    query = read_working(item.path, bags.vocabulary.working_size, workers)
    found = bags.nearest(query, top, workers)
    shown, captions, matches = [item.path], ["query"], []
    for rank, (row, distance) in enumerate(
        zip(found.images, found.distances.tolist(), strict=True), 1
    ):
        shown.append(paths[row])
        captions.append(f"{rank}. {distance:.3f} {os.path.basename(paths[row])}")
        matches.append({"rank": rank, "distance": round(distance, 6), "path": paths[row]})
    sheet = transaction.stage(transaction.stem + ENDING, transaction.basis | basis)
    transaction.is_provisional = not write_sheet(sheet, shown, captions, workers)
    return {"indexed": len(paths), "matches": matches}
