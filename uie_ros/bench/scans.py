"""Timing the selective scan's forward pass in each back end: float32, batch 1, four directions and 16 states."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial

import torch
from torch import Tensor

from uie_ros.bench.frames import Row
from uie_ros.engines.choice import describe, milliseconds
from uie_ros.kernels import scan
from uie_ros.kernels.graphs import REHEARSALS, Replayed

# The picture's side, and the channels.
SHAPES = {"cpu": [(64, 64)], "cuda": [(64, 64), (64, 384), (128, 192), (256, 96), (256, 64)]}
REPEATS = 20  # in one CUDA graph, so that no back end pays for Python


def problem(side: int, channels: int, device: torch.device) -> list[Tensor]:
    length, draw = side * side, partial(torch.rand, device=device)
    u, delta, A = draw(1, length, channels) - 0.5, draw(1, length, 4, channels) / 10, -16 * draw(4, 16, channels)
    B, C = draw(2, 1, length, 4, 16) - 0.5
    return [u, delta, A, B, C, draw(4, channels), scan.four_directions(side, side, device)]


@torch.inference_mode()
def time_call(work: Callable[[], Tensor], device: torch.device) -> float:
    """In milliseconds."""
    if device.type == "cpu":
        work()
        return milliseconds(work)
    replayed = Replayed(lambda: torch.stack([work().flatten()[0] for _ in range(REPEATS)]), device)
    for _ in range(REHEARSALS):
        replayed().cpu()
    return milliseconds(lambda: replayed().cpu()) / REPEATS


def time_scans(device: torch.device) -> Iterator[Row]:
    for side, channels in SHAPES[device.type]:
        arguments = problem(side, channels, device)
        row = {"device": str(device), "length": side * side, "channels": channels}
        for name in scan.installed(device.type):
            try:
                yield row | {"back_end": name, "ms": time_call(partial(scan.back_end(name), *arguments), device)}
                if name == "mamba-ssm":
                    from uie_ros.kernels import scan_mamba

                    alone = partial(scan_mamba.selective_scan_fn, *scan_mamba.arguments(*arguments))
                    yield row | {"back_end": "mamba-ssm's kernel alone", "ms": time_call(alone, device)}
            except Exception as error:  # the other back ends may yet work
                yield row | {"back_end": name, "fault": describe(error)}
