"""Find the indexed images that look like some files."""

import functools
import os
from collections.abc import Iterator, Sequence

from meanshift_cli.core.words.bags import Bags
from meanshift_cli.files.inputs import Input
from meanshift_cli.files.results import Result
from meanshift_cli.jobs.bag import load_bags
from meanshift_cli.jobs.batch import Counts, Outcome, run_batch
from meanshift_cli.jobs.sheets import write_sheet
from meanshift_cli.jobs.words import find_images, read_working
from meanshift_cli.params.run import Run
from meanshift_cli.params.words import SearchParams

ENDING = ".matches.jpg"


def search_files(
    arguments: Sequence[str], run: Run, params: SearchParams, index: str
) -> Iterator[Outcome]:
    """Rank the images of the bags file `index` for each query, and yield the matches as counts."""
    work = functools.partial(_search_file, *load_bags(index), params.top)
    settings = {"in": index, "top": params.top}
    return run_batch("search", find_images(arguments, run), run, settings, work, [ENDING], [index])


def _search_file(bags: Bags, paths: Sequence[str], top: int, item: Input, result: Result) -> Counts:
    found = bags.nearest(read_working(item.path, bags.vocabulary.working_size), top)
    best = [paths[number] for number in found.images]
    ranked = list(enumerate(zip(found.distances.tolist(), best, strict=True), 1))
    captions = [f"{rank}. {far:.3f} {os.path.basename(path)}" for rank, (far, path) in ranked]
    write_sheet(result.stage(result.stem + ENDING), [item.path, *best], ["query", *captions])
    matches = [{"rank": n, "distance": round(far, 6), "path": path} for n, (far, path) in ranked]
    return {"indexed": len(paths), "matches": matches}
