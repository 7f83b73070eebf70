"""Timing a frame's way through each engine."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch

from uie_ros.engines.choice import (
    Model,
    accelerated,
    in_pytorch,
    milliseconds,
    on_cpu,
    open_model,
    probe_frames,
    trials,
)
from uie_ros.engines.engine import Engine, Settings
from uie_ros.engines.onnx_runner import graph_of
from uie_ros.engines.torch_runner import TorchRunner
from uie_ros.evaluation.baselines import gray_world_clahe
from uie_ros.indices import degradation_indices
from uie_ros.kernels.frame import checked
from uie_ros.kernels.threads import one_thread
from uie_ros.models.architectures import SIZES, build
from uie_ros.models.network import Network

FRAMES, PIXELS = 20, 100_000_000  # at most: enough different frames that none is still in the cache, as with a camera
ROUNDS = 3
STREAMING = Settings(smoothing=0.4)

Row = dict[str, Any]


def open_or_build(model: str) -> Model:
    """Also `sarm:paper` and the like, with untrained weights."""
    architecture, _, size = model.partition(":")
    if size not in SIZES.get(architecture, ()):
        return open_model(model)
    return build(SIZES[architecture][size]).eval().requires_grad_(False)


def time_frames(models: Sequence[str], sizes: Sequence[tuple[int, int]], device: str) -> Iterator[Row]:
    """In milliseconds: a row for each model, engine and size. An engine that fails its check has a `fault` instead."""
    for name, model in [(name, open_or_build(name)) for name in models]:
        offers = dict(accelerated(model, device))
        if isinstance(model, Network) and graph_of(model):
            offers["PyTorch on cpu"] = partial(in_pytorch, model)
        for trial in trials(on_cpu(model), offers):
            row = {"model": name, "engine": trial.name}
            if trial.engine is None:
                yield row | {"fault": trial.fault}
                continue
            for width, height in sizes:
                first, count = probe_frames((width, height))[0], min(PIXELS // (width * height), FRAMES)
                frames = [checked(np.roll(first, number, 1)) for number in range(count)]
                yield row | {"size": f"{width}x{height}"} | _time_engine(trial.engine, frames)


def _time_engine(engine: Engine, frames: list[np.ndarray]) -> Row:
    passes, runner, clock = engine.passes, engine.runner, itertools.count()

    def each(work: Callable[[Any], object], inputs: Sequence[Any]) -> float:
        def run() -> None:
            work(next(coming))
            if runner.device.type == "cuda":
                torch.cuda.synchronize(runner.device)

        coming, times = itertools.cycle(inputs), list[float]()
        while len(times) < ROUNDS and sum(times) < 1000:
            times.append(milliseconds(run, FRAMES))
        return min(times)

    placed = [passes.upload(frame) for frame in frames]
    row = {"upload": each(passes.upload, frames)}
    row["thumbnail"] = each(partial(passes.thumbnail, side=runner.thumbnail), placed)
    small = passes.thumbnail(placed[0], runner.thumbnail)
    with one_thread(), torch.inference_mode():
        row["network"] = each(runner, [small])
        predicted = runner(small)
        row["smoothing"] = each(lambda _: engine.adjusted(predicted, None, next(clock) / 30, STREAMING), [None])
        transforms = engine.adjusted(predicted, None, None, STREAMING)
        if isinstance(runner, TorchRunner) and runner.device.type == "cuda" and not runner.half:
            row["eager_network"] = each(
                runner.prepared(runner.network.grid), [torch.as_tensor(small)[None].to(runner.device)]
            )
    row["transform"] = each(partial(passes.recolour, grid=transforms.grid, black=transforms.black), placed)
    row["whole"] = each(lambda frame: engine.enhance(frame, next(clock) / 30, STREAMING), frames)
    row |= {"indices": each(degradation_indices, frames), "baseline": each(gray_world_clahe, frames)}
    return row | {"speedup": row["baseline"] / row["whole"]}
