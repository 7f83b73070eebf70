"""ROS 1 bags, rosbag2 folders and MCAP files, whole or damaged. Nothing here needs ROS."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from uie_ros.media.shot import Shot

SUFFIXES = (".bag", ".bag.active", ".mcap", ".db3", ".mcap.zstd", ".db3.zstd")


def is_bag(path: Path) -> bool:
    return any(file.name.lower().endswith(SUFFIXES) for file in (path.iterdir() if path.is_dir() else [path]))


def bag_shots(path: Path, topics: Sequence[str] = ()) -> Iterator[Shot]:
    """The frames of `topics`, or of every camera."""
    from rosbags.highlevel import AnyReader
    from rosbags.typesys import Stores, get_typestore

    from uie_ros.media.messages import IMAGE, decode_image, nanoseconds

    with AnyReader([path], default_typestore=get_typestore(Stores.ROS2_HUMBLE)) as reader:
        wanted = [c for c in reader.connections if c.msgtype == IMAGE and c.topic in (topics or [c.topic])]
        for number, (connection, _, data) in enumerate(reader.messages(wanted)):
            image = reader.deserialize(data, IMAGE)
            seconds = nanoseconds(image.header) / 1e9  # type: ignore[attr-defined]
            yield Shot(connection.topic, str(number), seconds, partial(decode_image, image))
