"""The demo: footage through the real node, then a side-by-side video of what came back."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from uie_ros.media.video import Timed, read_video, side_by_side, write_video
from uie_ros.nodes.playback import play
from uie_ros.nodes.profile import use_profile


def demo(footage: Path | None, folder: Path, model: str, simulated_frames: int, clarity: float = 1.0) -> None:
    """Play `footage`, or else the simulated dive, and leave the video and the figures in `folder`."""
    if footage:
        next(read_video(footage))  # a bad file fails before anything starts
    folder.mkdir(parents=True, exist_ok=True)
    # Enhanced frames wait on disk: encoding video now would slow the node, and memory would grow with the footage.
    with tempfile.TemporaryDirectory(prefix=".frames_", dir=folder) as scratch:
        source = footage or _simulate(Path(scratch) / "simulated_dive.mp4", simulated_frames)

        def keep(number: int, frame: np.ndarray) -> None:
            Path(scratch, str(number)).write_bytes(cv2.imencode(".jpg", frame, [cv2.IMWRITE_JPEG_QUALITY, 95])[1].data)

        def pairs() -> Iterator[Timed]:
            for number, (seconds, raw) in enumerate(read_video(source)):
                if number in playback.received:
                    enhanced = cv2.imdecode(np.fromfile(Path(scratch, str(number)), np.uint8), cv2.IMREAD_COLOR)
                    yield seconds, side_by_side(raw, np.asarray(enhanced))

        print(f"playing {source.name} through the node", flush=True)
        use_profile()
        playback = play(read_video(source), keep, model, clarity=clarity)
        print(playback, flush=True)
        video = folder / f"{source.stem}_side_by_side.mp4"
        write_video(video, pairs())
    video.with_suffix(".txt").write_text(f"{playback}\n")
    print(f"video       {video}")


def _simulate(path: Path, frames: int) -> Path:
    from uie_ros.simulation.dive import RATE, dive

    print("rendering the simulated dive", flush=True)
    write_video(path, ((number / RATE, frame) for number, frame in enumerate(dive(frames))))
    return path
