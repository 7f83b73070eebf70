"""Enhancing a photo, or a tree of them."""

from __future__ import annotations

import errno
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from uie_ros.errors import InputError
from uie_ros.media.comparison import side_by_side
from uie_ros.media.pictures.formats import SUFFIXES, encode, load, would_lose
from uie_ros.media.pictures.picture import Picture
from uie_ros.offline.job import Job

if TYPE_CHECKING:
    from uie_ros.enhancer import Enhancer

MOST_WORKERS = 8  # each holds a few copies of a picture
_BAD_NAME = (errno.EEXIST, errno.EILSEQ, errno.EINVAL, errno.ENAMETOOLONG)  # as on a memory card's file system


def enhance_photo(source: Path, target: Path, job: Job) -> None:
    picture = load(source)
    name = _format(picture, source, target)
    target.write_bytes(_enhanced(picture, source, name, job.new_enhancer(), job))


def enhance_photos(folder: Path, files: Sequence[Path], target: Path, job: Job) -> list[str]:
    """Each under its own name in `target`. Returns a line for each that is bad; a failing disk ends the run."""
    enhancer = job.new_enhancer()
    import torch

    def one(file: Path) -> str | None:
        path = target / file.relative_to(folder)
        try:
            picture = load(file)
            data = _enhanced(picture, file, _format(picture, file, path), enhancer, job)
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("xb") as written:
                written.write(data)
        except InputError as error:
            return str(error)
        except OSError as error:
            if error.errno not in _BAD_NAME:
                raise
            return f"{file} cannot have that name in the output: {error.strerror}"
        return None

    problems = []
    pool = ThreadPoolExecutor(min(torch.get_num_threads(), MOST_WORKERS))
    try:
        job.progress(0, len(files))
        for done, problem in enumerate(pool.map(one, files), 1):
            problems += [problem] if problem else []
            job.progress(done, len(files))
    finally:
        pool.shutdown(cancel_futures=True)
    return problems


def _format(picture: Picture, source: Path, target: Path) -> str:
    """That of the target's name. A misnamed file that keeps its suffix keeps its own format, if it would lose by it."""
    suffix = target.suffix.lower()
    if suffix in SUFFIXES and not would_lose(picture, SUFFIXES[suffix]):
        return SUFFIXES[suffix]
    if suffix == source.suffix.lower():
        return picture.format
    if suffix not in SUFFIXES:
        raise InputError(f"a picture's name must end in {', '.join(SUFFIXES)}, and {target.name} does not")
    lost = " and ".join(would_lose(picture, SUFFIXES[suffix]))
    raise InputError(f"{source} has {lost}, which {SUFFIXES[suffix]} cannot hold: name the output .png or .tif")


def _enhanced(picture: Picture, source: Path, name: str, enhancer: Enhancer, job: Job) -> bytes:
    result = picture.recoloured(enhancer.enhance_deep(picture.bgr()))
    if job.side_by_side:
        result = result.turned_upright()
        result = replace(result, pixels=side_by_side(picture.turned_upright().pixels, result.pixels))
    try:
        return encode(result, name)
    except InputError as error:
        raise InputError(f"{source}: {error}") from error
