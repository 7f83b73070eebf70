"""Play a clip through the node at 30 Hz, and report what arrives and how late.

python -m benchmarks.node CLIP 1280x720 default    Fast DDS's defaults in camera, node and viewer
python -m benchmarks.node CLIP 1920x1080 profile   our profile in all three
"""

from __future__ import annotations

import itertools
import os
import sys
from pathlib import Path

import cv2

from uie_ros.media.video import read_video
from uie_ros.nodes.playback import play
from uie_ros.nodes.profile import PROFILE, PROFILE_VARIABLE

RATE, MOST_FRAMES = 30, 300

if __name__ == "__main__":
    clip, size, transport = sys.argv[1:]
    os.environ[PROFILE_VARIABLE] = str(
        {"default": Path(__file__).with_name("no_profile.xml"), "profile": PROFILE}[transport]
    )
    width, height = map(int, size.split("x"))
    frames = [cv2.resize(frame, (width, height)) for _, frame in itertools.islice(read_video(Path(clip)), MOST_FRAMES)]
    print(play(((number / RATE, frame) for number, frame in enumerate(frames)), lambda *_: None))
