"""The files of a folder tree."""

from __future__ import annotations

import os
from pathlib import Path

from natsort import natsorted, ns

from uie_ros.media.pictures.formats import is_picture


def find_pictures(folder: Path) -> list[Path]:
    """The pictures in `folder` and below it, in natural order of names. Hidden ones are left out."""
    return survey(folder)[0]


def survey(folder: Path) -> tuple[list[Path], list[Path]]:
    """The pictures, and the other files.

    A link to a folder is followed once, unless it leads into the tree or above it. A folder that cannot be listed
    counts as a picture, so that reading it names the fault.
    """
    root, seen = folder.resolve(), set()
    pictures: list[Path] = []
    others: list[Path] = []

    def enters(path: Path) -> bool:
        real = path.resolve()
        inside = real.is_relative_to(root) and not any(part[0] == "." for part in real.relative_to(root).parts)
        if real in seen or (path.is_symlink() and (inside or root.is_relative_to(real))):
            return False
        seen.add(real)
        return True

    walk = os.walk(folder, onerror=lambda error: pictures.append(Path(error.filename)), followlinks=True)
    for parent, folders, files in walk:
        folders[:] = [name for name in sorted(folders) if name[0] != "." and enters(Path(parent, name))]
        for file in (Path(parent, name) for name in files if name[0] != "."):
            (pictures if is_picture(file) else others).append(file)
    return natsorted(sorted(pictures), alg=ns.PATH | ns.IGNORECASE), sorted(others)
