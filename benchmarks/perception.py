"""CPU milliseconds a 1080p frame for each perception node's result and picture, on one thread, without ROS.

python -m benchmarks.perception CLIP [YOLO.onnx]
"""

from __future__ import annotations

import itertools
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from uie_ros import Enhancer
from uie_ros.media.video import read_video
from uie_ros.nodes.process import tune_for_frames
from uie_ros.perception import canny, segmentation, sift
from uie_ros.perception.yolo.boxes import draw_detections
from uie_ros.perception.yolo.detector import Detector, YoloSettings

FRAMES = 12


def timed(name: str, work: Callable[..., Any], *arguments: list) -> list:
    results, seconds = [], []
    for each in zip(*arguments, strict=False):
        start = time.process_time()
        results.append(work(*each))
        seconds.append(time.process_time() - start)
    print(f"{name:44}{np.median(seconds) * 1e3:8.1f}")
    return results


def main(clip: str, model: str = "") -> None:
    tune_for_frames()
    enhancer, settings, segmenter = Enhancer(), sift.SiftSettings(), segmentation.Segmenter()
    timed_frames = itertools.islice(read_video(Path(clip)), FRAMES)
    frames = [enhancer.enhance(cv2.resize(frame, (1920, 1080)), seconds) for seconds, frame in timed_frames]
    timed("OpenCV's SIFT on the whole frame", lambda bgr: cv2.SIFT.create().detectAndCompute(bgr, None), frames[:3])
    found = timed("sift: keypoints", lambda bgr: sift.find_features(bgr, settings), frames)
    timed("sift: matches", lambda new, old: sift.match_features(new, old, settings), found[1:], found)
    tracks = [np.stack([features.points - 5, features.points], 1) for features in found]
    timed("sift: picture", sift.draw_features, frames, [features.points for features in found], tracks)
    edges = timed("canny: edges", lambda bgr: canny.find_edges(bgr, canny.CannySettings()), frames)
    timed("canny: picture", canny.draw_edges, frames, edges)
    segments = timed("segmentation: labels", lambda bgr: segmenter(bgr, segmentation.SegmentationSettings()), frames)
    timed("segmentation: picture", segmentation.draw_segments, frames, segments)
    if model:
        detector = Detector(options := YoloSettings(model, threads=1))
        boxes = timed(f"yolo: boxes, at {detector.size}", lambda bgr: detector(bgr, options), frames)
        timed("yolo: picture", lambda bgr, each: draw_detections(bgr, each, detector.names), frames, boxes)


if __name__ == "__main__":
    main(*sys.argv[1:])
