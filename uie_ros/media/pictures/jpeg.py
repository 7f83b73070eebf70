"""JPEG. Other decoders fill a damaged file's lost part with grey and carry on."""

from __future__ import annotations

import re

import numpy as np
import simplejpeg
from PIL.JpegImagePlugin import JpegImageFile, get_sampling

from uie_ros.errors import InputError
from uie_ros.media.headers import read_header
from uie_ros.media.pictures.picture import CMYK, Picture

QUALITY = 95
_EXIF, _XMP, _ICC = b"Exif\0\0", b"http://ns.adobe.com/xap/1.0/\0", b"ICC_PROFILE\0"
# Segments that are written afresh, or that describe the old pixels: previews, gain maps, signatures, the coding.
_STALE = (_EXIF, _XMP, _ICC, b"JFXX", b"MPF\0", b"FPXR", b"urn:iso:", b"JP", b"Adobe", b"AVI1", b"Photoshop 3.0")
_IPTC = 0x0404  # among Photoshop's resources; others hold a thumbnail
_ROOM = 65533
_PADDING = 100  # webcams leave a few stray bytes before a marker; more means that the decoder lost its place


def decode(data: bytes) -> Picture:
    header = read_header(JpegImageFile, data)
    if header.mode == "CMYK":
        raise InputError(CMYK)
    try:  # a second end marker is harmless, and a missing one loses no pixels
        pixels = simplejpeg.decode_jpeg(data + b"\xff\xd9", "GRAY" if header.mode == "L" else "RGB", strict=True)
    except ValueError as error:
        stray = re.search(r"(\d+) extraneous bytes", str(error))
        if int(stray[1]) > _PADDING if stray else re.search("Corrupt|Premature", str(error)):
            raise InputError(f"it is cut short or damaged ({error})") from error
        pixels = np.atleast_3d(np.asarray(header))  # a quirk, or a sampling that TurboJPEG has no name for
    extras = [
        _segment(0xFE if name == "COM" else 0xE0 + int(name[3:]), body)
        for name, body in header.applist
        if name == "COM" or not body.startswith(_STALE)
    ]
    if iptc := header.info.get("photoshop", {}).get(_IPTC):
        resource = b"8BIM\4\4\0\0" + len(iptc).to_bytes(4, "big") + iptc + bytes(len(iptc) % 2)
        extras.append(_segment(0xED, b"Photoshop 3.0\0" + resource))
    exif, xmp, icc = (header.info.get(name) or b"" for name in ("exif", "xmp", "icc_profile"))
    sampling = {1: "422", 2: "420"}.get(get_sampling(header), "444")
    return Picture(pixels, "JPEG", exif.removeprefix(_EXIF), xmp, icc, sampling, tuple(extras))


def encode(picture: Picture) -> bytes:
    space, sampling = ("GRAY", "Gray") if picture.is_grey else ("RGB", picture.coding or "444")
    plain = simplejpeg.encode_jpeg(np.ascontiguousarray(picture.pixels), QUALITY, space, sampling, fastdct=False)
    body = 4 + int.from_bytes(plain[4:6], "big")  # after the encoder's own JFIF segment
    jfif = [segment for segment in picture.extras if segment.startswith(b"JFIF", 4)]
    segments = jfif or ([] if picture.exif else [plain[2:body]])
    rest = [segment for segment in picture.extras if segment not in jfif]
    segments += [_segment(0xE1, name + block) for name, block in ((_EXIF, picture.exif), (_XMP, picture.xmp)) if block]
    room = _ROOM - len(_ICC) - 2
    parts = [picture.icc[start : start + room] for start in range(0, len(picture.icc), room)]
    segments += [_segment(0xE2, _ICC + bytes([number, len(parts)]) + part) for number, part in enumerate(parts, 1)]
    return b"".join([plain[:2], *segments, *rest, plain[body:]])


def _segment(marker: int, body: bytes) -> bytes:
    if len(body) > _ROOM:
        raise InputError("its metadata is more than a JPEG can hold")
    return bytes([0xFF, marker]) + (len(body) + 2).to_bytes(2, "big") + body
