"""The one way in which a result is made: its files are staged, checked, and put in place together.

A transaction keeps these promises for every command:

- A file gets its final name only when it is complete.
- A result is skipped only if its source, its settings and its own files are all unchanged.
- Files that disagree with the new ones are removed before those appear.
- Without --force, nothing is replaced or removed that holds anything but what we wrote.
"""

import contextlib
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from meanshift_cli import __version__
from meanshift_cli.errors import Failure, MeanshiftError
from meanshift_cli.runs.digests import SourceDigests, digest_of, digest_of_file
from meanshift_cli.runs.existing import Existing, digest_existing, disagree
from meanshift_cli.runs.names import Claim
from meanshift_cli.runs.recipe import Recipe
from meanshift_cli.runs.records import Basis, Counts, Record, Summary, all_records, read_record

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


@dataclass
class Transaction:
    """The making of one result. A job uses `stem`, `basis`, `stage` and `temporary`.

    Attributes
    ----------
    setup : Setup
    claim : Claim
    content : str
        The digest of the source.
    digests : SourceDigests
        What gave that digest.
    listing : str
        For a collection, a digest of the names and paths of its inputs, which its files hold.
    """

    setup: Setup
    claim: Claim
    content: str
    digests: SourceDigests
    listing: str = ""
    _staged: dict[str, tuple[str, Basis]] = field(default_factory=dict)

    @property
    def stem(self) -> str:
        """How the names of this result's files start."""
        return self.claim.stem

    @property
    def basis(self) -> Basis:
        """What its files are made from, unless a job says otherwise."""
        recipe = self.setup.recipe
        essentials = recipe.settings if recipe.essentials is None else recipe.essentials
        source = digest_of(self.content, self.setup.shared_content, self.listing)
        return {"source": source, "settings": digest_of(REVISION, essentials)}

    def temporary(self, suffix: str = "") -> str:
        """Return an unused path that is removed when the run ends."""
        return f"{self.setup.scratch}/{os.urandom(8).hex()}{suffix}"

    def stage(self, name: str, basis: Basis | None = None) -> str:
        """Return the path to write, which becomes `name` in the output folder if all goes well."""
        path = self.temporary(os.path.splitext(name)[1])
        self._staged[name] = path, self.basis if basis is None else basis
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
        last = record.last
        if last.state == self._state:
            found = digest_existing(folder, last.outputs)
            if list(found.values()) == last.digests:
                for name in last.outputs:
                    os.utime(f"{folder}/{name}")
                if self.digests.learned:
                    record.append({"stamps": self.digests.learned})
                return last
        expected = record.owned.intersection(self.stem + end for end in self.setup.recipe.endings)
        for file in self._existing(expected):
            file.check_dispensable()
        return None

    def commit(self, counts: Counts, failures: Mapping[str, Failure] | None = None) -> Summary:
        """Put the staged files in place, and record the run. `failures` are a collection's."""
        files = {
            name: (digest_of_file(path), basis) for name, (path, basis) in self._staged.items()
        }
        outgoing = self._outgoing(files)
        for name in files:
            if "/" in name:
                os.makedirs(os.path.dirname(f"{self.setup.folder}/{name}"), exist_ok=True)

        record = self.claim.record
        record.append({"source": record.source, "files": files})
        for file in outgoing:
            file.remove()
        for name, (staged, _) in self._staged.items():
            os.replace(staged, f"{self.setup.folder}/{name}")

        failures = failures or {}
        is_final = not any(failure.may_pass for failure in failures.values())
        summary = Summary(
            state=self._state if is_final else None,
            outputs=list(files),
            counts=counts,
            content=self.content,
            digests=[digest for digest, _ in files.values()],
            failures={path: failure.message for path, failure in failures.items()},
        )
        record.append({"done": vars(summary), "stamps": self.digests.learned})
        _disown([file for file in outgoing if file.name not in files])
        return summary

    def roll_back(self) -> None:
        """Remove the staged files."""
        for staged, _ in self._staged.values():
            with contextlib.suppress(OSError):
                os.remove(staged)

    @property
    def _state(self) -> str:
        """A digest of all that goes into the result."""
        settings = self.setup.recipe.settings
        return digest_of(__version__, REVISION, settings, self.basis["source"])

    def _outgoing(self, files: Mapping[str, tuple[str, Basis]]) -> list[Existing]:
        """List the files that must go before the new ones come, and check that they may."""
        if read := self.claim.protected.intersection(files):
            raise MeanshiftError(f"{min(read)} is an input of this run: use another -o")
        new_basis: Basis = {}
        for _, basis in files.values():
            new_basis.update(basis)

        outgoing = []
        for file in self._existing(self.claim.record.owned.union(files) - self.claim.protected):
            is_replaced = file.name in files
            if is_replaced and file.digest == files[file.name][0]:
                continue  # The same bytes take its place.
            if is_replaced or file.basis is None or disagree(file.basis, new_basis):
                outgoing.append(file)
        outgoing += self._outdated_derived_files(new_basis)
        if not self.setup.force:
            for file in outgoing:
                file.check_dispensable()
        return outgoing

    def _existing(self, names: set[str]) -> list[Existing]:
        """Look at those of these files that are there."""
        folder = self.setup.folder
        digests = digest_existing(folder, sorted(names))
        if not digests:
            return []
        record = read_record(self.claim.record.log)  # A parallel run may just have added to it.
        return [Existing(folder, name, digest, record) for name, digest in digests.items()]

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
            for name, digest in digest_existing(folder, sorted(names)).items():
                file = Existing(folder, name, digest, record)
                if file.basis is None or disagree(file.basis, shared):
                    yield file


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


def _disown(removed: list[Existing]) -> None:
    """Record that these files are gone, and remove the folders that they leave empty."""
    for file in removed:
        file.record.append({"removed": [file.name]})
        if "/" in file.name:
            with contextlib.suppress(OSError):
                os.removedirs(os.path.dirname(file.path))
