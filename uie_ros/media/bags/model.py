"""What every kind of bag holds: topics and messages, in one or more storage files."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator
from datetime import datetime, timezone
from pathlib import Path
from typing import Any, NamedTuple, Protocol

QOS, TYPE_HASH = "offered_qos_profiles", "topic_type_hash"  # keys of `Topic.facts`, as rosbag2 names them in an MCAP
LARGEST = 1 << 30  # bytes in one chunk or message


class Damage(Exception):
    """A part of a file that cannot be read."""


class Topic(NamedTuple):
    name: str
    type: str  # as the bag spells it
    serialisation: str  # "cdr" or "ros1"; an MCAP can hold others
    language: str = ""  # of the definition: "ros1msg", "ros2msg" or "ros2idl"
    definition: bytes = b""
    facts: tuple[tuple[str, str], ...] = ()  # QoS and type hash; in ROS 1, md5sum, callerid and latching

    @property
    def kind(self) -> str:
        """The type as ROS 2 spells it."""
        return self.type.replace("/", "/msg/") if self.type.count("/") == 1 else self.type

    def fact(self, key: str) -> str:
        return dict(self.facts).get(key, "")


class Message(NamedTuple):
    topic: Topic
    time: int  # when it was recorded, in nanoseconds
    data: bytes | memoryview
    published: int | None = None  # only MCAP has this and the next
    sequence: int = 0


class Part:
    """One storage file. Opening it finds its topics, and raises `Damage` if nothing in it can be read."""

    storage: str

    def __init__(self, path: Path) -> None:
        self.path = path
        self.counts: Counter[Topic] = Counter()  # empty topics included
        self.compression = ""  # of its chunks; in sqlite3, of its messages
        self.profile = "ros2"
        self.problems: list[str] = []

    def messages(self, topics: Collection[Topic]) -> Iterator[Message]:
        """The intact messages of `topics` in order of time. By their end, `problems` has any that were lost."""
        wanted = {topic: self.counts[topic] for topic in topics if self.counts[topic]}
        left = wanted.copy()
        for message in self._read(wanted) if wanted else ():
            left[message.topic] -= 1
            yield message
        self.problems += [
            f"{self.path.name}: {lost} of {wanted[topic]} messages on {topic.name} are damaged, and left out"
            for topic, lost in left.items()
            if lost > 0
        ]

    def extras(self) -> Iterator[Any]:
        """An MCAP's attachments and metadata records."""
        yield from ()

    def _read(self, topics: Collection[Topic]) -> Iterator[Message]:
        raise NotImplementedError

    def _cut_off(self, last: int) -> None:
        when = datetime.fromtimestamp(min(max(last // 10**9, 0), 2**33), timezone.utc)
        lost = f"anything recorded after {last / 1e9:.3f} s ({when:%Y-%m-%d %H:%M:%S} UTC) is missing"
        intact = self.counts.total()
        self.problems.append(f"{self.path.name} is cut off after {intact} intact messages" + f": {lost}" * bool(intact))


class PartWriter(Protocol):
    def declare(self, topic: Topic) -> None: ...

    def write(self, message: Message) -> None: ...

    def finish(self, metadata: str) -> None:
        """Write the index, and rosbag2's `metadata` if the format has a place for it."""

    def close(self) -> None: ...
