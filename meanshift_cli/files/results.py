"""Name a result, tell whether it is up to date, and put its files in place atomically."""

import contextlib
import hashlib
import itertools
import os
import shutil
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from meanshift_cli import __version__
from meanshift_cli.errors import MeanshiftError
from meanshift_cli.files.inputs import Input
from meanshift_cli.files.records import RECORDS, Record, append, read_record

ADVICE = "use another -o, or --force to replace it"
REVISION = 2  # Raised whenever the same settings give other results, so that old ones are redone.
_numbers = itertools.count()


def fingerprint(paths: Iterable[str], settings: object) -> str:
    """Digest the state of some files and the `repr` of the settings that are applied to them."""
    digest = hashlib.sha256(repr((__version__, REVISION, settings)).encode())
    for path in paths:
        state = os.stat(path)
        digest.update(repr((state.st_size, state.st_mtime_ns)).encode())
    return digest.hexdigest()[:32]


@dataclass
class Result:
    """The files made from one source. Their names are relative to the output folder."""

    folder: str
    scratch: str
    stem: str
    log: str
    record: Record
    force: bool
    staged: dict[str, str] = field(default_factory=dict)

    def finished(self, state: str) -> dict[str, Any] | None:
        """If the last run had this `fingerprint`, touch its files and return its summary."""
        done = self.record.done
        if self.force or not done or done["state"] != state:
            return None
        try:
            for name in done["outputs"]:
                os.utime(f"{self.folder}/{name}")
        except FileNotFoundError:
            return None
        return done

    def temporary(self, suffix: str = "") -> str:
        """Return an unused path that is removed when the run ends."""
        return f"{self.scratch}/{os.urandom(6).hex()}-{next(_numbers)}{suffix}"

    def stage(self, name: str) -> str:
        """Return the path to write, which `commit` will rename to `name`."""
        self.staged[name] = self.temporary(os.path.splitext(name)[1])
        return self.staged[name]

    def commit(self, state: str, counts: dict[str, Any]) -> dict[str, Any]:
        """Move the staged files into place and record the run. Return its summary."""
        names = list(self.staged)
        existing = [name for name in names if os.path.lexists(f"{self.folder}/{name}")]
        if existing and not self.force:
            owned = (read_record(self.log) or self.record).owned
            if foreign := [name for name in existing if name not in owned]:
                raise MeanshiftError(f"{foreign[0]} was not made from this input: {ADVICE}")
        append(self.log, {"outputs": names})
        for name, staged in self.staged.items():
            if "/" in name:
                os.makedirs(os.path.dirname(f"{self.folder}/{name}"), exist_ok=True)
            os.replace(staged, f"{self.folder}/{name}")
        done = {"state": state, "outputs": names, "counts": counts}
        append(self.log, {"done": done})
        return done

    def abandon(self) -> None:
        """Remove the staged files, and give up a name that has never held a result."""
        for staged in self.staged.values():
            with contextlib.suppress(OSError):
                os.remove(staged)
        with contextlib.suppress(OSError):
            if not (read_record(self.log) or self.record).owned:
                os.remove(self.log)


class OutputFolder:
    """Hands out the names in one output folder. `inputs` are the files that the run reads."""

    def __init__(self, path: str, scratch: str, force: bool, inputs: Sequence[Input]) -> None:
        self.path, self.scratch, self.force = os.path.realpath(path), scratch, force
        self._folders: dict[str, str] = {}
        self._sources = {self._source(item.path) for item in inputs}

    def claim(self, command: str, item: Input, endings: Collection[str]) -> Result:
        """Reserve a stem for one input, whose files will be the stem plus some of `endings`."""
        source, plain = self._source(item.path), os.path.splitext(item.name)[0]
        stems = dict.fromkeys((plain, item.name))
        for stem in stems:  # An existing result never changes name.
            record = read_record(self._log(stem, command))
            if record and record.source == source:
                return self._result(stem, command, record)
        for stem in stems:
            if result := self._take(stem, command, source, [stem + end for end in endings]):
                return result
        raise MeanshiftError(f"results named {plain} come from another input: {ADVICE}")

    def claim_collection(self, key: str, arguments: Sequence[str], names: Sequence[str]) -> Result:
        """Reserve fixed `names` for all that was typed. Commands that share names share a `key`."""
        source = "\n".join(sorted(self._source(os.path.realpath(path)) for path in arguments))
        record = read_record(self._log("", key))
        if record and record.source == source:
            return self._result("", key, record)
        if result := self._take("", key, source, names):
            return result
        raise MeanshiftError(f"{names[0]} in the output folder comes from other inputs: {ADVICE}")

    def _take(self, stem: str, command: str, source: str, names: Sequence[str]) -> Result | None:
        log = self._log(stem, command)
        taken = [name for name in names if os.path.lexists(f"{self.path}/{name}")]
        if taken and (not self.force or self._sources.intersection(taken)):
            return None
        if "/" in stem:
            os.makedirs(os.path.dirname(log), exist_ok=True)
        try:
            append(log, {"source": source}, create=True)
        except FileExistsError:
            holder = (read_record(log) or Record()).source
            if holder != source and (not self.force or (stem and holder in self._sources)):
                return None
            append(log, {"source": source})
        return self._result(stem, command, Record(source))

    def _log(self, stem: str, command: str) -> str:
        return f"{self.path}/{RECORDS}/{stem}.{command}.log"

    def _result(self, stem: str, command: str, record: Record) -> Result:
        return Result(self.path, self.scratch, stem, self._log(stem, command), record, self.force)

    def _source(self, path: str) -> str:
        """Name a source relative to the output folder, so that the two can move together."""
        folder, name = os.path.split(path)
        if folder not in self._folders:
            self._folders[folder] = os.path.relpath(os.path.realpath(folder), self.path)
        return os.path.normpath(f"{self._folders[folder]}/{name}")


@contextlib.contextmanager
def output_folder(path: str, force: bool, inputs: Sequence[Input]) -> Iterator[OutputFolder]:
    """Create the folder, with scratch space that is removed however the run ends."""
    root, host = os.path.realpath(f"{path}/{RECORDS}/.scratch"), os.uname().nodename
    scratch = f"{root}/{host}-{os.getpid()}-{next(_numbers)}"
    try:
        os.makedirs(scratch, exist_ok=True)
    except OSError as error:
        raise MeanshiftError(f"cannot write to {path}: {error.strerror}") from error
    for name in os.listdir(root):  # What a killed run left behind.
        with contextlib.suppress(ValueError):
            owner, process, _ = name.rsplit("-", 2)
            if owner == host and not _is_running(int(process)):
                shutil.rmtree(f"{root}/{name}", ignore_errors=True)
    try:
        yield OutputFolder(path, scratch, force, inputs)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _is_running(process: int) -> bool:
    try:
        os.kill(process, 0)
    except OSError as error:
        return isinstance(error, PermissionError)
    return True
