"""`frame`'s two passes in Triton, for a frame that is on the GPU."""

from __future__ import annotations

import torch
import triton
import triton.language as tl
from torch import Tensor
from triton.language import constexpr

from uie_ros.kernels.frame import KNEE, SAMPLES, SLOPE

BLOCK = 256  # pixels to a program


def thumbnail(frame: Tensor, side: int) -> Tensor:
    small = torch.empty(side, side, 3, dtype=torch.float32, device=frame.device)
    constants = {"SIDE": side, "WHITE": torch.iinfo(frame.dtype).max, "SAMPLES": SAMPLES, "BLOCK": BLOCK}
    with torch.cuda.device_of(frame):
        _thumbnail[(triton.cdiv(side * side, BLOCK),)](frame, small, *frame.shape[:2], **constants)
    return small


def recolour(frame: Tensor, grid: Tensor) -> Tensor:
    out, (height, width, _), white = torch.empty_like(frame), frame.shape, torch.iinfo(frame.dtype).max
    arguments = frame, grid.float().contiguous(), out, height, width, *grid.shape[:2]
    with torch.cuda.device_of(frame):
        _recolour[(triton.cdiv(height * width, BLOCK),)](*arguments, white, KNEE / 255, SLOPE, BLOCK)
    return out


# Sizes are not specialised on, so that a camera which changes its own never waits for the compiler.
@triton.jit(do_not_specialize=["height", "width"])
def _thumbnail(
    frame: tl.tensor, small: tl.tensor, height: tl.tensor, width: tl.tensor, SIDE: constexpr, WHITE: constexpr,
    SAMPLES: constexpr, BLOCK: constexpr,
) -> None:  # fmt: skip
    pixel = (tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)[:, None]).to(tl.int64)
    sample, live = tl.arange(0, SAMPLES * SAMPLES)[None, :], pixel < SIDE * SIDE
    row = (2 * (pixel // SIDE * SAMPLES + sample // SAMPLES) + 1) * height // (2 * SIDE * SAMPLES)
    column = (2 * (pixel % SIDE * SAMPLES + sample % SAMPLES) + 1) * width // (2 * SIDE * SAMPLES)
    for channel in tl.static_range(3):
        levels = tl.load(frame + 3 * (row * width + column) + 2 - channel, live, 0).to(tl.float32)
        tl.store(small + 3 * pixel + channel, tl.sum(levels, 1, keep_dims=True) / (WHITE * SAMPLES * SAMPLES), live)


@triton.jit
def _between(place: tl.tensor, pixels: tl.tensor, cells: tl.tensor) -> tl.tuple:
    """The cells on both sides of a pixel's centre, and the second one's share."""
    position = tl.maximum((place + 0.5) * cells / pixels - 0.5, 0.0)
    first = tl.minimum(position.to(tl.int32), cells - 1)
    return first, tl.minimum(first + 1, cells - 1), position - first


@triton.jit
def _mapped(weights: tl.tensor, red: tl.tensor, green: tl.tensor, blue: tl.tensor, WHITE: constexpr) -> tl.tensor:
    return (
        tl.load(weights) * red + tl.load(weights + 1) * green + tl.load(weights + 2) * blue
        + tl.load(weights + 3) * WHITE
    )  # fmt: skip


@triton.jit(do_not_specialize=["height", "width", "rows", "columns"])
def _recolour(
    frame: tl.tensor, grid: tl.tensor, out: tl.tensor, height: tl.tensor, width: tl.tensor, rows: tl.tensor,
    columns: tl.tensor, WHITE: constexpr, KNEE: constexpr, SLOPE: constexpr, BLOCK: constexpr,
) -> None:  # fmt: skip
    pixel = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    live = pixel < height * width
    blue = tl.load(frame + 3 * pixel, live, 0).to(tl.float32)
    green = tl.load(frame + 3 * pixel + 1, live, 0).to(tl.float32)
    red = tl.load(frame + 3 * pixel + 2, live, 0).to(tl.float32)
    top, bottom, down = _between(pixel // width, height, rows)
    left, right, across = _between(pixel % width, width, columns)
    for channel in tl.static_range(3):
        above, below = grid + 12 * columns * top + 4 * channel, grid + 12 * columns * bottom + 4 * channel
        upper = _mapped(above + 12 * left, red, green, blue, WHITE) * (1 - across)
        upper += _mapped(above + 12 * right, red, green, blue, WHITE) * across
        lower = _mapped(below + 12 * left, red, green, blue, WHITE) * (1 - across)
        lower += _mapped(below + 12 * right, red, green, blue, WHITE) * across
        value, own = upper + down * (lower - upper), red if channel == 0 else (green if channel == 1 else blue)
        value = tl.minimum(value, tl.maximum(own, SLOPE * value + (1 - SLOPE) * KNEE * WHITE))
        level = (tl.minimum(tl.maximum(value, 0.0), WHITE) + 0.5).to(tl.int32)
        tl.store(out + 3 * pixel + 2 - channel, level.to(out.dtype.element_ty), live)
