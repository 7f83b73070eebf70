"""What a path holds, and its pictures, whatever the kind."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Literal

from uie_ros.errors import InputError
from uie_ros.media import bags
from uie_ros.media.pictures import SUFFIXES, find_pictures, read_picture
from uie_ros.media.shot import Shot

Kind = Literal["picture", "folder", "video", "bag"]


def kind_of(path: Path) -> Kind:
    if not path.exists():
        raise InputError(f"{path} does not exist")
    if bags.is_bag(path):
        return "bag"
    if path.is_dir():
        return "folder"
    return "picture" if path.suffix.lower() in SUFFIXES else "video"


def shots(path: Path, topics: Sequence[str] = ()) -> Iterator[Shot]:
    """Every picture in `path`, in order. `topics` choose a bag's cameras."""
    kind = kind_of(path)
    if kind == "bag":
        yield from bags.bag_shots(path, topics)
    elif kind == "video":
        from uie_ros.media.video import read_video

        for number, (seconds, frame) in enumerate(read_video(path)):
            yield Shot("", str(number), seconds, frame.copy)
    elif kind == "folder":
        for file in find_pictures(path):
            yield Shot("", file.relative_to(path).as_posix(), None, partial(read_picture, file))
    else:
        yield Shot("", path.name, None, partial(read_picture, path))
