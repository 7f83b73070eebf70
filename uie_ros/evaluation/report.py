"""The HTML report: one file, whose size does not depend on the length of the footage."""

from __future__ import annotations

import base64
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from uie_ros.evaluation.gallery import MOMENT, Gallery
from uie_ros.evaluation.metrics import METRICS
from uie_ros.evaluation.scores import Scores, Track
from uie_ros.indices import Degradation
from uie_ros.text import printable

POINTS = 240  # the most in a line over time
PROBLEMS = 20


class Chart(NamedTuple):
    """One index over time, from 0 to `top`. By model: its mean and its range, as SVG points in a 1000 by 1000 box."""

    top: float
    ticks: list[str]
    lines: dict[str, tuple[str, str]]


def write_report(path: Path, scores: Scores, gallery: Gallery) -> None:
    pages = Environment(
        loader=PackageLoader(__package__, "."),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=lambda value: value if isinstance(value, Markup) else printable(value),
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters.update(jpeg=_jpeg, outlines=_outlines)
    models = list(dict.fromkeys(["none", *scores.models]))
    timelines = {camera: _timeline(track, models) for camera, track in scores.tracks.items() if track.seconds}
    page = pages.get_template("report.html").render(
        scores=scores,
        gallery=gallery,
        title=scores.source.resolve().name,
        models=models,
        choices=models[1:] or models,
        timelines=timelines,
        METRICS=METRICS,
        INDICES=Degradation._fields,
        PROBLEMS=PROBLEMS,
        MOMENT=MOMENT,
    )
    path.write_text(page, encoding="utf-8")


def _jpeg(bgr: np.ndarray) -> Markup:
    encoded = cv2.imencode(".jpg", bgr, (cv2.IMWRITE_JPEG_QUALITY, 82))[1]
    return Markup("data:image/jpeg;base64," + base64.b64encode(encoded.tobytes()).decode())


def _points(x: np.ndarray, y: np.ndarray) -> str:
    return " ".join(f"{1000 * across:.0f},{1000 * (1 - up):.0f}" for across, up in zip(x, y, strict=True))


def _outlines(histogram: np.ndarray) -> list[str]:
    """Blue, green and red. Heights are square roots, so that a spike at black does not flatten the rest."""
    x = np.r_[0, np.linspace(0, 1, histogram.shape[1]), 1]
    return [_points(x, np.r_[0, heights, 0]) for heights in np.sqrt(histogram / histogram.max())]


def _timeline(track: Track, models: list[str]) -> dict[str, Chart]:
    """A chart for each index over time; or over frame numbers, if the camera's clock stood still or went back."""
    x = np.array(track.seconds) - track.seconds[0]
    if x[-1] > 0 and (np.diff(x) >= 0).all():
        ticks = [_clock(seconds, x[-1]) for seconds in np.linspace(0, x[-1], 3)]
    else:
        x = np.arange(len(x), dtype=float)
        ticks = [f"frame {track.names[row]}" for row in (0, len(x) // 2, -1)]
    x /= x[-1] or 1
    _, starts, counts = np.unique((x * (POINTS - 1)).round(), return_index=True, return_counts=True)
    x = np.add.reduceat(x, starts) / counts

    def line(values: np.ndarray) -> tuple[str, str]:
        low, high, total = (way.reduceat(values, starts) for way in (np.minimum, np.maximum, np.add))
        return _points(x, total / counts), _points(np.r_[x, x[::-1]], np.r_[low, high[::-1]])

    def chart(index: str) -> Chart:
        columns = {model: np.array(track.columns[model, index]) for model in models}
        top = next(top for top in (0.1, 0.2, 0.5, 1) if all(column.max() <= top for column in columns.values()))
        return Chart(top, ticks, {model: line(column / top) for model, column in columns.items()})

    return {index: chart(index) for index in Degradation._fields}


def _clock(seconds: float, length: float) -> str:
    return f"{seconds:.3g} s" if length < 120 else "{}:{:02} min".format(*divmod(round(seconds), 60))
