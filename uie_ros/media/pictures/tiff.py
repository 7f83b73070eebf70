"""TIFF. Its metadata shares a directory with the layout of its pixels, so the two are parted and joined here."""

from __future__ import annotations

import imagecodecs
import numpy as np

from uie_ros.errors import InputError
from uie_ros.limits import check_size
from uie_ros.media.pictures import exif
from uie_ros.media.pictures.exif import BYTE, LONG, SHORT, UNDEFINED, Directory, Entry
from uie_ros.media.pictures.picture import CMYK, SEVERAL, Picture

ROLE, WIDTH, HEIGHT, BITS, COMPRESSION, PHOTOMETRIC = 254, 256, 257, 258, 259, 262
STRIP_STARTS, SAMPLES, STRIP_ROWS, STRIP_LENGTHS, PLANAR, PREDICTOR = 273, 277, 278, 279, 284, 317
TILE_WIDTH, TILE_HEIGHT, EXTRA_SAMPLES, SAMPLE_FORMAT, XMP, ICC, DNG = 322, 323, 338, 339, 700, 34675, 50706
INVERTED, GREY, RGB, PALETTE, SEPARATED, YCBCR = 0, 1, 2, 3, 5, 6
PLAIN, JPEGS, DEFLATE = 1, (6, 7), 8
PREVIEW, MASK = 1, 4  # flags of a page's role
# Tags about the stored pixels, and Photoshop's thumbnail and layers, which hold copies of them.
_LAYOUT = (
    *(*range(254, 267), 273, *range(277, 282), 284, *range(288, 294), 297, 317, *range(320, 334), *range(338, 348)),
    *(*range(512, 533), 32997, 32998, 34377, 37724),
)
_STRIP_BYTES = 2**18
_MOST_PAGES = 32


def decode(data: bytes) -> Picture:
    tags = exif.parse(data)
    _check(tags, data)
    photometric, converted = tags.number(PHOTOMETRIC, GREY), _needs_converting(tags)
    # libtiff turns some kinds of file upright and not others.
    pixels = np.atleast_3d(imagecodecs.tiff_decode(exif.marked_upright(data), asrgb=converted))
    if converted:
        pixels = pixels[..., : 1 if photometric in (INVERTED, GREY) else 3]
    elif tags.number(PLANAR) == 2 and tags.number(SAMPLES) > 1:
        pixels = pixels.transpose(1, 2, 0)
    if not converted and photometric == INVERTED:
        pixels[..., 0] = ~pixels[..., 0]
    if tags.number(EXTRA_SAMPLES) == 1 and pixels.shape[2] in (2, 4):  # colours were multiplied by alpha
        white = np.iinfo(pixels.dtype).max
        gain = np.float32(white) / np.maximum(pixels[..., -1:], 1)
        pixels[..., :-1] = np.minimum(pixels[..., :-1] * gain + 0.5, white)
    coding = "plain" if tags.number(COMPRESSION, PLAIN) == PLAIN else ""
    xmp, icc = tags.take(XMP), tags.take(ICC)
    tags.drop(_LAYOUT)
    block = exif.finish(exif.begin(tags), tags) if tags.entries or tags.children else b""
    return Picture(np.ascontiguousarray(pixels), "TIFF", block, xmp, icc, coding)


def _needs_converting(tags: Directory) -> bool:
    return tags.number(PHOTOMETRIC) in (PALETTE, YCBCR) or tags.number(COMPRESSION) in JPEGS or tags.number(BITS, 1) < 8


def _check(tags: Directory, data: bytes) -> None:
    if not tags.number(WIDTH):
        raise InputError("it is cut short or damaged")
    check_size(tags.number(WIDTH), tags.number(HEIGHT))
    check_size(tags.number(TILE_WIDTH), tags.number(TILE_HEIGHT))
    if tags.number(ROLE) & PREVIEW or DNG in tags.entries or data[8:11] == b"CR\2":
        raise InputError("it is a camera's raw file; develop it to a 16-bit TIFF first")
    page = tags
    for _ in range(_MOST_PAGES):
        if not page.following or page.following >= len(data):
            break
        page = exif.parse(data, page.following)
        if WIDTH in page.entries and not page.number(ROLE) & (PREVIEW | MASK):
            raise InputError(SEVERAL)
    photometric, samples = tags.number(PHOTOMETRIC, GREY), tags.number(SAMPLES, 1)
    if photometric == SEPARATED:
        raise InputError(CMYK)
    channels = {INVERTED: (1, 2), GREY: (1, 2), RGB: (3, 4), PALETTE: (1,), YCBCR: (3,)}
    if samples not in channels.get(photometric, ()):
        raise InputError(f"it is neither grey nor RGB (photometric type {photometric}, {samples} channels)")
    if samples in (2, 4) and _needs_converting(tags):
        raise InputError("its alpha cannot be read with this compression or depth; save it with LZW or none")
    if tags.number(SAMPLE_FORMAT, 1) != 1 or tags.number(BITS, 1) not in (1, 2, 4, 8, 16):
        raise InputError("its samples are not unsigned integers of 8 or 16 bits")


def encode(picture: Picture) -> bytes:
    tags = exif.tags_of(picture.exif)
    tags.drop(_LAYOUT)
    height, width, samples = picture.pixels.shape
    rows, plain = max(_STRIP_BYTES // picture.pixels[0].nbytes, 1), picture.coding == "plain"
    file, starts, lengths = exif.begin(tags), [], []
    for top in range(0, height, rows):
        strip = picture.pixels[top : top + rows]
        if not plain:
            strip = np.concatenate([strip[:, :1], np.diff(strip, axis=1)], 1)
        packed = strip.astype(strip.dtype.newbyteorder("<" if tags.order == "<" else ">")).tobytes()
        starts.append(len(file))
        file += packed if plain else imagecodecs.deflate_encode(packed, 1)
        lengths.append(len(file) - starts[-1])
    for tag, kind, *numbers in (
        (WIDTH, LONG, width),
        (HEIGHT, LONG, height),
        (BITS, SHORT, *[8 * picture.pixels.itemsize] * samples),
        (COMPRESSION, SHORT, PLAIN if plain else DEFLATE),
        (PHOTOMETRIC, SHORT, GREY if picture.is_grey else RGB),
        (SAMPLES, SHORT, samples),
        (PLANAR, SHORT, 1),
        (STRIP_ROWS, LONG, rows),
        (STRIP_STARTS, LONG, *starts),
        (STRIP_LENGTHS, LONG, *lengths),
    ):
        tags.put(tag, kind, *numbers)
    if not plain:
        tags.put(PREDICTOR, SHORT, 2)
    if picture.has_alpha:
        tags.put(EXTRA_SAMPLES, SHORT, 2)
    blocks = {XMP: Entry(BYTE, picture.xmp), ICC: Entry(UNDEFINED, picture.icc)}
    tags.entries |= {tag: entry for tag, entry in blocks.items() if entry.value}
    return exif.finish(file, tags)
