"""Opening any bag, without ever writing to it or beside it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import zstandard
from natsort import natsorted

from uie_ros.errors import InputError
from uie_ros.media.bags import METADATA, mcap, ros1, sqlite, storage_files
from uie_ros.media.bags.metadata import Listing, read_metadata
from uie_ros.media.bags.model import Damage, Message, Part, Topic
from uie_ros.media.bags.pages import PagesPart
from uie_ros.media.bags.spans import SPAN, UNREADABLE, written_size

PACKED = ".zstd"


class Bag:
    """Its storage files, in order. Memory holds the places of their chunks, and nothing for each message."""

    def __init__(self, path: Path, scratch: Path | None, stack: ExitStack) -> None:
        self.path = path = path.parent if path.name == METADATA else path
        self._scratch, self._stack = scratch, stack
        self._problems: list[str] = []
        self.listing, unlisted = Listing(), ""
        try:
            self.listing = read_metadata(path) if path.is_dir() else Listing()
        except Damage as error:
            unlisted = f"{METADATA} {error}: the bag was read without it"
        files = self._files() if path.is_dir() else [path]
        self.packed = any(file.suffix == PACKED for file in files)  # each file as a whole
        self.parts = [part for file in files if (part := self._open(file))]
        if not self.parts:
            raise InputError(f"{path} cannot be read as a bag: {'; '.join(self._problems) or 'it has no storage file'}")
        if len({(part.storage, part.profile) for part in self.parts}) > 1:
            raise InputError(f"{path} holds bags of several formats: name one of them")
        if unlisted and self.parts[0].profile == "ros2":
            self._problems.append(unlisted)
        self.counts: Counter[Topic] = Counter()
        for part in self.parts:
            self.counts.update(part.counts)
        self._compare_with_listing()

    @property
    def problems(self) -> list[str]:
        """What is missing, as far as the bag has been read."""
        return list(dict.fromkeys([line for part in self.parts for line in part.problems] + self._problems))

    def messages(self, topics: Collection[Topic], parts: Collection[Part] = ()) -> Iterator[Message]:
        """Those on `topics` in `parts`, or in the whole bag; each part's in order of time."""
        for part in parts or self.parts:
            for message in part.messages(topics):
                if message.topic.serialisation != "cdr" or not sqlite.is_packed(message.data):
                    yield message
                    continue
                try:
                    yield sqlite.unpacked(message)
                except Damage:
                    line = (
                        f"{part.path.name}: messages on {message.topic.name} cannot be decompressed, and are left out"
                    )
                    self._problems += {line} - set(self._problems)

    def _files(self) -> list[Path]:
        present = {file.name: file for file in storage_files(self.path)}
        listed = {name: present.get(name) or present.get(name.removesuffix(PACKED)) for name in self.listing.files}
        if any(listed.values()):
            self._problems += [f"{name} is missing" for name, file in listed.items() if not file]
            return [file for file in listed.values() if file]
        # The recorder deletes a file once it has compressed it, so of two the compressed one is unfinished.
        return [present[name] for name in natsorted(present) if not name.endswith(PACKED) or name[:-5] not in present]

    def _open(self, file: Path) -> Part | None:
        try:
            return _open_part(self._unpack(file) if file.suffix == PACKED else file)
        except UNREADABLE as error:
            reason = str(error) if isinstance(error, Damage) else ""
            self._problems.append(f"{file.name} cannot be read: {reason or 'it is cut off or damaged at its start'}")
            return None

    def _unpack(self, file: Path) -> Path:
        plain = Path(self._stack.enter_context(TemporaryDirectory(prefix=".uie_", dir=self._scratch)), file.stem)
        with file.open("rb") as source, plain.open("wb") as target:
            size, unpacking = written_size(source), zstandard.ZstdDecompressor().stream_writer(target)
            with suppress(zstandard.ZstdError):  # what comes out is then a cut file
                for offset in range(source.seek(0), size, SPAN):
                    unpacking.write(source.read(min(SPAN, size - offset)))
        return plain

    def _compare_with_listing(self) -> None:
        found, listed = by_name(self.counts), by_name(self.listing.counts)
        if +found == +listed:  # then a database's side file was merely left over
            for part in self.parts:
                if isinstance(part, PagesPart):
                    part.problems.clear()
        self.counts.update({topic: 0 for topic in self.listing.counts if topic.name not in found})
        self._problems += [
            f"{name}: {count - found[name]} of the {count} messages that {METADATA} lists are missing"
            for name, count in listed.items()
            if count > found[name]
        ]


def by_name(counts: Counter[Topic]) -> Counter[str]:
    """A topic's name can stand for several connections."""
    named: Counter[str] = Counter()
    for topic, count in counts.items():
        named[topic.name] += count
    return named


def _open_part(file: Path) -> Part:
    with file.open("rb") as stream:
        start = stream.read(16)
    if start.startswith(ros1.MAGIC):
        return ros1.Ros1Part(file)
    if start.startswith(mcap.MAGIC):
        return mcap.McapPart(file)
    if start != sqlite.MAGIC:
        raise Damage("it is not a ROS 1 bag, an MCAP file or a sqlite3 database" if start else "it is empty")
    with suppress(Damage):
        return sqlite.SqlitePart(file)
    return PagesPart(file)


@contextmanager
def open_bag(path: Path, scratch: Path | None = None) -> Iterator[Bag]:
    """Files that are compressed as a whole are unpacked under `scratch`, or else the system's temporary folder."""
    if not path.exists():
        raise InputError(f"{path} does not exist")
    with ExitStack() as stack:
        yield Bag(path, scratch, stack)
