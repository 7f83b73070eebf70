from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from uie_ros import InputError
from uie_ros.media.messages import (
    COMPRESSED,
    decode_image,
    deserialise_image,
    make_header,
    nanoseconds,
    serialise_image,
    serialise_jpeg,
)

COLOUR = {"b": 40, "g": 120, "r": 200, "a": 77}
Y, U, V = 132, 81, 169  # the same colour in limited-range BT.601
BGR = [COLOUR[channel] for channel in "bgr"]
HEIGHT, WIDTH = 6, 8
BLANK = deserialise_image(serialise_image(make_header(0, ""), np.zeros((HEIGHT, WIDTH, 3), np.uint8)))


def message(encoding, rows, padding=0, big_endian=False):
    rows = np.asarray(rows)
    rows = (
        (rows * 257 - 100).astype(">u2" if big_endian else "<u2") if encoding.endswith("16") else rows.astype(np.uint8)
    )
    data = np.pad(rows.view(np.uint8), ((0, 0), (0, padding)), constant_values=255)
    if encoding == "nv24":  # a row of chroma, and so its padding, is twice as long
        chroma = np.pad(rows[HEIGHT:].reshape(HEIGHT, -1), ((0, 0), (0, 2 * padding)), constant_values=255)
        data[HEIGHT:] = chroma.reshape(2 * HEIGHT, -1)
    return replace(BLANK, encoding=encoding, step=data.shape[1], data=data.ravel(), is_bigendian=int(big_endian))


