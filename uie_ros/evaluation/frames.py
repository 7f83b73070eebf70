"""The frames to be scored, with their references where there are any."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from uie_ros.errors import InputError
from uie_ros.media.footage import kind_of, shots
from uie_ros.media.pairs import find_pairs, is_paired
from uie_ros.media.pictures import read_picture
from uie_ros.media.shot import Complain, Shot


def with_references(source: Path, topics: Sequence[str], complain: Complain) -> Iterator[tuple[Shot, Path | None]]:
    if topics and kind_of(source) != "bag":
        raise InputError(f"--topic chooses among a bag's cameras, and {source} is not a bag")
    if is_paired(source):
        for raw, reference in find_pairs(source, lambda file: complain(f"{file} has no partner of the same name")):
            yield Shot("", raw.relative_to(source / "raw").as_posix(), None, partial(read_picture, raw)), reference
    else:
        yield from ((shot, None) for shot in shots(source, topics, complain))


def decode(shot: Shot, partner: Path | None, size: tuple[int, int] | None) -> tuple[np.ndarray, np.ndarray | None]:
    """The frame and its reference, at `size` if there is one."""

    def sized(bgr: np.ndarray) -> np.ndarray:
        return cv2.resize(bgr, size, interpolation=cv2.INTER_AREA) if size else np.ascontiguousarray(bgr)

    raw = sized(shot.pixels())
    if partner is None:
        return raw, None
    reference = sized(read_picture(partner))
    if reference.shape != raw.shape:
        theirs, ours = (f"{picture.shape[1]}x{picture.shape[0]}" for picture in (reference, raw))
        raise InputError(f"{partner} is {theirs}, but its raw picture is {ours}; --resize brings both to one size")
    return raw, reference
