"""The scores of one evaluation, a row to each frame, and their JSON, CSV and table."""

from __future__ import annotations

import csv
from array import array
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from uie_ros.evaluation.metrics import METRICS
from uie_ros.media.shot import Shot
from uie_ros.text import cell, printable

Score = dict[str, float]


@dataclass
class Track:
    """The scored frames of one camera, video or folder. `columns` are keyed by model and metric."""

    names: list[str] = field(default_factory=list)
    seconds: array[float] = field(default_factory=lambda: array("d"))  # empty for photos
    columns: dict[tuple[str, str], array[float]] = field(default_factory=lambda: defaultdict(lambda: array("d")))


@dataclass
class Scores:
    source: Path
    models: list[str]
    size: tuple[int, int] | None
    every: int
    clarity: float = 1.0
    metrics: list[str] = field(default_factory=list)
    tracks: dict[str, Track] = field(default_factory=lambda: defaultdict(Track))
    problems: list[str] = field(default_factory=list)

    def add(self, shot: Shot, by_model: dict[str, Score]) -> None:
        track = self.tracks[shot.stream]
        track.names.append(shot.name)
        if shot.seconds is not None:
            track.seconds.append(shot.seconds)
        for model, score in by_model.items():
            self.metrics = list(score)
            for metric, value in score.items():
                track.columns[model, metric].append(value)

    @property
    def frames(self) -> int:
        return sum(len(track.names) for track in self.tracks.values())

    @property
    def protocol(self) -> str:
        size = "resized to {}x{} before enhancing".format(*self.size) if self.size else "at native size"
        chosen = f", one in every {self.every}" if self.every > 1 else ""
        fidelity = "; PSNR and SSIM over RGB" if "psnr" in self.metrics else ""
        clarity = f", at clarity {self.clarity:g}" if self.clarity != 1 else ""
        return f"{self.frames:,} frame{'s' * (self.frames != 1)}{chosen}, {size}{clarity}{fidelity}"

    def mean(self, model: str, camera: str | None = None) -> Score:
        tracks = self.tracks.values() if camera is None else [self.tracks[camera]]
        return {
            metric: float(np.concatenate([track.columns[model, metric] for track in tracks]).mean())
            for metric in self.metrics
        }

    def tables(self, models: Sequence[str]) -> Iterator[tuple[str, dict[str, Score]]]:
        """Each model's means under a title: over everything, then by camera if there are several."""
        several = len(self.tracks) > 1
        yield "All cameras" if several else "", {model: self.mean(model) for model in models}
        for camera in self.tracks if several else ():
            yield camera, {model: self.mean(model, camera) for model in models}

    def summary(self) -> dict[str, Any]:
        """What `--json` prints."""
        cameras = [camera for camera in self.tracks if camera]
        return {
            "input": printable(self.source),
            "frames": self.frames,
            "model": printable(self.models[0]),
            "mean": self.mean(self.models[0]),
            "models": {printable(model): self.mean(model) for model in self.models},
            "cameras": {
                printable(camera): {
                    "frames": len(self.tracks[camera].names),
                    "models": {printable(model): self.mean(model, camera) for model in self.models},
                }
                for camera in cameras
            },
            "protocol": {
                "size": "{}x{}".format(*self.size) if self.size else "native",
                "every": self.every,
                "variants": {metric: METRICS[metric].variant for metric in self.metrics},
            },
            "problems": [printable(problem) for problem in self.problems],
        }

    def write_csv(self, path: Path) -> None:
        """With the byte order mark by which Excel knows UTF-8."""
        with path.open("w", encoding="utf-8-sig", newline="") as file:
            file.write(",".join(["frame", "camera", "seconds", "model", *self.metrics]) + "\r\n")
            # The name leads its line in quotes, so that it is one cell even where semicolons part the columns.
            writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
            for camera, track in self.tracks.items():
                for row, name in enumerate(track.names):
                    seconds = round(track.seconds[row], 6) if track.seconds else ""
                    for model in self.models:
                        values = (round(track.columns[model, metric][row], 6) for metric in self.metrics)
                        writer.writerow([cell(name), cell(camera), seconds, cell(model), *values])
