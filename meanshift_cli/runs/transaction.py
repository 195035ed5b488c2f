"""The one way in which a result is made: its files are staged, checked, and put in place together.

A transaction keeps these promises for every command:

- A file gets its final name only when it is complete.
- A result is skipped only if its source, its settings and its own files are all unchanged.
- Files that disagree with the new ones are removed before those appear.
- Without --force, nothing is replaced or removed that holds anything but what we wrote.
"""

import contextlib
import functools
import os
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field

from meanshift_cli import __version__
from meanshift_cli.errors import Failure, MeanshiftError
from meanshift_cli.runs.digests import SourceDigests, digest_of, digest_of_file
from meanshift_cli.runs.existing import Existing, disagree, find_existing
from meanshift_cli.runs.names import Claim
from meanshift_cli.runs.recipe import Recipe
from meanshift_cli.runs.records import (
    Basis,
    Counts,
    Record,
    Summary,
    all_records,
    locked_record,
    read_record,
)

REVISION = 2  # Raised whenever the same settings give other results, so that old ones are redone.


@dataclass(frozen=True)
class Setup:
    """What the transactions of one run have in common.

    Attributes
    ----------
    folder, scratch : str
        The real paths of the output folder, and of a folder in it for unfinished files.
    recipe : Recipe
    force : bool
    shared_content : str
        The digest of the recipe's `also_reads`.
    """

    folder: str
    scratch: str
    recipe: Recipe
    force: bool
    shared_content: str

    @functools.cached_property
    def settings_digest(self) -> str:
        """The digest of all that shapes the files, besides their sources."""
        return digest_of(__version__, REVISION, self.recipe.settings)

    @functools.cached_property
    def essentials_digest(self) -> str:
        """The digest of what two files must share, besides their source, in order to agree."""
        essentials = self.recipe.essentials
        return digest_of(REVISION, self.recipe.settings if essentials is None else essentials)


@dataclass(frozen=True)
class _Staged:
    path: str
    basis: Basis


