"""Thumbnails to grids, in PyTorch."""

from __future__ import annotations

import copy
from collections.abc import Callable
from functools import partial
from typing import TypeVar

import torch
from torch import Tensor, nn

from uie_ros.kernels import scan
from uie_ros.kernels.graphs import Replayed
from uie_ros.kernels.threads import one_thread
from uie_ros.models.network import Network
from uie_ros.transforms import Array, Transforms

Result = TypeVar("Result")


class TorchRunner:
    """On CUDA, one thumbnail's work is replayed as a graph, whose result the next call overwrites."""

    def __init__(self, network: Network, device: torch.device, back_end: str, half: bool = False) -> None:
        self.name = f"{'float16' if half else 'float32'} network on {device}"
        if network.scans:
            self.name += f" with the {back_end} scan"
        self.device, self.thumbnail, self.half, self._scan = device, network.thumbnail, half, scan.back_end(back_end)
        if device.type != "cpu" or half:
            network = copy.deepcopy(network).to(device)
            for layer in network.modules():
                # Autocast would convert these anew for each frame. Everything else stays float32.
                if isinstance(layer, nn.Linear | nn.Conv2d):
                    layer.to(torch.float16 if half else torch.float32, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.network = network
        self._small = torch.empty(1, self.thumbnail, self.thumbnail, 3, device=device)
        self._replayed = Replayed(partial(self.prepared(network.correction), self._small), device)

    def prepared(self, work: Callable[[Tensor], Result]) -> Callable[[Tensor], Result]:
        """`work`, under this runner's precision and back end."""
        kernel, kind, half = self._scan, self.device.type, self.half

        def run(picture: Tensor) -> Result:
            with scan.using(kernel):
                if not half:
                    return work(picture)
                with torch.autocast(kind, torch.float16, cache_enabled=False):
                    return work(picture)

        return run

    @one_thread()
    @torch.inference_mode()
    def __call__(self, small: Array) -> Transforms:
        self._small.copy_(torch.as_tensor(small))
        grid, scene, black, *_ = self._replayed()
        return Transforms(grid[0].float(), scene[0], None if black is None else black.flatten())
