"""Time the selective scan's forward pass at batch 1, four directions and 16 states.

python -m benchmarks.scan cpu      against a PyTorch loop
python -m benchmarks.scan cuda     against the portable path and, where installed, mamba-ssm
"""

from __future__ import annotations

import statistics
import sys
import timeit
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec

import torch
from torch import Tensor

from uie_ros.kernels.scan import four_directions, scan_portable, selective_scan, step_by_step

SHAPES = {
    "cpu": [(64, 64), (32, 160)],
    "cuda": [(64, 64), (64, 384), (128, 192), (256, 96), (256, 64)],
}  # side, channels


def milliseconds(run: Callable[[], object], device: torch.device) -> float:
    """The median; on CUDA, of graph replays, so that no side pays for Python."""
    run()
    if device.type == "cpu":
        return statistics.median(timeit.repeat(run, number=1, repeat=15)) * 1e3
    from triton.testing import do_bench_cudagraph

    return do_bench_cudagraph(run, return_mode="median")


def mamba(u: Tensor, delta: Tensor, A: Tensor, B: Tensor, C: Tensor, D: Tensor, order: Tensor) -> dict[str, Callable]:
    """mamba-ssm's kernel alone, and with the unfolding of u and the merging of y that SS2D needs around it."""
    from mamba_ssm.ops.selective_scan_interface import selective_scan_fn

    side, direction = round(u.shape[1] ** 0.5), torch.arange(4, device=u.device)
    delta, B, C = (x[:, order.T, direction].permute(0, 2, 3, 1).contiguous() for x in (delta, B, C))
    rest = delta.flatten(1, 2), A.mT.flatten(0, 1).contiguous(), B, C, D.flatten()
    planes = u.mT.contiguous()

    def turned(x: Tensor) -> Tensor:
        return x.unflatten(2, (side, side)).mT.flatten(2)

    def unfold() -> Tensor:
        forwards = torch.cat([planes, turned(planes)], 1)
        return torch.cat([forwards, forwards.flip(2)], 1)

    def whole() -> Tensor:
        forwards, backwards = selective_scan_fn(unfold(), *rest).chunk(2, 1)
        rows, columns = (forwards + backwards.flip(2)).chunk(2, 1)
        return (rows + turned(columns)).mT

    return {"mamba-ssm as SS2D": whole, "mamba-ssm kernel": partial(selective_scan_fn, unfold(), *rest)}


@torch.no_grad()
def main(device: torch.device) -> None:
    print(torch.cuda.get_device_name() if device.type == "cuda" else f"{torch.get_num_threads()} threads")
    for side, channels in SHAPES[device.type]:
        length, draw = side * side, partial(torch.rand, device=device)
        u, delta, A = draw(1, length, channels) - 0.5, draw(1, length, 4, channels) / 10, -16 * draw(4, 16, channels)
        B, C = draw(2, 1, length, 4, 16) - 0.5
        arguments = u, delta, A, B, C, draw(4, channels), four_directions(side, side, device)
        rivals: dict[str, Callable] = {"portable": partial(scan_portable, *arguments)}
        if device.type == "cpu":
            rivals["loop"] = partial(scan_portable, *arguments, step_by_step)
        elif find_spec("mamba_ssm"):
            rivals |= mamba(*arguments)
            torch.testing.assert_close(rivals["mamba-ssm as SS2D"](), selective_scan(*arguments), rtol=1e-3, atol=1e-3)
        ours = milliseconds(partial(selective_scan, *arguments), device)
        ratios = ", ".join(f"{milliseconds(run, device) / ours:.1f}x {name}" for name, run in rivals.items())
        print(f"length {length}, {channels} channels: {ours:.3f} ms, {ratios}")


if __name__ == "__main__":
    main(torch.device(sys.argv[1]))
