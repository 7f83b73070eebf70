"""WebP, which stays lossless if it was."""

from __future__ import annotations

import io

import numpy as np
from PIL import Image
from PIL.WebPImagePlugin import WebPImageFile

from uie_ros.errors import InputError
from uie_ros.media.headers import read_header
from uie_ros.media.pictures.picture import SEVERAL, Picture

QUALITY = 95
EFFORT = 25  # what "quality" means to the lossless coder


def decode(data: bytes) -> Picture:
    image = read_header(WebPImageFile, data)
    if image.n_frames > 1:
        raise InputError(SEVERAL)
    exif, xmp, icc = (image.info.get(name) or b"" for name in ("exif", "xmp", "icc_profile"))
    coding = "lossy" if _is_lossy(data) else ""
    return Picture(np.asarray(image), "WebP", exif.removeprefix(b"Exif\0\0"), xmp, icc, coding)


def _is_lossy(data: bytes) -> bool:
    start = 12
    while start < len(data) and not data.startswith((b"VP8 ", b"VP8L"), start):
        length = int.from_bytes(data[start + 4 : start + 8], "little")
        start += 8 + length + length % 2
    return data.startswith(b"VP8 ", start)


def encode(picture: Picture) -> bytes:
    image = Image.fromarray(picture.pixels[..., 0] if picture.pixels.shape[2] == 1 else picture.pixels)
    lossless, file = picture.coding != "lossy", io.BytesIO()
    metadata = {"exif": picture.exif, "xmp": picture.xmp, "icc_profile": picture.icc}
    image.save(file, "WEBP", lossless=lossless, quality=EFFORT if lossless else QUALITY, exact=True, **metadata)
    return file.getvalue()
