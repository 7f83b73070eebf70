"""From an input of any kind to its output."""

from __future__ import annotations

import errno
import os
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from uie_ros.errors import InputError
from uie_ros.media import bags
from uie_ros.media.footage import kind_of
from uie_ros.media.pictures.tree import survey
from uie_ros.offline.job import Job
from uie_ros.offline.outputs import Guard, staged
from uie_ros.offline.photos import enhance_photo, enhance_photos


class Outcome(NamedTuple):
    output: Path | None  # None if nothing could be read
    problems: list[str]


def enhance(source: Path, target: Path, job: Job) -> Outcome:
    kind = kind_of(source)
    if job.topics and kind != "bag":
        raise InputError(f"--topic chooses among a bag's cameras, and {source} is not a bag")
    if job.ten_bit and kind != "video":
        raise InputError(f"--ten-bit is for a video, and {source} is not one")
    if source.is_file() and target.is_dir() and not (kind == "bag" and (target / bags.METADATA).exists()):
        target /= source.with_suffix(".mp4").name if kind == "video" else source.name
    try:
        return {"picture": _picture, "folder": _folder, "video": _video, "bag": _bag}[kind](source, target, job)
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG) or ".partial" in str(error.filename):
            raise InputError(f"{target} cannot be written: {error.strerror}") from error
        raise


def _guard(job: Job, *inputs: Path) -> Guard:
    return Guard([Path(job.model).expanduser(), *inputs], job.overwrite)


def _picture(source: Path, target: Path, job: Job) -> Outcome:
    (guard := _guard(job, source)).check(target)
    with staged(target, guard) as scratch:
        enhance_photo(source, scratch, job)
    return Outcome(target, [])


def _video(source: Path, target: Path, job: Job) -> Outcome:
    (guard := _guard(job, source)).check(target)
    from uie_ros.offline.video import enhance_video

    with staged(target, guard) as scratch:
        return Outcome(target, enhance_video(source, scratch, job))


def _folder(source: Path, target: Path, job: Job) -> Outcome:
    files, others = survey(source)
    (guard := _guard(job, source, *files, *others)).check_folder(target)
    if not files:
        raise InputError(f"{source} has no pictures" + (f", only {_by_suffix(others)}" if others else ""))
    real = Path(os.path.realpath(target))
    if real.is_relative_to(source.resolve()) and any(Path(os.path.realpath(f)).is_relative_to(real) for f in files):
        raise InputError(f"{target} is inside the input and has pictures, which count as input: choose a new folder")
    for file in files if target.exists() else ():
        guard.check(target / file.relative_to(source))
    if others:
        job.note(f"not pictures, and so left out: {_by_suffix(others)}")
    with staged(target, guard) as scratch:
        problems = enhance_photos(source, files, scratch, job)
    return Outcome(target if len(problems) < len(files) else None, problems)


def _by_suffix(files: list[Path]) -> str:
    counts = Counter(file.suffix.lower() or "without a suffix" for file in files)
    return ", ".join(f"{count} {suffix}" for suffix, count in counts.most_common())


def _bag(source: Path, target: Path, job: Job) -> Outcome:
    """The output is a file or a folder, as the bag's format and the target's name decide."""
    guard = _guard(job, source, *(source.iterdir() if source.is_dir() else ()))
    (guard.check_folder if target.is_dir() else guard.check)(target)
    if Path(os.path.realpath(target)).is_relative_to(source.resolve()):
        raise InputError(f"{target} is inside the input, which is never modified")
    superseded = _listed_files(target)
    for file in superseded:
        guard.check(file)
    from uie_ros.offline.bag import enhance_bag

    with staged(target, guard, superseded) as scratch:
        problems = enhance_bag(
            source, scratch, job.new_enhancer, topics=job.topics, side_by_side=job.side_by_side, progress=job.progress
        )
    return Outcome(target, problems)


def _listed_files(folder: Path) -> list[Path]:
    """The files of the bag that `folder` holds, if any, and none that merely lie beside them."""
    from uie_ros.media.bags.metadata import read_metadata
    from uie_ros.media.bags.model import Damage

    if not (folder / bags.METADATA).is_file():
        return []
    try:
        listed = read_metadata(folder).files
    except Damage as error:
        raise InputError(f"{folder / bags.METADATA} {error}, so it is unclear what would be replaced") from error
    return [folder / bags.METADATA, *(file for file in bags.storage_files(folder) if file.name in listed)]
