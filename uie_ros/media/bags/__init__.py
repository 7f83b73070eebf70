"""ROS 1 bags, rosbag2 folders and MCAP files, whole or damaged. Nothing here needs ROS."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path

from uie_ros.media.shot import Complain, Shot, warn

METADATA = "metadata.yaml"
_SUFFIXES = (".bag", ".bag.active", ".mcap", ".db3", ".mcap.zstd", ".db3.zstd")
_STARTS = (b"#ROSBAG", b"\x89MCAP", b"SQLite format 3", b"rosbag2_bagfile_information")


def storage_files(folder: Path) -> list[Path]:
    files = (file for file in folder.iterdir() if file.name.lower().endswith(_SUFFIXES))
    return [file for file in files if file.is_file() and not file.name.startswith(".")]


def is_bag(path: Path) -> bool:
    """Without its metadata.yaml, a folder is a bag if it has storage files, and no more photos than those."""
    if path.is_file():
        with path.open("rb") as file:
            return path.name.lower().endswith(_SUFFIXES) or file.read(32).startswith(_STARTS)
    if not path.is_dir():
        return False
    if is_bag(path / METADATA):
        return True
    if not (files := storage_files(path)):
        return False
    from uie_ros.media.pictures import find_pictures

    return len(files) >= len(find_pictures(path))


def bag_shots(path: Path, topics: Sequence[str] = (), complain: Complain = warn) -> Iterator[Shot]:
    """The frames of `topics`, or of every camera, in order of time. What a damaged bag lacks is told at the end."""
    from uie_ros.media.bags.shots import shots

    return shots(path, topics, complain)
