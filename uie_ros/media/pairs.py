"""Folders of `raw/` and `reference/` pictures."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from uie_ros.errors import InputError
from uie_ros.media.pictures import find_pictures


def is_paired(folder: Path) -> bool:
    return (folder / "raw").is_dir() and (folder / "reference").is_dir()


def find_pairs(folder: Path, leave_out: Callable[[Path], None] | None = None) -> list[tuple[Path, Path]]:
    """Each raw picture with its reference. Partners share a name, whatever their extensions.

    A picture without a partner is an error, unless there is a `leave_out` to be told of it.
    """
    raw, reference = _by_name(folder / "raw"), _by_name(folder / "reference")
    unmatched = sorted(raw.get(name) or reference[name] for name in raw.keys() ^ reference.keys())
    for file in unmatched:
        if leave_out is None:
            examples = ", ".join(map(str, unmatched[:5]))
            raise InputError(f"{len(unmatched)} pictures have no partner of the same name: {examples}")
        leave_out(file)
    return [(file, reference[name]) for name, file in raw.items() if name in reference]


def _by_name(folder: Path) -> dict[str, Path]:
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder: paired data needs raw/ and reference/ side by side")
    found: dict[str, Path] = {}
    for file in find_pictures(folder):
        twin = found.setdefault(file.relative_to(folder).with_suffix("").as_posix(), file)
        if twin != file:
            raise InputError(f"{twin} and {file} have the same name, so their partner is ambiguous")
    if not found:
        raise InputError(f"{folder} has no pictures")
    return found
