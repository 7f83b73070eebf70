"""BMP, which some data sets and frame grabbers use. It has no metadata."""

from __future__ import annotations

import io

import numpy as np
from PIL import Image
from PIL.BmpImagePlugin import BmpImageFile

from uie_ros.media.headers import read_header
from uie_ros.media.pictures.picture import Picture


def decode(data: bytes) -> Picture:
    image = read_header(BmpImageFile, data)
    mode = {"1": "L", "P": "RGB"}.get(image.mode, image.mode)
    return Picture(np.atleast_3d(np.asarray(image.convert(mode))), "BMP")


def encode(picture: Picture) -> bytes:
    file = io.BytesIO()
    Image.fromarray(picture.pixels[..., 0] if picture.is_grey else picture.pixels).save(file, "BMP")
    return file.getvalue()
