"""The node's work on a message of each encoding, without DDS, beside OpenCV's bare conversion. Milliseconds.

python -m benchmarks.messages CLIP
"""

from __future__ import annotations

import sys
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from uie_ros import Enhancer
from uie_ros.engines.choice import milliseconds
from uie_ros.media.messages import (
    COMPRESSED,
    IMAGE,
    decode_image,
    deserialise_image,
    make_header,
    serialise_image,
    serialise_jpeg,
    type_store,
)
from uie_ros.media.video import read_video
from uie_ros.nodes.process import tune_for_frames

TIMINGS = 100


def row(enhancer: Enhancer, bgr: np.ndarray, encoding: str) -> list[float]:
    header, height = make_header(1, "camera"), len(bgr)
    if encoding == "jpeg":
        kind, serialised = COMPRESSED, serialise_jpeg(header, bgr)
        convert, pixels, code = cv2.imdecode, deserialise_image(serialised, kind).data, cv2.IMREAD_COLOR
    else:
        pixels, code = {
            "bgr8": (bgr, None),
            "rgb8": (bgr[..., ::-1], cv2.COLOR_RGB2BGR),
            "bayer_rggb8": (bgr[..., 1], cv2.COLOR_BayerRGGB2BGR),
            "yuv422_yuy2": (bgr[..., :2], cv2.COLOR_YUV2BGR_YUY2),
            "nv12": (cv2.cvtColor(bgr, cv2.COLOR_BGR2YUV_I420), cv2.COLOR_YUV2BGR_NV12),
        }[encoding]
        convert, kind, pixels = cv2.cvtColor, IMAGE, pixels.copy()
        fields = {"encoding": encoding, "height": height, "step": pixels[0].size, "data": pixels.ravel()}
        message = replace(deserialise_image(serialise_image(header, bgr)), **fields)
        serialised = bytes(type_store().serialize_cdr(message, kind))

    def decode() -> np.ndarray:
        return decode_image(deserialise_image(serialised, kind))

    works = (
        lambda: code is None or convert(pixels, code),
        decode,
        lambda: serialise_image(header, enhancer.enhance(decode())),
    )
    return [milliseconds(work, TIMINGS) for work in works]


if __name__ == "__main__":
    tune_for_frames()
    _, frame = next(read_video(Path(sys.argv[1])))
    default = Enhancer()
    default.warm_up()
    print(f"{'':24}{'OpenCV':>8}{'decode':>8}{'whole':>8}")
    for size in ((640, 480), (1920, 1080)):
        for name in ("bgr8", "rgb8", "bayer_rggb8", "yuv422_yuy2", "nv12", "jpeg"):
            times = row(default, cv2.resize(frame, size), name)
            print(f"{f'{size[1]}p {name}':24}{''.join(f'{time:8.2f}' for time in times)}")