@dataclass
class Transaction:
    """The making of one result. A job uses `stem`, `basis`, `stage` and `temporary`.

    Attributes
    ----------
    setup : Setup
    claim : Claim
    read_content : callable
        Digests the source. It is called as late as possible, so that a job can refuse a huge file
        without its having been read.
    digests : SourceDigests
        What it does that with.
    listing : str
        For a collection, a digest of the names and paths of its inputs, which its files hold.
    """

    setup: Setup
    claim: Claim
    read_content: Callable[[], str]
    digests: SourceDigests
    listing: str = ""
    _content: str = ""
    _staged: dict[str, _Staged] = field(default_factory=dict)

    @property
    def stem(self) -> str:
        """How the names of this result's files start."""
        return self.claim.stem

    @property
    def content(self) -> str:
        """The digest of the source."""
        self._content = self._content or self.read_content()
        return self._content

    @property
    def basis(self) -> Basis:
        """What its files are made from, unless a job says otherwise."""
        source = digest_of(self.content, self.setup.shared_content, self.listing)
        return {"source": source, "settings": self.setup.essentials_digest}

    def temporary(self, suffix: str = "") -> str:
        """Return an unused path that is removed when the run ends."""
        return f"{self.setup.scratch}/{os.urandom(8).hex()}{suffix}"

    def stage(self, name: str, basis: Basis | None = None) -> str:
        """Return the path to write, which becomes `name` in the output folder if all goes well."""
        path = self.temporary(os.path.splitext(name)[1])
        self._staged[name] = _Staged(path, self.basis if basis is None else basis)
        return path

    def up_to_date(self) -> Summary | None:
        """Return the last run's summary if nothing is left to do, and touch its files for make.

        Raises
        ------
        MeanshiftError
            If it is clear before any work that an edited file is in the way.
        """
        folder, record = self.setup.folder, self.claim.record
        if self.setup.force or not record.last:
            return None
        if self._is_intact(record.last):
            for name in record.last.outputs:
                os.utime(f"{folder}/{name}")
            if self.digests.learned:
                record.append({"stamps": self.digests.learned})
            return record.last
        with locked_record(record.log) as current:
            expected = {self.stem + ending for ending in self.setup.recipe.endings}
            for file in find_existing(folder, current, expected & current.owned):
                file.check_dispensable()
        return None

    def commit(self, counts: Counts, failures: Mapping[str, Failure] | None = None) -> Summary:
        """Put the staged files in place, and record the run. `failures` are a collection's."""
        digests = {name: digest_of_file(file.path) for name, file in self._staged.items()}
        failures = failures or {}
        is_final = not any(failure.may_pass for failure in failures.values())
        summary = Summary(
            state=self._state if is_final else None,
            outputs=list(digests),
            counts=counts,
            content=self.content,
            digests=list(digests.values()),
            failures={path: failure.message for path, failure in failures.items()},
        )
        with locked_record(self.claim.record.log) as record:
            outgoing = self._outgoing(record, digests)
            # The new files are recorded first, so that they are ours even if the run is killed.
            files = {name: (digests[name], file.basis) for name, file in self._staged.items()}
            record.append({"source": self.claim.record.source, "files": files})
            self._exchange(outgoing)
            record.append({"done": vars(summary), "stamps": self.digests.learned})
        return summary

    def roll_back(self) -> None:
        """Remove the staged files."""
        for staged in self._staged.values():
            with contextlib.suppress(OSError):
                os.remove(staged.path)

    @property
    def _state(self) -> str:
        """A digest of all that goes into the result."""
        return digest_of(self.setup.settings_digest, self.basis["source"])

    def _is_intact(self, last: Summary) -> bool:
        if last.state != self._state:
            return False
        found = find_existing(self.setup.folder, self.claim.record, last.outputs)
        recorded = dict(zip(last.outputs, last.digests, strict=True))
        return {file.name: file.digest for file in found} == recorded

    def _outgoing(self, record: Record, new_digests: Mapping[str, str]) -> list[Existing]:
        """List the files that must go before the new ones come, and check that they may."""
        if read := self.claim.protected.intersection(new_digests):
            raise MeanshiftError(f"{min(read)} is an input of this run: use another -o")
        new_basis: Basis = {}
        for staged in self._staged.values():
            new_basis.update(staged.basis)

        outgoing = []
        names = record.owned.union(new_digests) - self.claim.protected
        for file in find_existing(self.setup.folder, record, names):
            if file.name in new_digests:
                must_go = file.digest != new_digests[file.name]
            else:
                must_go = file.disagrees_with(new_basis)
            if must_go:
                outgoing.append(file)
        outgoing += self._outdated_derived_files(new_basis)
        if not self.setup.force:
            for file in outgoing:
                file.check_dispensable()
        return outgoing

    def _exchange(self, outgoing: list[Existing]) -> None:
        """Remove old files and then add the new, so that the two are never side by side."""
        folder = self.setup.folder
        for name in self._staged:
            if "/" in name:
                os.makedirs(os.path.dirname(f"{folder}/{name}"), exist_ok=True)
        for file in outgoing:
            file.remove()
        for name, staged in self._staged.items():
            os.replace(staged.path, f"{folder}/{name}")
        for file in outgoing:
            if file.name not in self._staged:
                file.disown()

    def _outdated_derived_files(self, new_basis: Basis) -> Iterator[Existing]:
        """Yield the files of other results that were made from what this one replaces."""
        folder, key = self.setup.folder, self.setup.recipe.derived_key
        if not key:
            return
        shared = {topic: new_basis[topic] for topic in new_basis.keys() - self.basis.keys()}
        for record in all_records(folder, key):
            if record.log == self.claim.record.log:
                continue
            names = _may_disagree(record, shared) - self.claim.protected
            found = find_existing(folder, record, names)
            yield from (file for file in found if file.disagrees_with(shared))


def give_up(claim: Claim) -> None:
    """Free a stem that has never held a result."""
    if not read_record(claim.record.log).owned:
        with contextlib.suppress(OSError):
            os.remove(claim.record.log)


def _may_disagree(record: Record, basis: Basis) -> set[str]:
    """Name the files of a record that are worth reading, to see whether they disagree."""
    names = {
        name
        for name, versions in record.versions.items()
        if any(disagree(own, basis) for own in versions.values())
    }
    # Version 1 kept no basis, but its counts name the topic: the "words", or the shared "fit".
    if record.last and not basis.keys().isdisjoint(record.last.counts):
        names |= record.unverified
    return names
