"""The selective scan: one operator, its definition in plain PyTorch, and the choice of kernel.

Direction k visits the positions in the sequence `order[k]`, and keeps a state h of N values for each of E channels:

    h = exp(delta A) h + delta B u        y = C . h + D u

The result is the sum of the directions' y at each position.

    u      (batch, L, E)         A      (K, N, E), negative
    delta  (batch, L, K, E)      D      (K, E)
    B, C   (batch, L, K, N)      order  (K, L), int64, each row a permutation of the positions
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, lru_cache
from importlib.util import find_spec

import torch
from torch import Tensor

from uie_ros.kernels import scan_cpu


def selective_scan(u: Tensor, delta: Tensor, A: Tensor, B: Tensor, C: Tensor, D: Tensor, order: Tensor) -> Tensor:
    """Scan with the fastest kernel for `u`'s device. The state is float32; the result has `u`'s type."""
    (batch, length, channels), (directions, states) = u.shape, A.shape[:2]
    per_state = (batch, length, directions, states)
    expected = (batch, length, directions, channels), (directions, states, channels), per_state, per_state
    shapes = delta.shape, A.shape, B.shape, C.shape, D.shape, order.shape
    if shapes != (*expected, (directions, channels), (directions, length)):
        raise ValueError(f"delta, A, B, C, D and order do not fit u {tuple(u.shape)}: {[tuple(s) for s in shapes]}")
    return _kernel(u.device.type)(u, delta, A, B, C, D, order)


@cache
def _kernel(device: str) -> Callable[..., Tensor]:
    if device == "cpu":
        return scan_cpu.scan
    if device == "cuda" and find_spec("triton"):
        from uie_ros.kernels import scan_triton

        return scan_triton.scan
    return scan_portable


@lru_cache(maxsize=8)
def four_directions(height: int, width: int, device: torch.device) -> Tensor:
    """SS2D's orders over a row-major picture: rows, columns, and each reversed."""
    with torch.inference_mode(False):  # the cached tensor also serves training
        rows = torch.arange(height * width, device=device)
        columns = rows.view(height, width).T.flatten()
        return torch.stack([rows, columns, rows.flip(0), columns.flip(0)])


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


def scan_portable(
    u: Tensor,
    delta: Tensor,
    A: Tensor,
    B: Tensor,
    C: Tensor,
    D: Tensor,
    order: Tensor,
    solve: Callable[[Tensor, Tensor], Tensor] = by_halving,
) -> Tensor:
    """The definition that every kernel is tested against. It runs on any device, and in float64."""
    direction = torch.arange(len(order), device=u.device)
    precise = torch.promote_types(u.dtype, torch.float32)
    delta, B, C = (x[:, order.T, direction].to(precise) for x in (delta, B, C))
    values = u[:, order.T].to(precise)
    states = solve(torch.exp(delta.unsqueeze(3) * A), (delta * values).unsqueeze(3) * B.unsqueeze(4))
    y = (states * C.unsqueeze(4)).sum(3) + D * values
    return y[:, order.argsort(1).T, direction].sum(2).to(u.dtype)
