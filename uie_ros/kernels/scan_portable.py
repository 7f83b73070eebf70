"""The selective scan in plain PyTorch: the definition that every kernel is tested against."""

from __future__ import annotations

from collections.abc import Callable

import torch
from torch import Tensor

MOST_STATES = 1 << 26  # solved at once; a paper-size layer has six times as many, and needs several copies of them


def step_by_step(decay: Tensor, drive: Tensor) -> Tensor:
    """h[t] = decay[t] h[t-1] + drive[t] along dimension 1, as written."""
    states = [torch.zeros_like(drive[:, 0])]
    for kept, added in zip(decay.unbind(1), drive.unbind(1), strict=True):
        states.append(kept * states[-1] + added)
    return torch.stack(states[1:], 1)


def by_halving(decay: Tensor, drive: Tensor) -> Tensor:
    """The same in logarithmic depth: solve for the odd steps, two at a time, then fill in the even ones."""
    length = drive.shape[1]
    if length == 1:
        return drive + 0 * decay  # keeps decay in the graph, with its true gradient of zero
    if length % 2:
        return by_halving(*(torch.cat([x, x[:, :1]], 1) for x in (decay, drive)))[:, :length]
    odd = by_halving(decay[:, 1::2] * decay[:, ::2], decay[:, 1::2] * drive[:, ::2] + drive[:, 1::2])
    even = decay[:, ::2] * torch.cat([torch.zeros_like(odd[:, :1]), odd[:, :-1]], 1) + drive[:, ::2]
    return torch.stack([even, odd], 2).flatten(1, 2)


def unfolded(u: Tensor, delta: Tensor, B: Tensor, C: Tensor, order: Tensor) -> list[Tensor]:
    """Copies of those four as (batch, L, K, -1), with each direction in the order of its own steps."""
    rows = _rows(order)
    per_direction = [x.flatten(1, 2).index_select(1, rows) for x in (delta, B, C)]
    return [x.unflatten(1, order.T.shape) for x in (u.index_select(1, order.T.flatten()), *per_direction)]


def merged(y: Tensor, order: Tensor) -> Tensor:
    """An `unfolded` result back in the order of positions, summed over the directions."""
    steps = torch.arange(order.shape[1], device=order.device).expand_as(order)
    return y.flatten(1, 2).index_select(1, _rows(steps.scatter(1, order, steps))).view(y.shape).sum(2)


def _rows(order: Tensor) -> Tensor:
    return (order.T * len(order) + torch.arange(len(order), device=order.device)).flatten()


def scan(
    u: Tensor,
    delta: Tensor,
    A: Tensor,
    B: Tensor,
    C: Tensor,
    D: Tensor,
    order: Tensor,
    solve: Callable[[Tensor, Tensor], Tensor] = by_halving,
) -> Tensor:
    """See `uie_ros.kernels.scan`. It runs on any device, and in float64."""
    precise = torch.promote_types(u.dtype, torch.float32)
    values, delta, B, C = (x.to(precise) for x in unfolded(u, delta, B, C, order))
    groups = (x.split(max(MOST_STATES // B.numel(), 1), -1) for x in (values.unsqueeze(3), delta.unsqueeze(3), A))
    parts = [
        (solve(torch.exp(step * rate), step * value * B.unsqueeze(4)) * C.unsqueeze(4)).sum(3)
        for value, step, rate in zip(*groups, strict=True)
    ]
    return merged(torch.cat(parts, 3) + D * values, order).to(u.dtype)
