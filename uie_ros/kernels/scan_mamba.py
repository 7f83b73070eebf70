"""The selective scan through mamba-ssm's CUDA kernel, which needs each direction as a copy with the steps last."""

from __future__ import annotations

from mamba_ssm.ops.selective_scan_interface import selective_scan_fn
from torch import Tensor

from uie_ros.kernels.scan_portable import merged, unfolded


def arguments(u: Tensor, delta: Tensor, A: Tensor, B: Tensor, C: Tensor, D: Tensor, order: Tensor) -> list[Tensor]:
    """For `selective_scan_fn`, to which a direction is a group of channels."""
    values, delta, B, C = (x.to(u.dtype).permute(0, 2, 3, 1).contiguous() for x in unfolded(u, delta, B, C, order))
    return [values.flatten(1, 2), delta.flatten(1, 2), A.float().mT.flatten(0, 1), B, C, D.float().flatten()]


def scan(u: Tensor, delta: Tensor, A: Tensor, B: Tensor, C: Tensor, D: Tensor, order: Tensor) -> Tensor:
    """See `uie_ros.kernels.scan`."""
    y = selective_scan_fn(*arguments(u, delta, A, B, C, D, order))
    return merged(y.unflatten(1, D.shape).permute(0, 3, 1, 2), order).to(u.dtype)