def cases():
    for bits in (8, 16):
        for order in ("rgb", "bgr", "rgba", "bgra"):
            yield f"{order}{bits}", np.tile([COLOUR[c] for c in order], (HEIGHT, WIDTH)), BGR
        for order in ("rggb", "bggr", "gbrg", "grbg"):
            tile = np.reshape([COLOUR[c] for c in order], (2, 2))
            yield f"bayer_{order}{bits}", np.tile(tile, (HEIGHT // 2, WIDTH // 2)), BGR
    for name in ("mono8", "mono16", "8UC1"):
        yield name, np.full((HEIGHT, WIDTH), 90), [90] * 3
    yield "8UC3", np.tile(BGR, (HEIGHT, WIDTH)), BGR
    for names, unit in ((("yuv422", "uyvy"), [U, Y, V, Y]), (("yuv422_yuy2", "yuyv"), [Y, U, Y, V])):
        for name in names:
            yield name, np.tile(unit, (HEIGHT, WIDTH // 2)), BGR
    yield "nv24", np.vstack([np.full((HEIGHT, WIDTH), Y), np.tile([U, V], (2 * HEIGHT, WIDTH // 2))]), BGR
    for name, chroma in (("nv12", [U, V]), ("nv21", [V, U])):
        yield name, np.vstack([np.full((HEIGHT, WIDTH), Y), np.tile(chroma, (HEIGHT // 2, WIDTH // 2))]), BGR


@pytest.mark.parametrize(("encoding", "rows", "expected"), list(cases()), ids=[case[0] for case in cases()])
def test_encodings_with_any_padding_and_byte_order(encoding, rows, expected):
    for padding, big_endian in ((0, False), (5, False), (8, True)):
        frame = decode_image(message(encoding, rows, padding, big_endian))
        assert (frame.shape, frame.dtype) == ((HEIGHT, WIDTH, 3), np.uint8)
        assert np.abs(frame - np.array(expected)).max() <= 2


@given(st.integers(1, 20), st.integers(1, 20), st.integers(0, 2**31 * 10**9 - 1), st.text(max_size=9))
def test_round_trip(height, width, stamp, frame_id):
    frame = np.random.default_rng(stamp).integers(0, 256, (height, width, 3), np.uint8)
    image = deserialise_image(serialise_image(make_header(stamp, frame_id), frame))
    assert (nanoseconds(image.header), image.header.frame_id) == (stamp, frame_id)
    np.testing.assert_array_equal(decode_image(image), frame)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"encoding": "16UC1"}, "'16UC1' is not supported"),
        ({"height": 0}, "is empty"),
        ({"step": 0}, "step of at least 24, not 0"),
        ({"data": np.zeros(10, np.uint8)}, "needs 144 bytes, not 10"),
        ({"height": 4_000_000_000}, "bytes, not 144"),
        ({"encoding": "yuyv", "width": 7}, "odd size"),
    ],
)
def test_bad_messages(change, reason):
    with pytest.raises(InputError, match=reason):
        decode_image(replace(BLANK, **change))


def test_a_cut_message():
    with pytest.raises(InputError, match="not a readable"):
        deserialise_image(serialise_image(make_header(0, ""), np.zeros((4, 4, 3), np.uint8))[:20])


def compressed(form, data):
    blank = deserialise_image(serialise_jpeg(BLANK.header, np.zeros((1, 1, 3), np.uint8)), COMPRESSED)
    return replace(blank, format=form, data=np.frombuffer(data, np.uint8))


def encoded(suffix, pixel, dtype=np.uint8):
    return cv2.imencode(suffix, np.tile(np.array(pixel, dtype), (HEIGHT, WIDTH, 1)))[1].tobytes()


MOSAIC = np.tile(np.array([[COLOUR["r"], COLOUR["g"]], [COLOUR["g"], COLOUR["b"]]], np.uint8), (3, 4))
ROTATED = b"\xff\xe1\x00\x22Exif\0\0II*\0\x08\0\0\0\x01\0\x12\x01\x03\0\x01\0\0\0\x06\0\0\0\0\0\0\0"
COMPRESSED_FORMATS = [
    ("jpg", encoded(".jpg", BGR), BGR),
    ("jpeg", b"\xff\xd8" + ROTATED + encoded(".jpg", BGR)[2:] + bytes(9), BGR),
    ("rgb8; jpeg compressed bgr8", encoded(".jpg", BGR), BGR),
    ("rgb8; jpeg compressed rgb8", encoded(".jpg", BGR), BGR),
    ("mono8; jpeg compressed ", encoded(".jpg", [90]), [90] * 3),
    ("bayer_rggb8; jpeg compressed ", cv2.imencode(".jpg", MOSAIC, [cv2.IMWRITE_JPEG_QUALITY, 100])[1], BGR),
    ("bayer_rggb16; png compressed ", cv2.imencode(".png", MOSAIC.astype(np.uint16) * 257)[1], BGR),
    ("png", encoded(".png", [*BGR, 77]), BGR),
    ("rgb8; png compressed rgb8", encoded(".png", BGR[::-1]), BGR),
    ("rgb16; png compressed bgr16", encoded(".png", np.multiply(BGR, 257), np.uint16), BGR),
    ("bgr8; tiff compressed ", encoded(".tiff", BGR), BGR),
]


@pytest.mark.parametrize(("form", "data", "expected"), COMPRESSED_FORMATS, ids=[case[0] for case in COMPRESSED_FORMATS])
def test_compressed_formats(form, data, expected):
    frame = decode_image(compressed(form, data))
    assert (frame.shape, frame.dtype) == ((HEIGHT, WIDTH, 3), np.uint8)
    assert np.abs(frame - np.array(expected)).max() <= 2


def test_bad_compressed_frames(murky):
    jpeg = cv2.imencode(".jpg", murky)[1].tobytes()
    size = jpeg.index(b"\xff\xc0") + 5
    for form, data, reason in [
        ("jpeg", b"", "not a JPEG"),
        ("h264", b"\0\0\0\1", "not a JPEG"),
        ("16UC1; png compressed", encoded(".png", [9], np.uint16), "not a JPEG"),
        ("jpeg", jpeg[:30], "damaged"),
        ("jpeg", jpeg[: len(jpeg) // 2], "cut short"),
        ("png", cv2.imencode(".png", murky)[1][:999], "cut short"),
        ("jpeg", jpeg[:size] + b"\x75\x30" * 2 + jpeg[size + 4 :], "^(30000x30000|the picture) is past the limit"),
        ("jpeg", jpeg[:size] + b"\x23\x28" * 2 + jpeg[size + 4 :], "9000x9000 is past the limit"),
    ]:
        with pytest.raises(InputError, match=reason):
            decode_image(compressed(form, data))
