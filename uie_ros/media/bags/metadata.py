"""rosbag2's metadata.yaml."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from uie_ros.media.bags import METADATA
from uie_ros.media.bags.model import QOS, TYPE_HASH, Damage, Topic
from uie_ros.media.bags.qos import numbered
from uie_ros.media.bags.sqlite import METADATA_VERSION

ROOT = "rosbag2_bagfile_information"


@dataclass
class Listing:
    """What the recorder says that it wrote."""

    files: list[str] = field(default_factory=list)
    counts: Counter[Topic] = field(default_factory=Counter)
    notes: dict[str, Any] = field(default_factory=dict)  # carried over unread


@dataclass
class Tally:
    """What one storage file has been given."""

    name: str
    counts: Counter[Topic] = field(default_factory=Counter)
    start: int = 2**64
    end: int = 0


def read_metadata(folder: Path) -> Listing:
    try:
        stated = yaml.safe_load((folder / METADATA).read_bytes())[ROOT]
        listing = Listing([Path(name).name for name in stated["relative_file_paths"]])
        for entry in stated["topics_with_message_count"]:
            about = entry["topic_metadata"]
            offers = about.get(QOS) or ""
            facts = {
                QOS: offers if isinstance(offers, str) else yaml.safe_dump(offers, sort_keys=False),
                TYPE_HASH: str(about.get("type_description_hash") or ""),
            }
            names = (str(about[key]) for key in ("name", "type", "serialization_format"))
            topic = Topic(*names)._replace(facts=tuple(facts.items()))  # type: ignore[arg-type]
            listing.counts[numbered(topic)] += int(entry["message_count"])
        listing.notes = {key: stated[key] for key in ("custom_data", "ros_distro") if stated.get(key)}
    except FileNotFoundError as error:
        raise Damage("is missing") from error
    except (yaml.YAMLError, LookupError, TypeError, ValueError, AttributeError) as error:
        raise Damage("is damaged") from error
    return listing


def describe(storage: str, files: list[Tally], mode: str, source: Listing) -> dict[str, Any]:
    """The mapping under `ROOT`. `mode` is that of compression: "FILE", "MESSAGE" or empty.

    rosbag2 plays by this list rather than by the storage files, so what the `source`'s says of a topic stands.
    """
    names = Counter(topic.name for topic in source.counts)
    stated = {topic.name: topic for topic in source.counts if names[topic.name] == 1}
    topics: dict[tuple[str, ...], dict[str, Any]] = {}
    for file in files:
        for topic, count in file.counts.items():
            about = {"name": topic.name, "type": topic.type, "serialization_format": topic.serialisation}
            for key, fact in ((QOS, QOS), ("type_description_hash", TYPE_HASH)):
                about[key] = stated.get(topic.name, topic).fact(fact) or topic.fact(fact)
            entry = topics.setdefault(tuple(about.values()), {"topic_metadata": about, "message_count": 0})
            entry["message_count"] += count
    return {
        "version": METADATA_VERSION,
        "storage_identifier": storage,
        **_extent(files),
        "topics_with_message_count": list(topics.values()),
        "compression_format": "zstd" if mode else "",
        "compression_mode": mode,
        "relative_file_paths": [file.name for file in files],
        "files": [{"path": file.name, **_extent([file])} for file in files],
        "custom_data": {},
        "ros_distro": "",
    } | source.notes


def _extent(files: list[Tally]) -> dict[str, Any]:
    end = max(file.end for file in files)
    start = min(end, *(file.start for file in files))
    return {
        "duration": {"nanoseconds": end - start},
        "starting_time": {"nanoseconds_since_epoch": start},
        "message_count": sum(file.counts.total() for file in files),
    }
