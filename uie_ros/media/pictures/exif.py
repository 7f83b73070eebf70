"""TIFF's directories of tags, which are also the format of EXIF.

Values stay the bytes that the camera wrote. Pillow's writer changes their types and text, and moves the maker note,
many of which point into themselves by position in the file.
"""

from __future__ import annotations

import struct
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

BYTE, SHORT, LONG, UNDEFINED = 1, 3, 4, 7
ORIENTATION, THUMBNAIL_START, THUMBNAIL_LENGTH, MAKER_NOTE = 274, 513, 514, 37500
EXIF, GPS, INTEROPERABILITY = 34665, 34853, 40965
_SIZES = {1: 1, 2: 1, 3: 2, 4: 4, 5: 8, 6: 1, 7: 1, 8: 2, 9: 4, 10: 8, 11: 4, 12: 8, 13: 4, 16: 8, 18: 8, 129: 1}
_WHOLE = {BYTE: "B", SHORT: "H", LONG: "I", 13: "I", 16: "Q", 18: "Q"}
_CHILDREN = {0: (EXIF, GPS), EXIF: (INTEROPERABILITY,)}
_NEAR = 60_000  # a maker note that ends before this keeps its position, and still fits a JPEG's segment


class Entry(NamedTuple):
    kind: int
    value: bytes
    position: int = 0  # of the value, in the file that it came from


@dataclass
class Directory:
    order: str = "<"  # of bytes, as `struct` writes it
    entries: dict[int, Entry] = field(default_factory=dict)
    children: dict[int, Directory] = field(default_factory=dict)
    following: int = 0  # where the next page starts
    link: int = 0  # where that is written

    def numbers(self, tag: int) -> tuple[int, ...]:
        kind, value, _ = self.entries.get(tag, Entry(0, b""))
        return struct.unpack(f"{self.order}{len(value) // _SIZES[kind]}{_WHOLE[kind]}", value) if kind in _WHOLE else ()

    def number(self, tag: int, default: int = 0) -> int:
        return (self.numbers(tag) or (default,))[0]

    def put(self, tag: int, kind: int, *numbers: int) -> None:
        self.entries[tag] = Entry(kind, struct.pack(f"{self.order}{len(numbers)}{_WHOLE[kind]}", *numbers))

    def take(self, tag: int) -> bytes:
        return self.entries.pop(tag, Entry(0, b"")).value

    def drop(self, tags: Iterable[int]) -> None:
        for tag in tags:
            self.take(tag)


def parse(data: bytes, start: int | None = None, parent: int = 0) -> Directory:
    """The directory at `start`, or the first. Damaged entries are skipped; without a directory, `struct.error`."""
    order = "<" if data[:2] == b"II" else ">"
    big = struct.unpack_from(order + "H", data, 2) == (43,)
    word, counter, pointer = (8, order + "Q", order + "Q") if big else (4, order + "H", order + "I")
    if start is None:
        (start,) = struct.unpack_from(pointer, data, word)
    (count,) = struct.unpack_from(counter, data, min(start, len(data)))
    first, step, budget = start + struct.calcsize(counter), 4 + 2 * word, 2 * len(data)
    directory = Directory(order, link=first + count * step)
    with suppress(struct.error):
        for place in range(first, directory.link, step):
            tag, kind, length, position = struct.unpack_from(f"{order}HH2{pointer[1]}", data, place)
            size = length * _SIZES.get(kind, 0)
            position = position if size > word else place + 4 + word
            if 0 < size <= min(len(data) - position, budget):  # entries that overlap could fill any memory
                directory.entries[tag], budget = Entry(kind, data[position : position + size], position), budget - size
        (directory.following,) = struct.unpack_from(pointer, data, directory.link)
    for tag in _CHILDREN.get(parent, ()):
        if position := directory.number(tag):
            with suppress(struct.error):
                directory.children[tag] = parse(data, position, tag)
    directory.drop([EXIF, GPS, INTEROPERABILITY])
    return directory


def tags_of(block: bytes) -> Directory:
    """None at all if an EXIF block is empty or beyond reading."""
    with suppress(struct.error):
        return parse(block)
    return Directory()


def begin(tags: Directory) -> bytearray:
    """The start of a file, to which pixels may be added before `finish`."""
    file = bytearray(b"II*\0" if tags.order == "<" else b"MM\0*") + bytes(4)
    note = tags.children.get(EXIF, Directory()).entries.get(MAKER_NOTE)
    if note and len(file) <= note.position < _NEAR - len(note.value):
        file += bytes(note.position - len(file)) + note.value
    return file


def finish(file: bytearray, tags: Directory) -> bytes:
    struct.pack_into(tags.order + "I", file, 4, _append(file, tags))
    return bytes(file)


def _append(file: bytearray, tags: Directory) -> int:
    def add(data: bytes) -> int:
        file.extend(bytes(len(file) % 2) + data)
        return len(file) - len(data)

    pointer = struct.Struct(tags.order + "I").pack
    entries = {tag: entry for tag, entry in tags.entries.items() if entry.kind not in (16, 18)}  # BigTIFF's alone
    entries |= {tag: Entry(LONG, pointer(_append(file, child))) for tag, child in tags.children.items()}
    table = [struct.pack(tags.order + "H", len(entries))]
    for tag, (kind, value, position) in sorted(entries.items()):
        in_place = tag == MAKER_NOTE and file.startswith(value, position)
        held = value if len(value) <= 4 else pointer(position if in_place else add(value))
        table.append(struct.pack(tags.order + "HHI4s", tag, kind, len(value) // _SIZES[kind], held))
    return add(b"".join(table) + bytes(4))


def orientation(block: bytes) -> int:
    stated = tags_of(block).number(ORIENTATION)
    return stated if 1 <= stated <= 8 else 1


def marked_upright(data: bytes) -> bytes:
    """An EXIF block or a TIFF file with orientation 1, and every other byte as it was."""
    tags = tags_of(data)
    if tags.number(ORIENTATION, 1) == 1:
        return data
    kind, _, position = tags.entries[ORIENTATION]
    one = struct.pack(tags.order + _WHOLE[kind], 1)
    return data[:position] + one + data[position + len(one) :]


def without_thumbnail(block: bytes) -> bytes:
    """File browsers would go on showing the old picture. Nothing else moves."""
    tags = tags_of(block)
    if not tags.following:
        return block
    result = bytearray(block)
    result[tags.link : tags.link + 4] = bytes(4)
    with suppress(struct.error):
        thumbnail = parse(block, tags.following)
        start, length = thumbnail.number(THUMBNAIL_START), thumbnail.number(THUMBNAIL_LENGTH)
        if block.startswith(b"\xff\xd8", start) and start + length <= len(block):
            result[start : start + length] = b"" if start + length == len(block) else bytes(length)
    return bytes(result)
