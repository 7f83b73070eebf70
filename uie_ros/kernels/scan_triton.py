"""The selective scan in Triton, parallel over chunks of the sequence so that one picture fills a GPU.

Each chunk is first scanned from a zero state; a prefix scan over those summaries gives every chunk its true starting
state; then the chunks run again for their outputs. Directions are read in place, through `order`. Gradients take the
same route backwards. No atomics are used, so results repeat exactly.

A program is one warp, with a channel to each thread. Loads have no masks: with them, Triton spreads a channel's
states over several threads, and every step pays for shuffles.
"""

from __future__ import annotations

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor
from torch.autograd.function import once_differentiable
from torch.nn.functional import pad
from triton.language import constexpr

BLOCK = 32  # channels to a program
PROGRAMS = 2048  # enough to fill a large GPU; also the most that keep recomputed states in memory at once
LONGEST_CHUNK = 128
GROUP = 8  # steps whose inputs are requested together
REGISTERS = 128  # to a thread: with more, too few warps are resident to hide the loads


def scan(u: Tensor, delta: Tensor, A: Tensor, B: Tensor, C: Tensor, D: Tensor, order: Tensor) -> Tensor:
    """See `uie_ros.kernels.scan`."""
    states, channels = A.shape[1:]
    if spare := -channels % BLOCK:
        u, delta, A, D = (pad(x, (0, spare)) for x in (u, delta, A, D))
    if spare := (1 << (states - 1).bit_length()) - states:
        A, B, C = pad(A, (0, 0, 0, spare)), pad(B, (0, spare)), pad(C, (0, spare))
    return _Scan.apply(*(x.contiguous() for x in (u, delta, A.float(), B, C, D.float(), order)))[..., :channels]


