"""Keep the results of different sources in agreement on what they share, such as a vocabulary."""

from collections.abc import Callable, Collection, Iterator

from meanshift_cli.errors import MeanshiftError
from meanshift_cli.runs import version1
from meanshift_cli.runs.existing import ADVICE, Existing, disagree, find_existing, has_files
from meanshift_cli.runs.records import Basis, Record, all_records


def outdated_by(
    basis: Basis, folder: str, keys: Collection[str], own: Record
) -> Iterator[Existing]:
    """Yield the files of other results that were made from what a collection is replacing."""
    for record in all_records(folder, keys):
        if record.log != own.log:
            names = _may_disagree(record, basis) | version1.files_on_topic(record, basis)
            found = find_existing(folder, record, names)
            yield from (file for file in found if file.disagrees_with(basis))


def make_room_for(
    basis: Basis, folder: str, keys: Collection[str], is_read: Callable[[str], bool], force: bool
) -> None:
    """Before a given vocabulary or fit is applied, clear the folder of what another one made.

    Parameters
    ----------
    basis : dict
    folder : str
    keys : collection of str
        Of the records that may be concerned.
    is_read : callable
        Tells whether the run reads a file. The results of its own inputs are about to be redone,
        but only `force` removes those of other sources.
    force : bool
    """
    outgoing = []
    for record in all_records(folder, keys):
        names = _may_disagree(record, basis)
        if not names and _has_basis(record, basis) and has_files(folder, record):
            return  # All files in a folder agree, so one result speaks for the rest.
        for file in find_existing(folder, record, names):
            if is_read(file.name) or not file.disagrees_with(basis):
                continue
            if not force and not is_read(str(record.source)):
                raise MeanshiftError(f"{file.name} is of another vocabulary or fit: {ADVICE}")
            if not force:
                file.check_dispensable()
            outgoing.append(file)
    for file in outgoing:
        file.remove()
        file.disown()


def _may_disagree(record: Record, basis: Basis) -> set[str]:
    """Name the files of a record that are worth reading, to see whether they disagree."""
    return {
        name
        for name, versions in record.versions.items()
        if any(disagree(own, basis) for own in versions.values())
    }


def _has_basis(record: Record, basis: Basis) -> bool:
    bases = (own for versions in record.versions.values() for own in versions.values())
    return any(basis.items() <= own.items() for own in bases)
