"""Does a detector gain from enhanced pictures? docs/perception.md gives the training between these two steps.

python -m benchmarks.detection split UTTS DIR     DIR/raw and DIR/enhanced, in YOLO's layout
python -m benchmarks.detection score DIR MODELS   mAP of MODELS/raw*.onnx and MODELS/enhanced*.onnx on both test sets
"""

from __future__ import annotations

import itertools
import sys
from pathlib import Path
from xml.etree import ElementTree

import cv2
import numpy as np
import yaml

from uie_ros import Enhancer
from uie_ros.perception.yolo.boxes import Detections, corners, overlaps
from uie_ros.perception.yolo.detector import Detector, YoloSettings

CLASSES = ["urchin", "holothurian", "scallop"]
KINDS = ("raw", "enhanced")
TESTED, GAP, LONGEST = 30, 5, 10
IOUS, RECALLS, DRAWS = np.linspace(0.5, 0.95, 10), np.linspace(0, 1, 101), 500


def annotation(picture: Path) -> Path:
    return picture.parent.parent / "Annotations" / f"{picture.stem}.xml"


def runs_of(numbers: np.ndarray) -> list[np.ndarray]:
    """The pictures are numbered frames of video, and near numbers show the same animals."""
    return np.split(numbers, np.flatnonzero(np.diff(numbers) > GAP) + 1)


def held_out(numbers: np.ndarray) -> set[int]:
    runs, chosen = runs_of(numbers), set()
    for index in np.random.default_rng(0).permutation(len(runs)):
        if len(runs[index]) <= min(LONGEST, TESTED - len(chosen)):
            chosen |= set(runs[index].tolist())
    return chosen


def label_lines(picture: Path, width: int, height: int) -> str:
    lines = []
    for animal in ElementTree.parse(annotation(picture)).iter("object"):
        sides = [float(animal.findtext(f"bndbox/{key}")) for key in ("xmin", "ymin", "xmax", "ymax")]
        low, high = np.reshape(sides, (2, 2)) / (width, height)
        lines.append(" ".join(map(str, [CLASSES.index(animal.findtext("name")), *(low + high) / 2, *(high - low)])))
    return "\n".join(lines)


def split(source: Path, target: Path) -> None:
    pictures = {int(path.stem): path for path in source.glob("*/JPEGImages/*") if annotation(path).exists()}
    tested, enhancer = held_out(np.sort(list(pictures))), Enhancer()
    for number, path in pictures.items():
        raw, part = cv2.imread(str(path)), "test" if number in tested else "train"
        for kind, bgr in zip(KINDS, (raw, enhancer.enhance(raw)), strict=True):
            images, labels = target / kind / "images" / part, target / kind / "labels" / part
            for folder in (images, labels):
                folder.mkdir(parents=True, exist_ok=True)
            cv2.imwrite(str(images / f"{number}.png"), bgr)
            (labels / f"{number}.txt").write_text(label_lines(path, *raw.shape[1::-1]))
    for kind in KINDS:  # a trainer that validates sees only the training pictures
        parts = {"train": "images/train", "val": "images/train", "test": "images/test", "names": CLASSES}
        (target / kind / "data.yaml").write_text(yaml.safe_dump({"path": str((target / kind).resolve()), **parts}))
    print(f"{len(pictures) - len(tested)} pictures to train on; to test: {sorted(tested)}")


def judged(found: Detections, boxes: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """A row for each detection: its class, its score, and at each of `IOUS` whether it took a box still free."""
    hits, free = np.zeros((len(found.scores), len(IOUS))), np.ones((len(IOUS), len(boxes)))
    for row, (box, kind) in enumerate(zip(found.boxes, found.classes, strict=True)):
        fits = free * overlaps(box, boxes) * (classes == kind)
        hits[row] = hit = fits.max(1) >= IOUS
        free[hit, fits.argmax(1)[hit]] = 0
    return np.column_stack([found.classes, found.scores, hits])


def tested_on(model: Path, folder: Path) -> dict[int, tuple[np.ndarray, np.ndarray]]:
    settings = YoloSettings(str(model), confidence=0.001, iou=0.7, max_detections=100)
    detector, results = Detector(settings), {}
    for path in (folder / "images/test").iterdir():
        bgr, labels = cv2.imread(str(path)), np.loadtxt(folder / f"labels/test/{path.stem}.txt", ndmin=2)
        boxes = corners(labels[:, 1:]) * np.tile(bgr.shape[1::-1], 2)
        results[int(path.stem)] = judged(detector(bgr, settings), boxes, labels[:, 0]), labels[:, 0]
    return results


def precisions(results: dict, numbers: np.ndarray) -> np.ndarray:
    """COCO's 101-point average precision in percent: mAP50, mAP50-95, then each class's AP50."""
    rows, truth = (np.concatenate(part) for part in zip(*(results[number] for number in numbers), strict=True))
    rows, table = rows[np.argsort(-rows[:, 1], kind="stable")], np.full((len(CLASSES), len(IOUS)), np.nan)
    for kind in np.unique(truth).astype(int):
        for column, right in enumerate(rows[rows[:, 0] == kind, 2:].cumsum(0).T):
            best = np.maximum.accumulate(np.append(right / np.arange(1, len(right) + 1), 0)[::-1])[::-1]
            table[kind, column] = 100 * best[np.searchsorted(right / (truth == kind).sum(), RECALLS)].mean()
    return np.array([np.nanmean(table[:, 0]), np.nanmean(table), *table[:, 0]])


def score(folder: Path, models: Path) -> None:
    numbers = np.sort([int(path.stem) for path in (folder / "raw/images/test").iterdir()])
    print(f"{'model':16}{'pictures':10}" + "".join(f"{name:>12}" for name in ["mAP50", "mAP50-95", *CLASSES]))
    results = {}
    for trained, shown in itertools.product(KINDS, KINDS):
        paths = sorted(models.glob(f"{trained}*.onnx"))
        results[trained, shown] = each = [tested_on(path, folder / shown) for path in paths]
        table = [precisions(result, numbers) for result in each]
        for name, row in zip([*(path.stem for path in paths), "  mean"], [*table, np.mean(table, 0)], strict=True):
            print(f"{name:16}{shown:10}" + "".join(f"{value:12.1f}" for value in row))
    runs, random, gains = runs_of(numbers), np.random.default_rng(0), []
    for draw in random.integers(len(runs), size=(DRAWS, len(runs))):
        drawn = np.concatenate([runs[index] for index in draw])
        raw, enhanced = (np.mean([precisions(result, drawn) for result in results[kind, kind]], 0) for kind in KINDS)
        gains.append(enhanced - raw)
    print(f"enhanced less raw, over {DRAWS} redraws of the {len(runs)} runs of frames:")
    for share in (2.5, 97.5):
        print(f"{share:25}%" + "".join(f"{value:12.1f}" for value in np.nanpercentile(gains, share, axis=0)))


if __name__ == "__main__":
    {"split": split, "score": score}[sys.argv[1]](*map(Path, sys.argv[2:]))