class _Plan:
    """How one call is cut into programs: by batch item, direction, chunk and block of channels."""

    def __init__(self, delta: Tensor, A: Tensor) -> None:
        batch, self.length, directions, channels = delta.shape
        self.blocks, states = channels // BLOCK, A.shape[1]
        # Short chunks fill the device; long ones spend less on carrying the state.
        self.chunk = min(max(1 << (delta.numel() // (2 * BLOCK * PROGRAMS)).bit_length(), 16), LONGEST_CHUNK)
        self.chunks = -(-self.length // self.chunk)
        self.programs = batch * directions * self.chunks * self.blocks
        self.shape = batch, directions, self.chunks, states, channels
        self.sizes = {"K": directions, "N": states, "E": channels}
        self.tile = self.sizes | {"BLOCK": BLOCK, "CHUNK": self.chunk, "num_warps": 1}

    def sweep(self, job: str, inputs: tuple[Tensor, ...], states: Tensor, out: Tensor) -> None:
        arguments = *inputs, states, out, self.length
        _sweep[(self.programs,)](*arguments, JOB=job, GROUP=GROUP, maxnreg=REGISTERS, **self.tile)

    def entering(self, inputs: tuple[Tensor, ...], back: bool) -> Tensor:
        """The state, or going `back` its gradient, on entering each chunk."""
        A, (batch, directions, chunks, states, channels) = inputs[2], self.shape
        local, carried = A.new_empty(self.shape), A.new_empty(self.shape)
        elapsed = A.new_empty(batch, directions, chunks, channels)
        self.sweep("gradient" if back else "state", inputs, local, elapsed)
        grid = batch * directions, states * channels // 16
        _carry[grid](A, local, elapsed, carried, chunks, BACK=back, **self.sizes, ROWS=64, COLUMNS=16)
        return carried


class _Scan(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, *inputs: Tensor) -> Tensor:
        u, delta, A, *_ = inputs
        plan = _Plan(delta, A)
        with torch.cuda.device_of(u):
            starts, y = plan.entering(inputs, back=False), A.new_empty(delta.shape)
            plan.sweep("output", inputs, starts, y)
        ctx.save_for_backward(*inputs, starts)
        return y.sum(2).to(u.dtype)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, dy: Tensor) -> tuple[Tensor | None, ...]:
        _, delta, A, B, C, D, order, _ = ctx.saved_tensors
        plan, dy = _Plan(delta, A), dy.contiguous()
        ends = plan.entering((dy, delta, A, C, C, D, order), back=True)
        du, ddelta, dA = A.new_empty(delta.shape), torch.empty_like(delta), A.new_empty(plan.shape)
        dB, dC = A.new_empty(2, *B.shape[:3], plan.blocks, B.shape[3])
        dD = A.new_empty(*plan.shape[:3], plan.shape[4])
        scratch = A.new_empty(min(plan.programs, PROGRAMS), plan.chunk, A.shape[1], BLOCK)
        arguments = *ctx.saved_tensors, ends, dy, scratch, du, ddelta, dA, dB, dC, dD, plan.length
        for first in range(0, plan.programs, PROGRAMS):
            _gradients[(min(plan.programs - first, PROGRAMS),)](*arguments, first, **plan.tile)
        return du.sum(2), ddelta, dA.sum((0, 2)), dB.sum(3), dC.sum(3), dD.sum((0, 2)), None


@triton.jit
def _locate(
    program: tl.tensor, length: tl.tensor, K: constexpr, N: constexpr, E: constexpr, BLOCK: constexpr,
    CHUNK: constexpr,
) -> tl.tuple:  # fmt: skip
    """A program's first row of u, direction, first step, place among the chunks, and its states and channels."""
    chunks, slot = tl.cdiv(length, CHUNK), program // (E // BLOCK)
    n, e = tl.arange(0, N)[:, None], program % (E // BLOCK) * BLOCK + tl.arange(0, BLOCK)[None, :]
    return (
        (slot // (chunks * K)).to(tl.int64) * length,
        slot // chunks % K,
        slot % chunks * CHUNK,
        slot.to(tl.int64),
        n,
        e,
    )


@triton.jit
def _read(array: tl.tensor, row: tl.tensor, columns: tl.tensor, WIDTH: constexpr) -> tl.tensor:
    return tl.load(array + row * WIDTH + columns).to(tl.float32)


@triton.jit
def _position(order: tl.tensor, t: tl.tensor, length: tl.tensor) -> tl.tensor:
    """Where step t is; beyond either end of the sequence, where the nearest step is."""
    return tl.load(order + tl.maximum(tl.minimum(t, length - 1), 0))


@triton.jit
def _inputs(
    u: tl.tensor, delta: tl.tensor, B: tl.tensor, C: tl.tensor, p: tl.tensor, n: tl.tensor, e: tl.tensor,
    K: constexpr, N: constexpr, E: constexpr,
) -> tl.tuple:  # fmt: skip
    return p, _read(u, p, e, E), _read(delta, p, e, K * E), _read(B, p, n, K * N), _read(C, p, n, K * N)


@triton.jit
def _sweep(
    u: tl.tensor, delta: tl.tensor, A: tl.tensor, B: tl.tensor, C: tl.tensor, D: tl.tensor, order: tl.tensor,
    states: tl.tensor, out: tl.tensor, length: tl.tensor, JOB: constexpr, GROUP: constexpr, K: constexpr,
    N: constexpr, E: constexpr, BLOCK: constexpr, CHUNK: constexpr,
) -> None:  # fmt: skip
    """Run through one chunk. By JOB:

    "state":     from zero; leaves the last state in `states`, and the sum of delta in `out`
    "gradient":  the same backwards, with dy for u and C for B
    "output":    from `states`; leaves y in `out`
    """
    base, k, start, slot, n, e = _locate(tl.program_id(0), length, K, N, E, BLOCK, CHUNK)
    row = base * K + k
    u, delta, B, C, order = u + base * E, delta + row * E, B + row * N, C + row * N, order + k * length
    rate, skip = _read(A, k * N + n, e, E) * 1.4426950408889634, _read(D, k, e, E)
    h = _read(states, slot * N + n, e, E) if JOB == "output" else tl.zeros((N, BLOCK), tl.float32)
    elapsed = tl.zeros((1, BLOCK), tl.float32)
    way: constexpr = -1 if JOB == "gradient" else 1
    if JOB == "gradient":
        start += CHUNK - 1
    places = ()
    for j in tl.static_range(GROUP):
        places += (_position(order, start + way * j, length),)  # type: ignore[assignment]
    for i in tl.range(0, CHUNK, GROUP, loop_unroll_factor=2):
        group, next_places = (), ()
        for j in tl.static_range(GROUP):
            group += (_inputs(u, delta, B, C, places[j], n, e, K, N, E),)  # type: ignore[assignment]
            next_places += (_position(order, start + way * (i + GROUP + j), length),)  # type: ignore[assignment]
        for j in tl.static_range(GROUP):
            p, value, step, b, c = group[j]  # type: ignore[var-annotated]
            live = tl.full((1, 1), start + way * (i + j), tl.int32) < length
            step = tl.where(live, step, 0.0)
            decay = tl.exp2(step * rate)
            h = decay * (h + tl.where(live, value, 0.0) * b) if JOB == "gradient" else decay * h + step * value * b
            elapsed += step
            if JOB == "output":
                tl.store(out + row * E + p * (K * E) + e, tl.sum(h * c, 0, keep_dims=True) + skip * value, live)
        places = next_places
    if JOB != "output":
        tl.store(states + (slot * N + n) * E + e, h)
        tl.store(out + slot * E + e, elapsed)


@triton.jit
def _compose(decay1: tl.tensor, state1: tl.tensor, decay2: tl.tensor, state2: tl.tensor) -> tl.tuple:
    return decay1 * decay2, decay2 * state1 + state2


@triton.jit
def _carry(
    A: tl.tensor, local: tl.tensor, elapsed: tl.tensor, carried: tl.tensor, chunks: tl.tensor, BACK: constexpr,
    K: constexpr, N: constexpr, E: constexpr, ROWS: constexpr, COLUMNS: constexpr,
) -> None:  # fmt: skip
    sequence = tl.program_id(0).to(tl.int64)
    rows, columns = tl.arange(0, ROWS)[:, None], tl.program_id(1) * COLUMNS + tl.arange(0, COLUMNS)[None, :]
    rate = _read(A, sequence % K, columns, N * E)
    h, done = tl.zeros((1, COLUMNS), tl.float32), 0
    while done < chunks:
        turn = done + rows
        slot = sequence * chunks + (chunks - 1 - turn if BACK else turn)
        previous, exists = slot + 1 if BACK else slot - 1, (turn > 0) & (turn < chunks)
        decay = tl.exp(rate * tl.load(elapsed + previous * E + columns % E, exists, 0.0))
        states = tl.load(local + previous * (N * E) + columns, exists, 0.0)
        decay, states = tl.associative_scan((decay, states), 0, _compose)
        states += decay * h
        tl.store(carried + slot * (N * E) + columns, states, turn < chunks)
        h = tl.sum(tl.where(rows == ROWS - 1, states, 0.0), 0, keep_dims=True)
        done += ROWS


@triton.jit
def _gradients(
    u: tl.tensor, delta: tl.tensor, A: tl.tensor, B: tl.tensor, C: tl.tensor, D: tl.tensor, order: tl.tensor,
    starts: tl.tensor, ends: tl.tensor, dy: tl.tensor, scratch: tl.tensor, du: tl.tensor, ddelta: tl.tensor,
    dA: tl.tensor, dB: tl.tensor, dC: tl.tensor, dD: tl.tensor, length: tl.tensor, first: tl.tensor, K: constexpr,
    N: constexpr, E: constexpr, BLOCK: constexpr, CHUNK: constexpr,
) -> None:  # fmt: skip
    """Recompute one chunk's states into `scratch`, then go back through them."""
    program = first + tl.program_id(0)
    base, k, start, slot, n, e = _locate(program, length, K, N, E, BLOCK, CHUNK)
    rate, skip, steps = _read(A, k * N + n, e, E), _read(D, k, e, E), tl.minimum(length - start, CHUNK)
    order, delta, B, C = order + k * length + start, delta + k * E, B + k * N, C + k * N
    scratch += (tl.program_id(0).to(tl.int64) * CHUNK * N + n) * BLOCK + tl.arange(0, BLOCK)[None, :]
    h = _read(starts, slot * N + n, e, E)
    for i in range(steps):
        tl.store(scratch + i * N * BLOCK, h)
        _p, value, step, b, _c = _inputs(u, delta, B, C, base + tl.load(order + i), n, e, K, N, E)
        h = tl.exp(step * rate) * h + step * value * b
    tl.debug_barrier()
    later = _read(ends, slot * N + n, e, E)
    drate, dskip = tl.zeros((N, BLOCK), tl.float32), tl.zeros((1, BLOCK), tl.float32)
    for i in range(steps - 1, -1, -1):
        p, value, step, b, c = _inputs(u, delta, B, C, base + tl.load(order + i), n, e, K, N, E)
        row, out, before = p * K + k, _read(dy, p, e, E), tl.load(scratch + i * N * BLOCK)
        dh = later + out * c
        later = dh * tl.exp(step * rate)
        ddrive = tl.sum(dh * b, 0, keep_dims=True)
        tl.store(du + row * E + e, ddrive * step + out * skip)
        tl.store(ddelta + row * E + e, ddrive * value + tl.sum(later * before * rate, 0, keep_dims=True))
        part = (row * (E // BLOCK) + program % (E // BLOCK)) * N + n
        tl.store(dB + part, tl.sum(dh * (step * value), 1, keep_dims=True))
        tl.store(dC + part, tl.sum(h * out, 1, keep_dims=True))
        drate += later * before * step
        dskip += out * value
        h = before
    tl.store(dA + (slot * N + n) * E + e, drate)
    tl.store(dD + slot * E + e, dskip)
