"""The selective scan in Triton, parallel over chunks of the sequence so that one picture fills a GPU.

Each chunk is first scanned from a zero state; a prefix scan over those summaries gives every chunk its true starting
state; then the chunks run again for their outputs. Directions are read in place, through `order`. Gradients take the
same route backwards. No atomics are used, so results repeat exactly.
"""

from __future__ import annotations

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor
from torch.autograd.function import once_differentiable

BLOCK = 32  # channels to a program: one warp
WAVE = 4096  # gradient programs launched at once, which bounds the memory for their recomputed states


def scan(u: Tensor, delta: Tensor, A: Tensor, B: Tensor, C: Tensor, D: Tensor, order: Tensor) -> Tensor:
    """See `uie_ros.kernels.scan`."""
    return _Scan.apply(*(x.contiguous() for x in (u, delta, A.float(), B, C, D.float(), order)))


def _chunk(values: int) -> int:
    """Steps to a program: short chunks fill the device, long ones spend less on carrying the state."""
    return 16 if values <= 500_000 else 64


class _Plan:
    """How one call is cut into programs: by batch item, direction, chunk and block of channels."""

    def __init__(self, delta: Tensor, A: Tensor) -> None:
        self.batch, self.length, self.directions, channels = delta.shape
        states, chunk = A.shape[1], _chunk(self.batch * self.length * channels)
        self.chunks, self.blocks = -(-self.length // chunk), -(-channels // BLOCK)
        self.programs = self.batch * self.directions * self.chunks * self.blocks
        self.shape = self.batch, self.directions, self.chunks, states, channels
        self.sizes = {"K": self.directions, "N": states, "E": channels}
        self.tile = self.sizes | {"STATES": 1 << (states - 1).bit_length(), "BLOCK": BLOCK, "CHUNK": chunk}

    def entering(self, x: Tensor, delta: Tensor, A: Tensor, weights: Tensor, order: Tensor, back: bool) -> Tensor:
        """The state (from u and B), or going `back` its gradient (from dy and C), on entering each chunk."""
        local, carried = A.new_empty(self.shape), A.new_empty(self.shape)
        elapsed = A.new_empty(*self.shape[:3], self.shape[4])
        arguments = x, delta, A, weights, order, local, elapsed, self.length
        _summarise[(self.programs,)](*arguments, BACK=back, **self.tile, num_warps=1)
        grid = self.batch * self.directions, -(-self.shape[3] * self.shape[4] // 16)
        _carry[grid](A, local, elapsed, carried, self.chunks, BACK=back, **self.sizes, ROWS=128, COLUMNS=16)
        return carried


class _Scan(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, *inputs: Tensor) -> Tensor:
        u, delta, A, B, _, _, order = inputs
        plan = _Plan(delta, A)
        starts, y = plan.entering(u, delta, A, B, order, back=False), A.new_empty(delta.shape)
        _outputs[(plan.programs,)](*inputs, starts, y, plan.length, **plan.tile, num_warps=1)
        ctx.save_for_backward(*inputs, starts)
        return y.sum(2).to(u.dtype)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, dy: Tensor) -> tuple[Tensor | None, ...]:
        _, delta, A, B, C, _, order, _ = ctx.saved_tensors
        plan, dy = _Plan(delta, A), dy.contiguous()
        ends = plan.entering(dy, delta, A, C, order, back=True)
        du, ddelta, dA = A.new_empty(delta.shape), torch.empty_like(delta), A.new_empty(plan.shape)
        dB, dC = A.new_empty(2, *B.shape[:3], plan.blocks, B.shape[3])
        dD = A.new_empty(*plan.shape[:3], plan.shape[4])
        scratch = A.new_empty(min(plan.programs, WAVE), plan.tile["CHUNK"], plan.tile["STATES"], BLOCK)
        arguments = *ctx.saved_tensors, ends, dy, scratch, du, ddelta, dA, dB, dC, dD, plan.length
        for first in range(0, plan.programs, WAVE):
            _gradients[(min(plan.programs - first, WAVE),)](*arguments, first, **plan.tile, num_warps=1)
        return du.sum(2), ddelta, dA.sum((0, 2)), dB.sum(3), dC.sum(3), dD.sum((0, 2)), None


@triton.jit
def _locate(
    program, length, K: tl.constexpr, E: tl.constexpr, STATES: tl.constexpr, BLOCK: tl.constexpr, CHUNK: tl.constexpr
):
    """A program's first row of u, direction, first step, place among the chunks, and its states and channels."""
    chunks, blocks = tl.cdiv(length, CHUNK), (E + BLOCK - 1) // BLOCK
    slot = (program // blocks).to(tl.int64)
    n, e = tl.arange(0, STATES)[:, None], program % blocks * BLOCK + tl.arange(0, BLOCK)[None, :]
    return slot // (chunks * K) * length, slot // chunks % K, slot % chunks * CHUNK, slot, n, e


@triton.jit
def _read(array, row, columns, WIDTH: tl.constexpr, live):
    return tl.load(array + row * WIDTH + columns, live & (columns < WIDTH), 0.0).to(tl.float32)


@triton.jit
def _read_state(array, slot, n, e, N: tl.constexpr, E: tl.constexpr):
    return tl.load(array + (slot * N + n) * E + e, (n < N) & (e < E), 0.0)


@triton.jit
def _position(order, k, t, length):
    """Where step t is, and whether it exists. A step past the end reads zeros, which leave the state alone."""
    return tl.load(order + k * length + tl.minimum(t, length - 1)), tl.zeros((1, 1), tl.int64) + t < length


@triton.jit
def _summarise(
    x, delta, A, weights, order, local, elapsed, length,
    BACK: tl.constexpr, K: tl.constexpr, N: tl.constexpr, E: tl.constexpr,
    STATES: tl.constexpr, BLOCK: tl.constexpr, CHUNK: tl.constexpr,
):  # fmt: skip
    base, k, start, slot, n, e = _locate(tl.program_id(0), length, K, E, STATES, BLOCK, CHUNK)
    rate = _read_state(A, k, n, e, N, E) * 1.4426950408889634
    h, time = tl.zeros((STATES, BLOCK), tl.float32), tl.zeros((1, BLOCK), tl.float32)
    for i in tl.range(CHUNK, loop_unroll_factor=4):
        p, live = _position(order, k, start + (CHUNK - 1 - i if BACK else i), length)
        row = (base + p) * K + k
        value, step, weight = (
            _read(x, base + p, e, E, live),
            _read(delta, row, e, E, live),
            _read(weights, row, n, N, live),
        )
        decay = tl.exp2(step * rate)
        h = decay * (h + value * weight) if BACK else decay * h + step * value * weight
        time += step
    tl.store(local + (slot * N + n) * E + e, h, (n < N) & (e < E))
    tl.store(elapsed + slot * E + e, time, e < E)


@triton.jit
def _compose(decay1, state1, decay2, state2):
    return decay1 * decay2, decay2 * state1 + state2


@triton.jit
def _carry(
    A, local, elapsed, carried, chunks,
    BACK: tl.constexpr, K: tl.constexpr, N: tl.constexpr, E: tl.constexpr, ROWS: tl.constexpr, COLUMNS: tl.constexpr,
):  # fmt: skip
    sequence = tl.program_id(0).to(tl.int64)
    rows, columns = tl.arange(0, ROWS)[:, None], tl.program_id(1) * COLUMNS + tl.arange(0, COLUMNS)[None, :]
    rate = tl.load(A + sequence % K * (N * E) + columns, columns < N * E, 0.0)
    h, done = tl.zeros((1, COLUMNS), tl.float32), 0
    while done < chunks:
        turn = done + rows
        slot = sequence * chunks + (chunks - 1 - turn if BACK else turn)
        previous, exists = slot + 1 if BACK else slot - 1, (turn > 0) & (turn < chunks)
        decay = tl.exp(rate * _read(elapsed, previous, columns % E, E, exists))
        decay, states = tl.associative_scan((decay, _read(local, previous, columns, N * E, exists)), 0, _compose)
        states += decay * h
        tl.store(carried + slot * (N * E) + columns, states, (turn < chunks) & (columns < N * E))
        h = tl.sum(tl.where(rows == ROWS - 1, states, 0.0), 0, keep_dims=True)
        done += ROWS


@triton.jit
def _outputs(
    u, delta, A, B, C, D, order, starts, y, length,
    K: tl.constexpr, N: tl.constexpr, E: tl.constexpr, STATES: tl.constexpr, BLOCK: tl.constexpr, CHUNK: tl.constexpr,
):  # fmt: skip
    base, k, start, slot, n, e = _locate(tl.program_id(0), length, K, E, STATES, BLOCK, CHUNK)
    rate, skip = _read_state(A, k, n, e, N, E) * 1.4426950408889634, tl.load(D + k * E + e, e < E, 0.0)
    h = _read_state(starts, slot, n, e, N, E)
    for i in tl.range(CHUNK, loop_unroll_factor=4):
        p, live = _position(order, k, start + i, length)
        row = (base + p) * K + k
        value, step = _read(u, base + p, e, E, live), _read(delta, row, e, E, live)
        h = tl.exp2(step * rate) * h + step * value * _read(B, row, n, N, live)
        out = tl.sum(h * _read(C, row, n, N, live), 0, keep_dims=True) + skip * value
        tl.store(y + row * E + e, out, live & (e < E))


@triton.jit
def _gradients(
    u, delta, A, B, C, D, order, starts, ends, dy, scratch, du, ddelta, dA, dB, dC, dD, length, first,
    K: tl.constexpr, N: tl.constexpr, E: tl.constexpr, STATES: tl.constexpr, BLOCK: tl.constexpr, CHUNK: tl.constexpr,
):  # fmt: skip
    program, blocks = first + tl.program_id(0), (E + BLOCK - 1) // BLOCK
    base, k, start, slot, n, e = _locate(program, length, K, E, STATES, BLOCK, CHUNK)
    rate, skip = _read_state(A, k, n, e, N, E), tl.load(D + k * E + e, e < E, 0.0)
    kept = scratch + (tl.program_id(0).to(tl.int64) * CHUNK * STATES + n) * BLOCK + tl.arange(0, BLOCK)[None, :]
    h = _read_state(starts, slot, n, e, N, E)
    for i in range(CHUNK):
        tl.store(kept + i * STATES * BLOCK, h)
        p, live = _position(order, k, start + i, length)
        row = (base + p) * K + k
        step = _read(delta, row, e, E, live)
        h = tl.exp(step * rate) * h + step * _read(u, base + p, e, E, live) * _read(B, row, n, N, live)
    tl.debug_barrier()
    later = _read_state(ends, slot, n, e, N, E)
    drate, dskip = tl.zeros((STATES, BLOCK), tl.float32), tl.zeros((1, BLOCK), tl.float32)
    for i in range(CHUNK - 1, -1, -1):
        p, live = _position(order, k, start + i, length)
        row = (base + p) * K + k
        value, out = _read(u, base + p, e, E, live), _read(dy, base + p, e, E, live)
        step, before = _read(delta, row, e, E, live), tl.load(kept + i * STATES * BLOCK)
        dh = later + out * _read(C, row, n, N, live)
        later = dh * tl.exp(step * rate)
        ddrive = tl.sum(dh * _read(B, row, n, N, live), 0, keep_dims=True)
        dstep = ddrive * value + tl.sum(later * before * rate, 0, keep_dims=True)
        tl.store(du + row * E + e, ddrive * step + out * skip, live & (e < E))
        tl.store(ddelta + row * E + e, dstep, live & (e < E))
        part = (row * blocks + program % blocks) * N + n
        tl.store(dB + part, tl.sum(dh * (step * value), 1, keep_dims=True), live & (n < N))
        tl.store(dC + part, tl.sum(h * out, 1, keep_dims=True), live & (n < N))
        drate += later * before * step
        dskip += out * value
        h = before
    tl.store(dA + (slot * N + n) * E + e, drate, (n < N) & (e < E))
    tl.store(dD + slot * E + e, dskip, e < E)
