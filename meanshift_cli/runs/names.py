"""Give each source a stem of its own in the output folder, and keep it from run to run."""

import bisect
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from meanshift_cli.errors import MeanshiftError
from meanshift_cli.runs.inputs import Input
from meanshift_cli.runs.recipe import Recipe
from meanshift_cli.runs.records import Record, log_path, read_record

ADVICE = "use another -o, or --force to replace it"

# Digests the source that asks for a stem, given a record whose stamps may save reading it.
ContentOf = Callable[[Record], str]


@dataclass(frozen=True)
class Claim:
    """A stem, and its record. `protected` are files of that stem which the run reads."""

    stem: str
    record: Record
    protected: frozenset[str]


class Names:
    """Hands out the stems in one output folder, to the inputs of one run."""

    def __init__(self, output: str, recipe: Recipe, inputs: Sequence[Input], force: bool) -> None:
        self.folder = os.path.realpath(output)
        self.recipe = recipe
        self.force = force
        self._relative_folders: dict[str, str] = {}
        paths = [*(item.path for item in inputs), *recipe.also_reads]
        self._sources = sorted(map(self._relative, paths))

    def claim(self, item: Input, content_of: ContentOf) -> Claim:
        """Reserve a stem for one input: its name without the suffix or, failing that, with it."""
        source = self._relative(item.path)
        plain = os.path.splitext(item.name)[0]
        stems = list(dict.fromkeys([plain, item.name]))
        own = self._find(stems, source, content_of)
        if self.recipe.page:
            # One page has the stack's stem only while that costs the stack nothing.
            page_stems = [f"{stem}.page{self.recipe.page}" for stem in stems]
            own_page = self._find(page_stems, source, content_of)
            if own_page or (own and self._holds_a_stack(own.record)):
                stems, own = page_stems, own_page
        claim = own or self._take_any(stems, source)
        if not claim:
            raise MeanshiftError(f"results named {plain} come from another input: {ADVICE}")
        return claim

    def claim_collection(self, arguments: Sequence[str], content_of: ContentOf) -> Claim:
        """Reserve the recipe's fixed names for all that was typed."""
        real_paths = map(os.path.realpath, arguments)
        source = "\n".join(sorted(map(self._relative, real_paths)))
        claim = self._find([""], source, content_of) or self._take_any([""], source)
        if not claim:
            name = self.recipe.endings[0]
            raise MeanshiftError(f"{name} in the output folder comes from other inputs: {ADVICE}")
        return claim

    def _find(self, stems: Sequence[str], source: str, content_of: ContentOf) -> Claim | None:
        """Find the stem that a source already has, at this path or else before it was moved."""
        records = {}
        for stem in stems:
            records[stem] = record = read_record(log_path(self.folder, stem, self.recipe.key))
            if record.source == source:
                return self._claim(stem, record)
        for stem, record in records.items():
            if record.last and self._is_gone(record) and record.last.content == content_of(record):
                record.append({"source": source})
                record.source = source
                return self._claim(stem, record)
        return None

    def _is_gone(self, record: Record) -> bool:
        """Tell whether a record's source, or part of a collection's, may have been moved."""
        paths = (os.path.join(self.folder, path) for path in (record.source or "").split("\n"))
        return not all(map(os.path.exists, paths))

    def _take_any(self, stems: Sequence[str], source: str) -> Claim | None:
        """Take the first stem that is free or, with --force, that nothing in this run needs."""
        for stem in stems:
            names = (stem + ending for ending in self.recipe.endings)
            taken = [name for name in names if os.path.lexists(f"{self.folder}/{name}")]
            if taken and (not self.force or any(map(self._is_read, taken))):
                continue
            if record := self._start_record(stem, source):
                return self._claim(stem, record)
        return None

    def _start_record(self, stem: str, source: str) -> Record | None:
        """Creating the log is what decides between two runs that want one stem."""
        record = Record(log_path(self.folder, stem, self.recipe.key), source)
        if "/" in stem:
            os.makedirs(os.path.dirname(record.log), exist_ok=True)
        try:
            record.append({"source": source}, create=True)
            return record
        except FileExistsError:
            holder = read_record(record.log).source
        is_needed = stem and holder and self._is_read(holder)
        if holder != source and (is_needed or not self.force):
            return None
        record.append({"source": source})
        return read_record(record.log)

    def _claim(self, stem: str, record: Record) -> Claim:
        first = bisect.bisect_left(self._sources, stem)
        after = bisect.bisect_left(self._sources, stem + chr(0x10FFFF))
        inside = (name for name in self._sources[first:after] if not name.startswith("../"))
        return Claim(stem, record, frozenset(inside))

    def _holds_a_stack(self, record: Record) -> bool:
        if not record.last or record.last.counts.get("pages", 1) == 1:
            return False
        return any(os.path.exists(f"{self.folder}/{name}") for name in record.owned)

    def _is_read(self, source: str) -> bool:
        """Tell whether this run reads a file, named relative to the output folder."""
        place = bisect.bisect_left(self._sources, source)
        return self._sources[place : place + 1] == [source]

    def _relative(self, path: str) -> str:
        """Name a source relative to the output folder, so that the two can move together."""
        folder, name = os.path.split(path)
        if folder not in self._relative_folders:
            self._relative_folders[folder] = os.path.relpath(os.path.realpath(folder), self.folder)
        return os.path.normpath(f"{self._relative_folders[folder]}/{name}")
