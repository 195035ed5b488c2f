"""Turn the files and folders that a user typed into a list of inputs."""

import os
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from meanshift_cli.errors import describe
from meanshift_cli.runs.records import RECORDS, recorded_outputs

# Folders of thumbnails, deleted files and snapshots, in lower case. Hidden ones need no entry.
SYSTEM_FOLDERS = frozenset(
    (
        *("@eadir", "@synoresource", "@tmp", "@sharebin", "#recycle", "#snapshot"),  # Synology
        *("@__thumb", "@recycle", "@recently-snapshot", "@transcode"),  # QNAP
        *("~snapshot", "lost+found"),  # NetApp, Linux
        *("$recycle.bin", "recycler", "system volume information"),  # Windows
        *("__macosx", "network trash folder"),  # macOS
    )
)
PREVIEW_STORES = (".lrdata",)  # Lightroom keeps its previews in folders that end so.


class Input(NamedTuple):
    """A file as typed, and its name below the input folder. `error` says why it cannot be used."""

    path: str
    name: str
    error: str | None = None


def find_inputs(
    arguments: Sequence[str], output: str, suffixes: Collection[str], noun: str = "image"
) -> list[Input]:
    """List each file once, in sorted order within a folder, passing over earlier results.

    Parameters
    ----------
    arguments : sequence of str
        Files and folders. A file is taken whatever its suffix.
    output : str
        The output folder.
    suffixes : collection of str
        Of the files to take from folders, in lower case.
    noun : str
        What a folder lacks if it has no such file.
    """
    reads_output = any(_holds(output, argument) for argument in arguments)
    source_of = recorded_outputs(output) if reads_output else {}
    typed = {os.path.realpath(argument) for argument in arguments}

    found: list[Input] = []
    for argument in arguments:
        if os.path.isdir(argument):
            if len(arguments) > 1 and _is_system_folder(os.path.basename(argument).lower()):
                continue  # The shell's wildcard has matched it.
            inside = _list_folder(argument, output, suffixes, set(source_of))
            found += inside or [Input(argument, "", f"no {noun} in this folder")]
        elif source_of.get(os.path.realpath(argument)) in typed:
            continue  # The shell's wildcard has matched both a source and its result.
        else:
            error = None if os.path.exists(argument) else "no such file or folder"
            found.append(Input(argument, os.path.basename(argument), error))
    return found if len(arguments) == 1 else _without_repeats(found)


def absolute(path: str) -> str:
    """Return a path that holds in any working folder. `abspath` alone misreads `link/..`."""
    folder, name = os.path.split(path)
    if ".." in folder:
        return os.path.join(os.path.realpath(folder), name)
    return os.path.abspath(path)


def without(inputs: list[Input], paths: Sequence[str]) -> list[Input]:
    """Drop files that a flag names, such as a mask in the input folder, unless they are all."""
    unwanted = {absolute(path) for path in paths}
    return [item for item in inputs if absolute(item.path) not in unwanted] or inputs


def _without_repeats(inputs: list[Input]) -> list[Input]:
    unique: dict[str, Input] = {}
    for item in inputs:
        unique.setdefault(absolute(item.path), item)
    return list(unique.values())


def _list_folder(
    folder: str, output: str, suffixes: Collection[str], results: set[str]
) -> list[Input]:
    files = list(_walk(folder, "", suffixes, results, ancestors=frozenset()))
    sources = [item for item, real_path in files if real_path not in results]
    if sources or _holds(output, folder):
        return sources
    # A folder that holds only another run's results was given for the sake of those.
    return [item for item, real_path in files if not _holds(output, real_path)]


def _walk(
    folder: str,
    prefix: str,
    suffixes: Collection[str],
    results: set[str],
    ancestors: frozenset[str],
) -> Iterator[tuple[Input, str]]:
    """Yield each file with its real path, and add the results that are met to `results`."""
    real_folder = os.path.realpath(folder)
    if any(_holds(real_folder, ancestor) for ancestor in ancestors):  # A link that leads back up.
        return
    try:
        with os.scandir(folder) as listing:
            is_folder = {e.name: _is_folder(e) for e in listing if not _is_device_or_pipe(e)}
    except OSError as error:
        yield Input(folder, prefix, describe(error)), real_folder
        return
    if is_folder.get(RECORDS):
        results.update(recorded_outputs(folder))
    for name in sorted(is_folder):
        if name.startswith("."):
            continue
        path = os.path.join(folder, name)
        if not is_folder[name]:
            if os.path.splitext(name)[1].lower() in suffixes:
                yield Input(path, prefix + name), f"{real_folder}/{name}"
        elif not _is_system_folder(name.lower()):
            yield from _walk(path, f"{prefix}{name}/", suffixes, results, ancestors | {real_folder})


def _is_system_folder(name: str) -> bool:
    return name in SYSTEM_FOLDERS or name.endswith(PREVIEW_STORES)


def _is_folder(entry: os.DirEntry[str]) -> bool:
    """Follow a link by its path, since the entry itself would raise for a loop."""
    return os.path.isdir(entry) if entry.is_symlink() else entry.is_dir()


def _is_device_or_pipe(entry: os.DirEntry[str]) -> bool:
    return not (entry.is_symlink() or entry.is_file() or entry.is_dir())


def _holds(folder: str, path: str) -> bool:
    """Tell whether `path` is `folder`, or lies below it."""
    return (os.path.realpath(path) + os.sep).startswith(os.path.realpath(folder) + os.sep)
