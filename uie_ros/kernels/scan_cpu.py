"""The selective scan in Numba: vectorised over channels, threaded over the batch and the directions."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
from numba import njit
from torch import Tensor
from torch.autograd.function import once_differentiable
from torch.nn.functional import pad

from uie_ros.kernels.lanes import LANES, exp, load, splat, store, total
from uie_ros.kernels.threads import claim, share_out

UPDATES_PER_THREAD = 1_000_000
SEGMENT = 64  # the backward pass keeps one state per segment, and recomputes those between


def scan(u: Tensor, delta: Tensor, A: Tensor, B: Tensor, C: Tensor, D: Tensor, order: Tensor) -> Tensor:
    """See `uie_ros.kernels.scan`."""
    if spare := -u.shape[-1] % LANES:
        u, delta, A, D = (pad(x, (0, spare)) for x in (u, delta, A, D))
        return scan(u, delta, A, B, C, D, order)[..., :-spare]
    return (_Scan.apply if torch.is_grad_enabled() else _values)(u, delta, A, B, C, D, order)


def _arrays(*tensors: Tensor) -> list[np.ndarray]:
    return [np.ascontiguousarray(x.float().numpy(force=True)) for x in tensors]


def _values(*inputs: Tensor) -> Tensor:
    u, delta, A, B, C, D = _arrays(*inputs[:-1])
    y = np.empty((len(u), len(A), *u.shape[1:]), np.float32)
    share_out(_forward, _worth(delta, A), u, delta, A, B, C, D, inputs[-1].numpy(), y)
    return torch.from_numpy(y.sum(1)).to(inputs[0].dtype)


def _worth(delta: np.ndarray, A: np.ndarray) -> int:
    return delta.size * A.shape[1] // UPDATES_PER_THREAD


class _Scan(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, *inputs: Tensor) -> Tensor:
        ctx.save_for_backward(*inputs)
        return _values(*inputs)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, dy: Tensor) -> tuple[Tensor | None, ...]:
        *inputs, order = ctx.saved_tensors
        u, delta, A, B, C, D, out = _arrays(*inputs, dy)
        shapes = delta.shape, delta.shape, (len(u), *A.shape), B.shape, C.shape, (len(u), *D.shape)
        gradients = tuple(np.zeros(shape, np.float32) for shape in shapes)
        share_out(_backward, 4 * _worth(delta, A), u, delta, A, B, C, D, order.numpy(), out, gradients)
        du, ddelta, dA, dB, dC, dD = map(torch.from_numpy, gradients)
        return du.sum(2), ddelta, dA.sum(0), dB, dC, dD.sum(0), None


@njit(forceinline=True)
def _advance(before: Any, after: Any, u: Any, delta: Any, A: Any, B: Any, C: Any, D: Any, at: Any) -> Any:
    """One step of one block of channels, from the state `before` to the state `after`. Returns y."""
    b, p, k, e = at
    value, step = load(u, (b, p, e)), load(delta, at)
    drive, y = step * value, load(D, (k, e)) * value
    for n in range(A.shape[1]):
        h = exp(step * load(A, (k, n, e))) * load(before, (n, e)) + drive * B[b, p, k, n]
        store(after, (n, e), h)
        y += h * C[b, p, k, n]
    return y


@njit(nogil=True, cache=True)
def _forward(counter: Any, u: Any, delta: Any, A: Any, B: Any, C: Any, D: Any, order: Any, y: Any) -> None:
    batch, _, directions, channels = delta.shape
    for task in claim(counter, batch * directions):
        b, k = divmod(task, directions)
        h = np.zeros_like(A[k])
        for p in order[k]:
            for e in range(0, channels, LANES):
                store(y, (b, k, p, e), _advance(h, h, u, delta, A, B, C, D, (b, p, k, e)))


@njit(nogil=True, cache=True)
def _backward(
    counter: Any, u: Any, delta: Any, A: Any, B: Any, C: Any, D: Any, order: Any, dy: Any, gradients: Any
) -> None:
    """Fill the zeroed gradients of u (by direction), delta, A (by batch item), B, C and D (by batch item)."""
    batch, length, directions, channels = delta.shape
    states, segments = A.shape[1], -(-length // SEGMENT)
    du, ddelta, dA, dB, dC, dD = gradients
    for task in claim(counter, batch * directions):
        b, k = divmod(task, directions)
        starts = np.zeros((segments, states, channels), np.float32)
        for t in range((segments - 1) * SEGMENT):
            before, after = starts[(t + SEGMENT - 1) // SEGMENT], starts[t // SEGMENT + 1]
            for e in range(0, channels, LANES):
                _advance(before, after, u, delta, A, B, C, D, (b, order[k, t], k, e))
        h = np.empty((SEGMENT + 1, states, channels), np.float32)
        later = np.zeros_like(A[k])  # the gradient that later steps pass back to the state
        for segment in range(segments - 1, -1, -1):
            positions = order[k, segment * SEGMENT : (segment + 1) * SEGMENT]
            for n in range(states):
                for e in range(0, channels, LANES):
                    store(h, (0, n, e), load(starts, (segment, n, e)))
            for i, p in enumerate(positions):
                for e in range(0, channels, LANES):
                    _advance(h[i], h[i + 1], u, delta, A, B, C, D, (b, p, k, e))
            for i in range(len(positions) - 1, -1, -1):
                p = positions[i]
                for e in range(0, channels, LANES):
                    value, step, out = load(u, (b, p, e)), load(delta, (b, p, k, e)), load(dy, (b, p, e))
                    ddrive, dstep = splat(0), splat(0)
                    for n in range(states):
                        rate = load(A, (k, n, e))
                        dh = load(later, (n, e)) + out * C[b, p, k, n]
                        passed = dh * exp(step * rate)
                        store(later, (n, e), passed)
                        dexponent = passed * load(h, (i, n, e))
                        store(dA, (b, k, n, e), load(dA, (b, k, n, e)) + dexponent * step)
                        dstep += dexponent * rate
                        ddrive += dh * B[b, p, k, n]
                        dB[b, p, k, n] += total(dh * (step * value))
                        dC[b, p, k, n] += total(out * load(h, (i + 1, n, e)))
                    store(du, (b, p, k, e), ddrive * step + out * load(D, (k, e)))
                    store(ddelta, (b, p, k, e), ddrive * value + dstep)
                    store(dD, (b, k, e), load(dD, (b, k, e)) + out * value)
