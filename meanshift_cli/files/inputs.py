"""Turn the files and folders that a user typed into a list of inputs."""

import os
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from meanshift_cli.errors import describe
from meanshift_cli.files.records import RECORDS, recorded_outputs


class Input(NamedTuple):
    """A file as typed, and its name below the input folder. `error` says why it cannot be used."""

    path: str
    name: str
    error: str | None = None


def find_inputs(
    arguments: Sequence[str], output: str, suffixes: Collection[str], noun: str = "image"
) -> list[Input]:
    """List each file once, in sorted order within a folder, passing over earlier results."""
    found: list[Input] = []
    results = recorded_outputs(output) if any(_holds(output, a) for a in arguments) else {}
    typed = {os.path.realpath(argument) for argument in arguments}
    for argument in arguments:
        if os.path.isdir(argument):
            known = dict(results)
            files = list(_walk(argument, "", suffixes, known, set()))
            inside = [item for item, real in files if real not in known]
            if not inside and not _holds(output, argument):  # Another run's results, on purpose.
                inside = [item for item, real in files if not _holds(output, real)]
            found += inside or [Input(argument, "", f"no {noun} in this folder")]
        elif results.get(os.path.realpath(argument)) not in typed:  # A glob may match a result.
            error = None if os.path.exists(argument) else "no such file or folder"
            found.append(Input(argument, os.path.basename(argument), error))
    if len(arguments) == 1:
        return found
    unique: dict[str, Input] = {}
    for item in found:
        unique.setdefault(os.path.abspath(item.path), item)
    return list(unique.values())


def without(inputs: list[Input], helpers: Sequence[str]) -> list[Input]:
    """Drop files that a flag names, such as a mask in the input folder, unless they are all."""
    paths = {os.path.abspath(path) for path in helpers}
    return [item for item in inputs if os.path.abspath(item.path) not in paths] or inputs


def _holds(folder: str, path: str) -> bool:
    return (os.path.realpath(path) + os.sep).startswith(os.path.realpath(folder) + os.sep)


def _walk(
    folder: str, prefix: str, suffixes: Collection[str], results: dict[str, str], above: set[str]
) -> Iterator[tuple[Input, str]]:
    """Yield each file with its real path, and add the results that are met to `results`."""
    real = os.path.realpath(folder)
    if any(_holds(real, parent) for parent in above):  # A link that leads back up.
        return
    try:
        with os.scandir(folder) as listing:
            names = sorted((entry.name, _is_folder(entry)) for entry in listing)
    except OSError as error:
        yield Input(folder, prefix, describe(error)), real
        return
    if (RECORDS, True) in names:
        results.update(recorded_outputs(folder))
    for name, is_folder in names:
        path = os.path.join(folder, name)
        if name.startswith(".") or name == "__MACOSX":
            continue
        if is_folder:
            yield from _walk(path, f"{prefix}{name}/", suffixes, results, above | {real})
        elif os.path.splitext(name)[1].lower() in suffixes:
            yield Input(path, prefix + name), f"{real}/{name}"


def _is_folder(entry: os.DirEntry[str]) -> bool:
    return os.path.isdir(entry) if entry.is_symlink() else entry.is_dir()
