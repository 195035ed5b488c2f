"""What a job says about its results. The rest of a run is the same for all jobs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from meanshift_cli.runs.digests import Stamp
from meanshift_cli.runs.records import Basis


def _no_sidecars(_: str) -> Sequence[str]:
    return ()


@dataclass(frozen=True)
class Recipe:
    """The sources, settings and outputs of a job.

    Attributes
    ----------
    key : str
        Names its records. Commands that write the same files have the same key.
    settings : dict
        All that shapes its files. A result is up to date only while these stay the same.
    endings : sequence of str
        What follows the stem in the names of its main files. A collection's files have no stem.
    essentials : dict, optional
        The settings that two of its files must share in order to agree. Default: all of them.
        One that only chooses among kinds of file is not essential.
    also_reads : sequence of str
        Files that every input depends on, such as a mask. They are never replaced or removed.
    sidecars : callable
        Lists the files that are read together with an input.
    page : int, optional
        The one page of each input that is done.
    reads_one_page : bool
        Whether it reads only that page, or only the first.
    related_keys : sequence of str
        The keys of results that share a vocabulary, a fit or an index with these. When a
        collection replaces that, their files of the old one are removed.
    given : dict, optional
        The basis of a vocabulary or fit that the user gave. Related results must have it too.
    """

    key: str
    settings: dict[str, Any]
    endings: Sequence[str]
    essentials: dict[str, Any] | None = None
    also_reads: Sequence[str] = ()
    sidecars: Callable[[str], Sequence[str]] = _no_sidecars
    page: int | None = None
    reads_one_page: bool = False
    related_keys: Sequence[str] = ()
    given: Basis | None = None

    def stamps(self, path: str) -> list[Stamp]:
        """Look at a source and its sidecars."""
        return [Stamp.of(name) for name in (path, *self.sidecars(path))]
