"""What each metric costs, and the time and memory of `uie evaluate` as the footage grows. Times are CPU time.

python -m benchmarks.evaluate CLIP
"""

from __future__ import annotations

import itertools
import os
import subprocess
import sys
import tempfile
import time
import timeit
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from uie_ros.evaluation import metrics
from uie_ros.evaluation.baselines import clahe
from uie_ros.indices import degradation_indices
from uie_ros.media.footage import shots
from uie_ros.media.video import write_video

LENGTHS = 100, 1000
DECODE = (
    "import sys, pathlib, uie_ros.media.footage as f\nfor shot in f.shots(pathlib.Path(sys.argv[1])): shot.pixels()"
)


def time_metrics(picture: np.ndarray, size: tuple[int, int]) -> None:
    frame = cv2.resize(picture, size)
    other = clahe(frame)
    jobs = {metric.__name__: partial(metric, frame, other) for metric in (metrics.psnr, metrics.ssim)}
    for job in metrics.uiqm, metrics.uciqe, metrics.average_gradient, degradation_indices, metrics.score, clahe:
        jobs[job.__name__] = partial(job, frame)
    times = {name: min(timeit.repeat(job, timer=time.process_time, number=1, repeat=7)) for name, job in jobs.items()}
    figures = ", ".join(f"{name} {seconds * 1e3:.1f}" for name, seconds in times.items())
    print(f"{size[0]}x{size[1]}, ms: {figures}; score / clahe {times['score'] / times['clahe']:.2f}")


def cost(*arguments: str | Path) -> tuple[float, float]:
    """The seconds and peak megabytes of one Python process. Its peak is watched from outside, as it runs."""
    process, peak = subprocess.Popen([sys.executable, *arguments], stdout=subprocess.DEVNULL), 0
    while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
        lines = Path(f"/proc/{process.pid}/status").read_text().splitlines()
        peak = next((int(line.split()[1]) for line in lines if line.startswith("VmHWM")), peak)
        time.sleep(0.02)
    if ended[1]:
        sys.exit(f"failed: {arguments}")
    return ended[2].ru_utime + ended[2].ru_stime, peak / 1024


def time_command(frames: list[np.ndarray], folder: Path) -> None:
    videos = [folder / f"{length}.mp4" for length in LENGTHS]
    for video, length in zip(videos, LENGTHS, strict=True):
        looped = itertools.islice(itertools.cycle(frames + frames[::-1]), length)
        write_video(video, ((number / 30, frame) for number, frame in enumerate(looped)))
    evaluate, report = ("-m", "uie_ros", "evaluate"), folder / "report.html"
    commands = {
        "decoding alone": ("-c", DECODE),
        "--model none": (*evaluate, "--model", "none"),
        "sarm": evaluate,
        "sarm --every 10": (*evaluate, "--every", "10"),
        "sarm --report": (*evaluate, "--overwrite", "--report", report),
    }
    for name, command in commands.items():
        (short, small), (long, large) = (cost(*command, video) for video in videos)
        each = (long - short) / (LENGTHS[1] - LENGTHS[0])
        print(
            f"{name}: {each * 1e3:.1f} ms a frame; {small:.0f} MB at {LENGTHS[0]} frames, {large:.0f} at {LENGTHS[1]}"
        )
    print(f"report: {report.stat().st_size / 1e6:.1f} MB")


if __name__ == "__main__":
    clip = [shot.pixels() for shot in itertools.islice(shots(Path(sys.argv[1])), 30)]
    for size in (256, 256), (1920, 1080), (3840, 2160):
        time_metrics(clip[0], size)
    with tempfile.TemporaryDirectory() as scratch:
        time_command(clip, Path(scratch))
