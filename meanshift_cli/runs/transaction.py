"""The one way in which a result is made: its files are staged, checked, and put in place together.

A transaction keeps these promises for every command:

- A file gets its final name only when it is complete.
- A result is skipped only if its source, its settings and its own files are all unchanged.
- Files that disagree with the new ones are removed before those appear.
- Without --force, nothing is replaced or removed that holds anything but what we wrote.

It compares three digests, each of which takes in the one before:

    content           the input and its sidecars
    basis["source"]   also the files that flags name, and a collection's list of paths
    state             also the settings and this release
"""

import contextlib
import functools
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from meanshift_cli import __version__
from meanshift_cli.errors import Failure, MeanshiftError
from meanshift_cli.runs.agreement import outdated_by
from meanshift_cli.runs.digests import SourceDigests, digest_of, digest_of_file
from meanshift_cli.runs.existing import Existing, find_existing
from meanshift_cli.runs.names import Claim
from meanshift_cli.runs.recipe import Recipe
from meanshift_cli.runs.records import (
    Basis,
    Counts,
    Record,
    Summary,
    locked_record,
    read_record,
)

REVISION = 3  # Raised whenever the same settings give other results, so that old ones are redone.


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
        return digest_of(__version__, self.recipe.settings, self.essentials_digest)

    @functools.cached_property
    def essentials_digest(self) -> str:
        """The digest of what two files must share, besides their source, in order to agree."""
        essentials = self.recipe.essentials
        return digest_of(REVISION, self.recipe.settings if essentials is None else essentials)


@dataclass(frozen=True)
class Completion:
    """How a transaction ended: "ok" or "skipped". `removed` names old files that no longer fit."""

    status: str
    summary: Summary
    removed: Sequence[str] = ()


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
    failures : dict
        Why inputs of a collection were left out, by their paths.
    is_provisional : bool
        A job sets this if something was out of reach, so that the next run tries again.
    """

    setup: Setup
    claim: Claim
    read_content: Callable[[], str]
    digests: SourceDigests
    listing: str = ""
    failures: dict[str, Failure] = field(default_factory=dict)
    is_provisional: bool = False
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

    def carry_out(self, work: Callable[[], Counts]) -> Completion:
        """Have `work` stage the files and return its counts, unless they are up to date."""
        try:
            if summary := self._up_to_date():
                self._refresh(summary)
                return Completion("skipped", summary)
            return self._commit(work())
        except BaseException:
            self._roll_back()
            raise

    def _up_to_date(self) -> Summary | None:
        """Return the last run if nothing is left to do. An edited file is refused at once."""
        folder, record = self.setup.folder, self.claim.record
        last = record.last
        if self.setup.force or not last or last.state != self._state:
            return None
        found = {file.name: file.digest for file in find_existing(folder, record, last.outputs)}
        if found == dict(zip(last.outputs, last.digests, strict=True)):
            return last
        with locked_record(record.log) as current:
            for file in find_existing(folder, current, last.outputs):
                file.check_dispensable()
        return None

    def _refresh(self, summary: Summary) -> None:
        """Touch the files for make's sake, and note the stamps of sources that were touched."""
        with contextlib.suppress(PermissionError):  # They may be another user's.
            for name in summary.outputs:
                os.utime(f"{self.setup.folder}/{name}")
            if self.digests.learned:
                self.claim.record.append({"stamps": self.digests.learned})

    def _commit(self, counts: Counts) -> Completion:
        """Put the staged files in place, and record the run."""
        digests = {name: digest_of_file(file.path) for name, file in self._staged.items()}
        try_again = self.is_provisional or any(one.may_pass for one in self.failures.values())
        summary = Summary(
            state=None if try_again else self._state,
            outputs=list(digests),
            counts=counts,
            content=self.content,
            digests=list(digests.values()),
            failures={path: failure.message for path, failure in self.failures.items()},
        )
        setup = self.setup
        with locked_record(self.claim.record.log) as record:
            self.claim.check_still_held(setup.folder, record, setup.recipe.page, setup.force)
            outgoing = self._outgoing(record, digests)
            # The new files are recorded first, so that they are ours even if the run is killed.
            files = {name: (digests[name], file.basis) for name, file in self._staged.items()}
            record.append({"source": self.claim.source, "files": files})
            self._exchange(outgoing)
            record.append({"done": vars(summary), "stamps": self.digests.learned})
        removed = [file.name for file in outgoing if file.name not in self._staged]
        return Completion("ok", summary, removed)

    def _roll_back(self) -> None:
        """Remove the staged files, and free a stem that has never held a result."""
        for staged in self._staged.values():
            with contextlib.suppress(OSError):
                os.remove(staged.path)
        give_up(self.claim)

    @property
    def _state(self) -> str:
        """A digest of all that goes into the result."""
        return digest_of(self.setup.settings_digest, self.basis["source"])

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
        if not self.stem:
            outgoing += self._outdated_related_files(record, new_basis)
        if not self.setup.force:
            for file in outgoing:
                file.check_dispensable()
        return outgoing

    def _outdated_related_files(self, record: Record, new_basis: Basis) -> list[Existing]:
        """List what a collection takes with it, such as the maps of its old vocabulary."""
        topics_added_by_job = new_basis.keys() - self.basis.keys()
        shared = {topic: new_basis[topic] for topic in topics_added_by_job}
        files = outdated_by(shared, self.setup.folder, self.setup.recipe.related_keys, record)
        return [file for file in files if file.name not in self.claim.protected]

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


def give_up(claim: Claim) -> None:
    """Free a stem that has never held a result."""
    with contextlib.suppress(OSError):
        if not read_record(claim.record.log).owned:
            os.remove(claim.record.log)
