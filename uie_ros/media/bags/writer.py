"""Writing a bag that Humble and Jazzy both read, or a ROS 1 bag."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml
import zstandard

from uie_ros.errors import InputError
from uie_ros.files import atomically
from uie_ros.media.bags import METADATA
from uie_ros.media.bags.mcap import McapWriter
from uie_ros.media.bags.metadata import ROOT, Listing, Tally, describe
from uie_ros.media.bags.model import Message, PartWriter, Topic
from uie_ros.media.bags.reader import PACKED, Bag
from uie_ros.media.bags.ros1 import Ros1Writer
from uie_ros.media.bags.sqlite import SqliteWriter

SUFFIXES = {"ros1": ".bag", "mcap": ".mcap", "sqlite3": ".db3"}


@dataclass(frozen=True)
class Format:
    storage: str
    profile: str = "ros2"
    compression: str = ""  # of chunks; in sqlite3, of messages
    packed: bool = False  # each file is compressed as a whole
    folder: bool = True
    listing: Listing = field(default_factory=Listing)
    stems: Sequence[str] = ()  # of a folder's files; by default, its own name and a number

    @classmethod
    def like(cls, bag: Bag, target: Path) -> Format:
        """The format of `bag`. A `target` with the storage's suffix is one file; so is the copy of a ROS 1 file."""
        first, name = bag.parts[0], target.name.lower()
        suffix, profile = SUFFIXES[first.storage], "ros2" if bag.listing.files else first.profile
        single = name.endswith((suffix, suffix + PACKED)) or not (profile == "ros2" or bag.path.is_dir())
        # rosbag2 folders are often called something.bag
        if target.suffix.lower() in set(SUFFIXES.values()) - {suffix} and (single or not name.endswith(".bag")):
            raise InputError(f"the output has the format of the input, so {target.name} should end in {suffix}")
        compression = next((part.compression for part in bag.parts if part.compression), "")
        if single and first.storage == "sqlite3":
            compression = ""  # only metadata.yaml could announce it
        packed = name.endswith(PACKED) if single else bag.packed
        stems = [Path(part.path.name.removesuffix(".active")).stem for part in bag.parts]
        if profile == "ros2" or len(set(stems)) < len(stems):
            stems = []
        return cls(first.storage, profile, compression, packed, not single, bag.listing, stems)


class BagWriter:
    def __init__(self, path: Path, name: str, form: Format) -> None:
        self._path, self._name, self._form = path, name, form
        self._files: list[Tally] = []
        self._start()

    def declare(self, topics: Iterable[Topic]) -> None:
        """Add `topics` to the present file, whether or not messages follow."""
        counts = self._files[-1].counts
        for topic in topics:
            if topic not in counts:
                counts[topic] = 0
                self._part.declare(topic)

    def write(self, message: Message) -> None:
        file = self._files[-1]
        self.declare([message.topic])
        self._part.write(message)
        file.counts[message.topic] += 1
        file.start, file.end = min(file.start, message.time), max(file.end, message.time)

    def add(self, extras: Iterable[Any]) -> None:
        """An MCAP's attachments and metadata records."""
        if isinstance(self._part, McapWriter):
            for extra in extras:
                self._part.add(extra)

    def split(self) -> None:
        """Go on in a new file, if the bag is a folder."""
        if self._form.folder:
            self._finish_file()
            self._start()

    def finish(self) -> None:
        self._finish_file()
        if self._form.folder and self._form.profile == "ros2":
            (self._path / METADATA).write_text(_dump({ROOT: self._describe(self._files)}))

    def abandon(self) -> None:
        with suppress(OSError):
            self._part.close()

    def _start(self) -> None:
        form, number = self._form, len(self._files)
        stem = form.stems[number] if form.stems else f"{self._name}_{number}"
        name = stem + SUFFIXES[form.storage] if form.folder else self._name
        self._plain = self._path / name if form.folder else self._path
        self._files.append(Tally(name + PACKED * (form.packed and form.folder)))
        self._part: PartWriter
        if form.storage == "mcap":
            self._part = McapWriter(self._plain, form.compression, form.profile)
        else:
            self._part = (Ros1Writer if form.storage == "ros1" else SqliteWriter)(self._plain, form.compression)

    def _finish_file(self) -> None:
        self._part.finish(_dump(self._describe(self._files[-1:])) if self._form.profile == "ros2" else "")
        self._part.close()
        if self._form.packed:
            with self._plain.open("rb") as source:
                self._plain.unlink()
                with (self._path / self._files[-1].name if self._form.folder else self._path).open("xb") as target:
                    zstandard.ZstdCompressor(1).copy_stream(source, target)

    def _describe(self, files: list[Tally]) -> dict[str, Any]:
        form = self._form
        mode = "FILE" if form.packed else "MESSAGE" if form.compression and form.storage == "sqlite3" else ""
        return describe(form.storage, files, mode, form.listing)


def _dump(mapping: dict[str, Any]) -> str:
    return yaml.safe_dump(mapping, sort_keys=False, width=2**30)


@contextmanager
def write_bag(target: Path, form: Format) -> Iterator[BagWriter]:
    """The bag appears at `target` whole or not at all."""
    if target.exists():
        raise InputError(f"{target} exists already")
    with atomically(target) as scratch, ExitStack() as stack:
        if form.folder:
            scratch.mkdir()
        writer = BagWriter(scratch, target.name.lstrip("."), form)
        stack.callback(writer.abandon)
        yield writer
        writer.finish()
