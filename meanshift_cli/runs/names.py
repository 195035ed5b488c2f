"""Give each source a stem of its own in the output folder, and keep it from run to run."""

import bisect
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from meanshift_cli.errors import MeanshiftError
from meanshift_cli.runs.existing import has_files
from meanshift_cli.runs.inputs import Input
from meanshift_cli.runs.recipe import Recipe
from meanshift_cli.runs.records import Record, log_path, read_record

ADVICE = "use another -o, or --force to replace it"

# Digests the source that asks for a stem, given a record whose stamps may save reading it.
ContentOf = Callable[[Record], str]


@dataclass(frozen=True)
class Claim:
    """A stem for a source. If it was another's, it changes hands only when the result is done.

    Attributes
    ----------
    stem : str
    source : str
        Its path relative to the output folder. A collection has one such line for each argument.
    record : Record
        Of the stem, as it was when it was claimed.
    protected : frozenset of str
        Files in the output folder that the run reads, and that might be this result's.
    """

    stem: str
    source: str
    record: Record
    protected: frozenset[str]

    def check_still_held(self, folder: str, current: Record, page: int | None, force: bool) -> None:
        """Refuse to go on if a parallel run has filled the stem with something that must stay."""
        # A collection that has grown is still recorded under its earlier list of paths.
        is_earlier_list = not self.stem and current.source == self.record.source
        is_anothers = current.source != self.source and not is_earlier_list
        if is_anothers and not force and has_files(folder, current):
            raise MeanshiftError(f"another input has just taken these results' names: {ADVICE}")
        if page and current.source == self.source and holds_a_stack(folder, current):
            raise MeanshiftError("the whole stack has just taken these names: run this page again")


class Names:
    """Hands out the stems in one output folder, to the inputs of one run."""

    def __init__(self, output: str, recipe: Recipe, inputs: Sequence[Input], force: bool) -> None:
        self.folder = os.path.realpath(output)
        self.recipe = recipe
        self.force = force
        self._relative_folders: dict[str, str] = {}
        self._taken_over: set[str] = set()
        paths = [*(item.path for item in inputs), *recipe.also_reads]
        link_targets = [os.path.realpath(path) for path in paths if os.path.islink(path)]
        self._read = set(map(self._relative, paths + link_targets))
        inside = (path for path in self._read if not path.startswith("../"))
        self._read_inside = sorted(inside, key=os.path.basename)

    def is_read(self, path: str) -> bool:
        """Tell whether this run reads a file, named relative to the output folder."""
        return path in self._read

    def claim(self, item: Input, content_of: ContentOf) -> Claim:
        """Reserve a stem for one input: its name without the suffix or, failing that, with it."""
        source = self._relative(item.path)
        plain = os.path.splitext(item.name)[0]
        stems = list(dict.fromkeys([plain, item.name]))
        own = self._find(stems, source, content_of)
        if self.recipe.page:
            # Where the stem holds the whole stack's results, a page gets `<stem>.page<N>`.
            page_stems = [f"{stem}.page{self.recipe.page}" for stem in stems]
            own_page = self._find(page_stems, source, content_of)
            if own_page or (own and holds_a_stack(self.folder, own.record)):
                stems, own = page_stems, own_page
        claim = own or self._take_any(stems, source)
        if not claim:
            raise MeanshiftError(f"results named {plain} come from another input: {ADVICE}")
        return claim

    def claim_collection(self, arguments: Sequence[str], content_of: ContentOf) -> Claim:
        """Reserve the recipe's fixed names for all that was typed."""
        paths = sorted(self._relative(os.path.realpath(argument)) for argument in arguments)
        source = "\n".join(paths)
        record = self._record("")
        # A wildcard matches other files as they come and go, and it is still the same collection.
        remaining = self._remaining(record)
        if remaining and set(remaining) <= set(paths):
            return self._claim("", source, record)
        claim = self._find([""], source, content_of) or self._take_any([""], source)
        if not claim:
            there = [name for name in sorted(record.owned) if self._exists(name)]
            name = next(
                filter(self._exists, [*self.recipe.endings, *there]), self.recipe.endings[0]
            )
            raise MeanshiftError(f"{name} in the output folder comes from other inputs: {ADVICE}")
        return claim

    def _find(self, stems: Sequence[str], source: str, content_of: ContentOf) -> Claim | None:
        """Find the stem that a source already has, at this path or else before it was moved."""
        records = {}
        for stem in stems:
            records[stem] = record = self._record(stem)
            if record.source == source:
                return self._claim(stem, source, record)
        for stem, record in records.items():
            if not record.last or self._remaining(record):
                continue
            if record.last.content == content_of(record):
                record.append({"source": source})
                return self._claim(stem, source, record)
        return None

    def _take_any(self, stems: Sequence[str], source: str) -> Claim | None:
        """Take the first stem that is free or, with --force, that nothing in this run needs."""
        for stem in stems:
            in_the_way = list(filter(self._exists, (stem + end for end in self.recipe.endings)))
            if in_the_way and (not self.force or any(map(self.is_read, in_the_way))):
                continue
            if record := self._create(stem, source) or self._take_over(stem, source):
                return self._claim(stem, source, record)
        return None

    def _create(self, stem: str, source: str) -> Record | None:
        """Start a record, unless there is one. This decides between two runs that want a stem."""
        record = Record(log_path(self.folder, stem, self.recipe.key), source)
        if "/" in stem:
            os.makedirs(os.path.dirname(record.log), exist_ok=True)
        try:
            record.append({"source": source}, create=True)
        except FileExistsError:
            return None
        return record

    def _take_over(self, stem: str, source: str) -> Record | None:
        """Return the record of a stem that its holder has to give up."""
        record = self._record(stem)
        if record.source == source:  # A parallel run for the same source was quicker.
            return record
        is_collection = not stem
        holder_is_here = not is_collection and self.is_read(str(record.source))
        was_deleted = record.owned and not has_files(self.folder, record)
        if holder_is_here or stem in self._taken_over or not (self.force or was_deleted):
            return None
        self._taken_over.add(stem)
        return record

    def _claim(self, stem: str, source: str, record: Record) -> Claim:
        """A cluster is sent each claim, so it lists only the files whose names start alike."""
        start = os.path.basename(stem)

        def start_of(path: str) -> str:
            return os.path.basename(path)[: len(start)]

        first = bisect.bisect_left(self._read_inside, start, key=start_of)
        after = bisect.bisect_right(self._read_inside, start, key=start_of)
        return Claim(stem, source, record, frozenset(self._read_inside[first:after]))

    def _record(self, stem: str) -> Record:
        return read_record(log_path(self.folder, stem, self.recipe.key))

    def _remaining(self, record: Record) -> list[str]:
        """List the paths of a record's source that are still there."""
        return list(filter(self._exists, record.source.split("\n") if record.source else ()))

    def _exists(self, path: str) -> bool:
        return os.path.lexists(f"{self.folder}/{path}")

    def _relative(self, path: str) -> str:
        """Name a source relative to the output folder, so that the two can move together."""
        folder, name = os.path.split(path)
        if folder not in self._relative_folders:
            self._relative_folders[folder] = os.path.relpath(os.path.realpath(folder), self.folder)
        return os.path.normpath(f"{self._relative_folders[folder]}/{name}")


def holds_a_stack(folder: str, record: Record) -> bool:
    """Tell whether a record's files are those of several pages."""
    pages = record.last.counts.get("pages", 1) if record.last else 1
    return pages > 1 and has_files(folder, record)
