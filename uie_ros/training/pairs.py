"""Folders of `raw/` and `reference/` pictures, read into memory and split for validation."""

from __future__ import annotations

import hashlib
import logging
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor

from uie_ros.errors import InputError

SIDE = 256
SUFFIXES = {".bmp", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp"}

log = logging.getLogger(__name__)


class Pairs(NamedTuple):
    """uint8 (pairs, SIDE, SIDE, 6): the raw picture's RGB, then the reference's."""

    training: Tensor
    validation: Tensor


def read_pairs(folder: Path, validation_share: float) -> Pairs:
    """Pairs share a name, whatever their extensions. A hash of that name decides which are held out."""
    raw, reference = _pictures(folder / "raw"), _pictures(folder / "reference")
    if unmatched := sorted(str(raw.get(name) or reference[name]) for name in raw.keys() ^ reference.keys()):
        raise InputError(f"{len(unmatched)} pictures have no partner of the same name: {', '.join(unmatched[:5])}")
    names = sorted(raw, key=lambda name: hashlib.sha256(name.encode(errors="surrogateescape")).digest())
    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        pairs = [pair for pair in pool.map(lambda name: _read(raw[name], reference[name]), names) if pair is not None]
    if len(pairs) < 2:
        raise InputError(f"{folder} has {len(pairs)} readable pairs; training and validation need one each")
    held_out = min(max(round(len(pairs) * validation_share), 1), len(pairs) - 1)
    stacked = torch.from_numpy(np.stack(pairs))
    return Pairs(stacked[held_out:], stacked[:held_out])


def _pictures(folder: Path) -> dict[str, Path]:
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder: training data needs raw/ and reference/ side by side")
    found: dict[str, Path] = {}
    for file in sorted(folder.rglob("*")):
        relative = file.relative_to(folder)
        if file.suffix.lower() in SUFFIXES and not any(part.startswith(".") for part in relative.parts):
            twin = found.setdefault(relative.with_suffix("").as_posix(), file)
            if twin != file:
                raise InputError(f"{twin} and {file} have the same name, so their partner is ambiguous")
    if not found:
        raise InputError(f"{folder} has no pictures ({', '.join(sorted(SUFFIXES))})")
    return found


def _read(*files: Path) -> np.ndarray | None:
    pictures = []
    for file in files:
        try:
            picture = cv2.imdecode(np.fromfile(file, np.uint8), cv2.IMREAD_COLOR)
        except (OSError, cv2.error):
            picture = None
        if picture is None:
            log.warning("skipping a pair: %s cannot be read as a picture", file)
            return None
        pictures.append(cv2.resize(picture, (SIDE, SIDE), interpolation=cv2.INTER_AREA)[..., ::-1])
    return np.concatenate(pictures, 2)
