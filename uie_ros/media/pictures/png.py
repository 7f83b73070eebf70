"""PNG, in every depth and with alpha, which neither Pillow nor OpenCV covers."""

from __future__ import annotations

import struct
import zlib
from collections.abc import Iterator
from contextlib import suppress

import imagecodecs
import numpy as np

from uie_ros.errors import InputError
from uie_ros.limits import check_size
from uie_ros.media.pictures.picture import SEVERAL, Picture

_HEADER = 33  # the signature and IHDR
_XMP = b"XML:com.adobe.xmp"
_HEX_EXIF = (b"Raw profile type exif", b"Raw profile type APP1")  # as ImageMagick and GIMP write it
_TEXTS = (b"tEXt", b"zTXt", b"iTXt")
_KEPT = (*_TEXTS, b"pHYs", b"tIME", b"gAMA", b"cHRM", b"sRGB", b"cICP")
_LARGEST_METADATA = 2**24


def decode(data: bytes) -> Picture:
    check_size(*struct.unpack_from(">II", data, 16))
    blocks, extras, essential = {}, [], [memoryview(data)[:8]]
    for kind, whole in _chunks(data):
        if kind[:1].isupper() or kind == b"tRNS":
            if zlib.crc32(whole[4:-4]).to_bytes(4, "big") != whole[-4:]:  # the decoder overlooks the last chunk's
                raise InputError("it is cut short or damaged (a checksum does not match)")
            essential.append(whole)
            continue
        body = bytes(whole[8:-4])
        keyword, _, rest = body.partition(b"\0")
        if kind == b"acTL" and int.from_bytes(body[:4], "big") > 1:
            raise InputError(SEVERAL)
        with suppress(zlib.error, ValueError):  # unreadable metadata need not cost the picture
            if kind == b"eXIf":
                blocks["exif"] = body
            elif kind == b"iCCP":
                blocks["icc"] = _inflate(rest[1:])
            elif kind in _TEXTS and keyword == _XMP:
                blocks["xmp"] = _text(kind, rest)
            elif kind in _TEXTS and keyword in _HEX_EXIF:
                blocks.setdefault("exif", bytes.fromhex(_text(kind, rest).split(maxsplit=2)[-1].decode()))
            elif kind in _KEPT:
                extras.append(bytes(whole))
    pixels = np.atleast_3d(imagecodecs.png_decode(b"".join(essential)))
    exif, xmp, icc = (blocks.get(name, b"") for name in ("exif", "xmp", "icc"))
    return Picture(pixels, "PNG", exif.removeprefix(b"Exif\0\0"), xmp, icc, extras=tuple(extras))


def encode(picture: Picture) -> bytes:
    png = imagecodecs.PNG
    pixels = picture.pixels.ravel().reshape(picture.pixels.shape)  # the encoder is strict even about unused strides
    plain = imagecodecs.png_encode(pixels, 1, strategy=png.STRATEGY.RLE, filter=png.FILTER.PAETH)
    blocks = (
        (b"iCCP", picture.icc and b"ICC profile\0\0" + zlib.compress(picture.icc)),
        (b"eXIf", picture.exif),
        (b"iTXt", picture.xmp and _XMP + bytes(5) + picture.xmp),
    )
    chunks = [
        struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))
        for kind, body in blocks
        if body
    ]
    return b"".join([plain[:_HEADER], *chunks, *picture.extras, plain[_HEADER:]])


def _chunks(data: bytes) -> Iterator[tuple[bytes, memoryview]]:
    start, kind = 8, b""
    while start + 12 <= len(data) and kind != b"IEND":
        length, kind = struct.unpack_from(">I4s", data, start)
        yield kind, memoryview(data)[start : start + length + 12]
        start += length + 12


def _text(kind: bytes, after_keyword: bytes) -> bytes:
    if kind == b"iTXt":
        text = after_keyword[2:].split(b"\0", 2)[-1]
        return _inflate(text) if after_keyword.startswith(b"\1") else text
    return _inflate(after_keyword[1:]) if kind == b"zTXt" else after_keyword


def _inflate(data: bytes) -> bytes:
    return zlib.decompressobj().decompress(data, _LARGEST_METADATA)
