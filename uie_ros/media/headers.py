"""A picture's header, read with Pillow and held to our limit before any pixel is decoded."""

from __future__ import annotations

from io import BytesIO
from typing import TypeVar

from PIL.Image import DecompressionBombError
from PIL.ImageFile import ImageFile

from uie_ros.errors import InputError
from uie_ros.limits import MAX_PIXELS, check_size

Opened = TypeVar("Opened", bound=ImageFile)


def read_header(codec: type[Opened], data: bytes) -> Opened:
    try:
        header = codec(BytesIO(data))
    except DecompressionBombError as error:  # Pillow's own limit, which is higher
        raise InputError(f"the picture is past the limit of {MAX_PIXELS:,} pixels") from error
    check_size(*header.size)
    return header
