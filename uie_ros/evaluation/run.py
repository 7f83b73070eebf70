"""Footage through each model, and the results through the metrics."""

from __future__ import annotations

from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from uie_ros.errors import InputError
from uie_ros.evaluation.baselines import BASELINES
from uie_ros.evaluation.frames import decode, with_references
from uie_ros.evaluation.gallery import Gallery
from uie_ros.evaluation.metrics import score
from uie_ros.evaluation.scores import Score, Scores
from uie_ros.media.shot import Shot

Method = Callable[[Shot, np.ndarray], np.ndarray]
MOST_WORKERS = 4  # more would only wait for the decoder
WAITING_BYTES = 256 << 20  # of enhanced pictures, beyond which the next frame waits for the workers


class Enhanced(NamedTuple):
    shot: Shot
    results: dict[str, np.ndarray]
    reference: np.ndarray | None


def evaluate(
    source: Path,
    models: Sequence[str] = ("sarm",),
    *,
    topics: Sequence[str] = (),
    size: tuple[int, int] | None = None,
    every: int = 1,
    device: str = "auto",
    clarity: float = 1.0,
    gallery: Gallery | None = None,
    advance: Callable[[], None] = lambda: None,
    warn: Callable[[str], None] = lambda problem: None,
) -> Scores:
    """Score every `every`th frame of each camera. A `gallery` gets the pictures, and has the input scored too."""
    scores = Scores(source, list(dict.fromkeys(models)), size, every, clarity)
    methods = {model: _method(model, device, clarity) for model in scores.models + ["none"] * bool(gallery)}
    networks = [method for model, method in methods.items() if model not in BASELINES]
    seen: Counter[str] = Counter()

    def complain(problem: str) -> None:
        scores.problems.append(problem)
        warn(problem)

    def enhanced() -> Iterator[Enhanced]:
        for shot, partner in with_references(source, topics, complain):
            advance()
            chosen = seen[shot.stream] % every == 0
            seen[shot.stream] += 1
            if not chosen and (shot.seconds is None or not networks):
                continue
            try:
                raw, reference = decode(shot, partner, size)
            except InputError as error:
                complain(f"{shot.stream}, frame {shot.name}: {error}" if shot.stream else str(error))
                continue
            if chosen:
                yield Enhanced(shot, {model: method(shot, raw) for model, method in methods.items()}, reference)
            else:
                for network in networks:  # its smoothing needs the frames in between
                    network(shot, raw)

    for frame, by_model in _scored(enhanced()):
        scores.add(frame.shot, by_model)
        if gallery:
            gallery.offer(*frame, by_model)
    if not scores.frames:
        raise InputError(f"{source} has no {'picture that can be scored' if scores.problems else 'pictures'}")
    return scores


def _scored(frames: Iterable[Enhanced]) -> Iterator[tuple[Enhanced, dict[str, Score]]]:
    """In order. Other cores score each frame while the next ones are decoded and enhanced."""

    def job(frame: Enhanced) -> tuple[Enhanced, dict[str, Score]]:
        return frame, {model: score(result, frame.reference) for model, result in frame.results.items()}

    workers = min(torch.get_num_threads(), MOST_WORKERS)
    pending: deque[Future] = deque()
    with ThreadPoolExecutor(workers) as pool:
        for frame in frames:
            pending.append(pool.submit(job, frame))
            room = min(workers, WAITING_BYTES // sum(result.nbytes for result in frame.results.values()))
            while len(pending) > room:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)


def _method(model: str, device: str, clarity: float) -> Method:
    if model in BASELINES:
        return lambda shot, bgr: BASELINES[model](bgr)
    from uie_ros.enhancer import Enhancer

    new_enhancer = partial(Enhancer, model, device, clarity=clarity)
    try:
        spare = [new_enhancer()]  # now, so that a bad model stops the run before it starts
    except InputError as error:
        if Path(model).expanduser().exists() or model not in str(error):
            raise
        raise InputError(f"{error}, nor one of {', '.join(BASELINES)}") from error
    by_camera: dict[str, Enhancer] = defaultdict(lambda: spare.pop() if spare else new_enhancer())
    return lambda shot, bgr: by_camera[shot.stream].enhance(bgr, shot.seconds)
