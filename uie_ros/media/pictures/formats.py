"""Which format a file has, by its content, and which a name asks for."""

from __future__ import annotations

import re
import struct
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

from uie_ros.errors import InputError
from uie_ros.media.pictures.picture import Picture

LARGEST_FILE = 2**30  # twice the size of the most pixels at the greatest depth


class Format(NamedTuple):
    suffixes: tuple[str, ...]
    magic: bytes  # a regular expression
    holds: tuple[str, ...]


FORMATS = {
    "JPEG": Format((".jpg", ".jpeg"), rb"\xff\xd8\xff", ("metadata",)),
    "PNG": Format((".png",), rb"\x89PNG\r\n\x1a\n", ("metadata", "alpha", "16 bits")),
    "TIFF": Format((".tif", ".tiff"), rb"II[*+]\0|MM\0[*+]", ("metadata", "alpha", "16 bits")),
    "WebP": Format((".webp",), rb"RIFF....WEBP", ("metadata", "alpha")),
    "BMP": Format((".bmp",), rb"BM.{12}[\x0c-\x7c]\0\0\0", ()),
}
SUFFIXES = {suffix: name for name, known in FORMATS.items() for suffix in known.suffixes}
_LOOK_ALIKES = {  # raw files are TIFF inside, and Motion JPEG starts as a JPEG does
    *(".3fr", ".arw", ".cr2", ".dng", ".erf", ".gpr", ".iiq", ".nef", ".nrw", ".pef", ".sr2", ".srw"),
    *(".mjpeg", ".mjpg"),
}


def is_picture(path: Path) -> bool:
    """Whether a file is named as a picture, or is one under another name."""
    if (suffix := path.suffix.lower()) in SUFFIXES:
        return True
    try:
        return suffix not in _LOOK_ALIKES and _format_of(path) is not None
    except OSError:
        return False


def _format_of(path: Path) -> str | None:
    if path.exists() and not path.is_file() and not path.is_dir():  # opening a pipe would wait for ever
        return None
    with path.open("rb") as file:
        start = file.read(18)
    return next((name for name, known in FORMATS.items() if re.match(known.magic, start, re.DOTALL)), None)


def load(path: Path) -> Picture:
    try:
        if not (name := _format_of(path)):
            raise InputError(f"it is not one of {', '.join(FORMATS)}" if path.stat().st_size else "it is empty")
        if path.stat().st_size > LARGEST_FILE:
            raise InputError(f"it is past the limit of {LARGEST_FILE:,} bytes")
        return import_module(f"{__package__}.{name.lower()}").decode(path.read_bytes())
    except InputError as error:
        raise InputError(f"{path} cannot be read as a picture: {error}") from error
    except (OSError, EOFError, IndexError, RuntimeError, SyntaxError, ValueError, struct.error) as error:
        cause = getattr(error, "strerror", None) or f"it is cut short or damaged ({error})"
        raise InputError(f"{path} cannot be read as a picture: {cause}") from error


def would_lose(picture: Picture, name: str) -> list[str]:
    """What `picture` has that the format of that `name` cannot hold."""
    has = {
        "16 bits": picture.pixels.itemsize == 2,
        "alpha": picture.has_alpha,
        "metadata": bool(picture.exif or picture.xmp or picture.icc),
    }
    return [feature for feature, present in has.items() if present and feature not in FORMATS[name].holds]


def encode(picture: Picture, name: str) -> bytes:
    if name != picture.format:
        picture = replace(picture, coding="lossy" if (picture.format, name) == ("JPEG", "WebP") else "", extras=())
    try:
        return import_module(f"{__package__}.{name.lower()}").encode(picture)
    except ValueError as error:  # such as a side too long for the format
        raise InputError(f"it cannot be written as {name}: {error}") from error
