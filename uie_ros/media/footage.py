"""What a path holds, and its pictures, whatever the kind."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Literal

from uie_ros.errors import InputError
from uie_ros.media import bags
from uie_ros.media.pictures import find_pictures, is_picture, read_picture
from uie_ros.media.shot import Complain, Shot, warn

Kind = Literal["picture", "folder", "video", "bag"]
# HEIC, AVIF, JPEG XL and raw files. FFmpeg would open many as a video, of one tile or of the preview.
_OTHER_PHOTOS = re.compile(rb"....ftyp(hei.|mif1|avif|crx )|....JXL |\xff\x0a|II[*UR]|MM\0\*|FUJIFILM", re.DOTALL)


def kind_of(path: Path) -> Kind:
    """By content where that is known, and otherwise by name. Any other file is left for the video reader to judge."""
    if not path.is_file() and not path.is_dir():
        raise InputError(f"{path} is neither a plain file nor a folder" if path.exists() else f"{path} does not exist")
    if bags.is_bag(path):
        return "bag"
    if path.is_dir():
        return "folder"
    if is_picture(path):
        return "picture"
    with path.open("rb") as file:
        if _OTHER_PHOTOS.match(file.read(12)):
            raise InputError(f"{path} is a kind of photo that cannot be read: convert it to JPEG, PNG, TIFF or WebP")
    return "video"


def shots(path: Path, topics: Sequence[str] = (), complain: Complain = warn) -> Iterator[Shot]:
    """Every picture in `path`, in order. `topics` choose a bag's cameras.

    A damaged video or bag gives its intact frames, and then a complaint. With none intact, it is an error.
    """
    kind = kind_of(path)
    if kind == "bag":
        yield from bags.bag_shots(path, topics, complain)
    elif kind == "video":
        from uie_ros.media.video import read_video

        number = None
        try:
            for number, (seconds, frame) in enumerate(read_video(path, strict=True)):
                yield Shot("", str(number), seconds, frame.copy)
        except InputError as error:
            if number is None:
                raise
            complain(str(error))
    elif kind == "folder":
        for file in find_pictures(path):
            yield Shot("", file.relative_to(path).as_posix(), None, partial(read_picture, file))
    else:
        yield Shot("", path.name, None, partial(read_picture, path))
