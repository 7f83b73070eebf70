"""Finding and reading photos."""

from __future__ import annotations

import os
from pathlib import Path

import numpy as np
from natsort import natsorted, ns
from PIL import Image, ImageOps

from uie_ros.errors import InputError

SUFFIXES = {".bmp", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp"}


def find_pictures(folder: Path) -> list[Path]:
    """The pictures in `folder` and below it, in natural order of names. Hidden ones are left out."""
    found = []
    for parent, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith(".")]
        found += [Path(parent, name) for name in files if name[0] != "." and Path(name).suffix.lower() in SUFFIXES]
    return natsorted(sorted(found), alg=ns.PATH | ns.IGNORECASE)


def read_picture(path: Path) -> np.ndarray:
    """Upright uint8 BGR."""
    try:
        with Image.open(path) as image:
            return np.ascontiguousarray(np.asarray(ImageOps.exif_transpose(image).convert("RGB"))[..., ::-1])
    except OSError as error:
        raise InputError(f"{path} cannot be read as a picture: {error}") from error
