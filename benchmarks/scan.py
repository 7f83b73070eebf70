"""The scan against rivals that are no back ends, and so are not in `uie bench`.

python -m benchmarks.scan cpu      against a PyTorch loop
python -m benchmarks.scan cuda     against mamba-ssm with the cheapest unfolding and merging that SS2D allows
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

from uie_ros.bench.scans import SHAPES, problem, time_call
from uie_ros.kernels import scan, scan_portable


def mamba_as_ss2d(arguments: list[Tensor], side: int) -> Callable[[], Tensor]:
    """Only u and y are moved: a network written for mamba-ssm would make delta, B and C in its order."""
    from uie_ros.kernels import scan_mamba

    planes, (_, *rest) = arguments[0].mT.contiguous(), scan_mamba.arguments(*arguments)

    def turned(x: Tensor) -> Tensor:
        return x.unflatten(2, (side, side)).mT.flatten(2)

    def run() -> Tensor:
        both = torch.cat([planes, turned(planes)], 1)
        forwards, backwards = scan_mamba.selective_scan_fn(torch.cat([both, both.flip(2)], 1), *rest).chunk(2, 1)
        rows, columns = (forwards + backwards.flip(2)).chunk(2, 1)
        return rows + turned(columns)

    torch.testing.assert_close(run().mT, scan.selective_scan(*arguments), rtol=1e-3, atol=1e-3)
    return run


def main(device: torch.device) -> None:
    if device.type == "cuda" and "mamba-ssm" not in scan.installed("cuda"):
        print("mamba-ssm is not installed")
        return
    for side, channels in SHAPES[device.type]:
        arguments = problem(side, channels, device)
        loop = partial(scan_portable.scan, *arguments, scan_portable.step_by_step)
        ours = time_call(partial(scan.selective_scan, *arguments), device)
        rival = time_call(loop if device.type == "cpu" else mamba_as_ss2d(arguments, side), device)
        print(f"length {side * side}, {channels} channels: {ours:.3f} ms, {rival / ours:.1f} times faster")


if __name__ == "__main__":
    main(torch.device(sys.argv[1]))
