"""Does SIFT match more on enhanced frames? Counts RANSAC inliers with the SIFT node's own code.

python -m benchmarks.matching UCCS CLIP...    a folder of pictures, each under a known warp; then any videos
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np

from uie_ros import Enhancer
from uie_ros.evaluation.baselines import gray_world_clahe
from uie_ros.media.video import read_video
from uie_ros.perception.sift import Features, SiftSettings, find_features, match_features

DEFAULT = SiftSettings(max_features=20000)  # OpenCV's defaults, which have no limit
LOWERED = SiftSettings(max_features=20000, contrast_threshold=0.01)
METHODS = {
    "raw": ("raw", DEFAULT),
    "enhanced": ("enhanced", DEFAULT),
    "gray world + CLAHE": ("classical", DEFAULT),
    "raw, threshold 0.01": ("raw", LOWERED),
    "enhanced, threshold 0.01": ("enhanced", LOWERED),
}
VIEW, SHIFT = 0.8, 0.1  # of the picture's sides: a view's size, and the most that each of its corners moves
NOISE, AGREEMENT = 2.0, 3.0  # sigma in levels; pixels
APART, MOST_PAIRS = 3, 10


def describe(raw: np.ndarray, enhanced: np.ndarray) -> list[Features]:
    pictures = {"raw": raw, "enhanced": enhanced, "classical": gray_world_clahe(raw)}
    return [find_features(pictures[kind], settings) for kind, settings in METHODS.values()]


def counts(before: list[Features], after: list[Features], warp: np.ndarray | None = None) -> list[tuple[int, int, int]]:
    """For each method: keypoints, inliers, and inliers that agree with `warp`."""
    rows = []
    for previous, current in zip(before, after, strict=True):
        matches = match_features(current, previous, DEFAULT)
        right = len(matches.current)
        if right and warp is not None:
            expected = cv2.perspectiveTransform(previous.points[None, matches.previous], warp)[0]
            right = (np.linalg.norm(expected - current.points[matches.current], axis=1) <= AGREEMENT).sum()
        rows.append((len(current.points), len(matches.current), right))
    return rows


def warped_pairs(folder: Path, enhance: Callable[[np.ndarray], np.ndarray]) -> dict[str, list]:
    """Two views inside each raw picture, so that neither has a border. Each gets its own noise, then is enhanced."""
    random, groups = np.random.default_rng(0), {}
    square = np.float32([(0, 0), (1, 0), (1, 1), (0, 1)])
    for path in sorted(folder.rglob("*.jpg")):
        picture = cv2.imread(str(path))
        sides = np.float32(picture.shape[1::-1]) - 1
        size, views, warps = np.rint(sides * VIEW).astype(int), [], []
        for _ in range(2):
            corners = ((1 - VIEW) / 2 + VIEW * square + random.uniform(-SHIFT, SHIFT, (4, 2))) * sides
            warps.append(cv2.getPerspectiveTransform(np.float32(corners), np.float32(square * (size - 1))))
            view = cv2.warpPerspective(picture, warps[-1], size.tolist(), flags=cv2.INTER_CUBIC)
            view = np.rint(view + random.normal(0, NOISE, view.shape)).clip(0, 255).astype(np.uint8)
            views.append(describe(view, enhance(view)))
        groups.setdefault(path.parent.name, []).append(counts(*views, warps[1] @ np.linalg.inv(warps[0])))
    return groups


def clip_pairs(clip: Path) -> list:
    """Pairs of frames `APART` apart, spread over a clip that is enhanced as a stream."""
    length, enhancer = sum(1 for _ in read_video(clip)), Enhancer()
    starts, described = np.unique(np.linspace(0, length - 1 - APART, MOST_PAIRS).astype(int)), {}
    for number, (seconds, frame) in enumerate(read_video(clip)):
        enhanced = enhancer.enhance(frame, seconds)
        if number in starts or number - APART in starts:
            described[number] = describe(frame, enhanced)
    return [counts(described[start], described[start + APART]) for start in starts]


def report(title: str, pairs: list) -> None:
    keypoints, inliers, right = np.transpose(pairs, (2, 1, 0))
    draws = right[:, np.random.default_rng(0).integers(len(pairs), size=(2000, len(pairs)))].sum(2)
    low, high = np.percentile(draws / np.maximum(draws[0], 1), [2.5, 97.5], axis=1)
    print(f"\n{title}: {len(pairs)} pairs")
    print(f"{'':26}keypoints  inliers  counted  median  over raw (95%)       pairs with none")
    for i, name in enumerate(METHODS):
        means = f"{keypoints[i].mean():9.1f}{inliers[i].mean():9.1f}{right[i].mean():9.1f}{np.median(right[i]):8.1f}"
        ratio = f"{right[i].sum() / max(right[0].sum(), 1):.2f} ({low[i]:.2f} to {high[i]:.2f})"
        print(f"{name:26}{means}  {ratio:24}{(right[i] == 0).sum():4}", flush=True)


if __name__ == "__main__":
    folder, *clips = map(Path, sys.argv[1:])
    groups = warped_pairs(folder, Enhancer().enhance)
    for title, pairs in (groups | {"all pictures": [pair for group in groups.values() for pair in group]}).items():
        report(title, pairs)
    for clip in clips:
        report(clip.name, clip_pairs(clip))
