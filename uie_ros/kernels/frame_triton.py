"""`frame`'s two passes in Triton, for a frame that is on the GPU."""

from __future__ import annotations

import torch
import triton
import triton.language as tl
from torch import Tensor
from triton.language import constexpr

from uie_ros.kernels.frame import BRIGHT, DIMMEST, GLARE, KNEE, RAMP, RED_LEAD, SAMPLES, SHADOW, SLOPE, TOE

BLOCK = 256  # pixels to a program
# A kernel can read only globals of this kind. Levels are on a scale of 0..1 here.
_KNEE, _BRIGHT, _RAMP, _RED_LEAD, _SHADOW = (constexpr(x / 255) for x in (KNEE, BRIGHT, RAMP, RED_LEAD, SHADOW))
_SLOPE, _TOE, _DIMMEST, _GLARE = (constexpr(x) for x in (SLOPE, TOE, DIMMEST, GLARE))


def thumbnail(frame: Tensor, side: int) -> Tensor:
    small = torch.empty(side, side, 3, dtype=torch.float32, device=frame.device)
    constants = {"SIDE": side, "WHITE": torch.iinfo(frame.dtype).max, "SAMPLES": SAMPLES, "BLOCK": BLOCK}
    with torch.cuda.device_of(frame):
        _thumbnail[(triton.cdiv(side * side, BLOCK),)](frame, small, *frame.shape[:2], **constants)
    return small


def recolour(frame: Tensor, grid: Tensor, black: Tensor | None = None) -> Tensor:
    out, (height, width, _), white = torch.empty_like(frame), frame.shape, torch.iinfo(frame.dtype).max
    arguments = frame, grid.float().contiguous(), black, out, height, width, *grid.shape[:2]
    with torch.cuda.device_of(frame):
        _recolour[(triton.cdiv(height * width, BLOCK),)](*arguments, white, BLOCK)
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
def _mapped(weights: tl.tensor, red: tl.tensor, green: tl.tensor, blue: tl.tensor) -> tl.tensor:
    return tl.load(weights) * red + tl.load(weights + 1) * green + tl.load(weights + 2) * blue + tl.load(weights + 3)


@triton.jit
def _channel(
    above: tl.tensor, below: tl.tensor, down: tl.tensor, left: tl.tensor, right: tl.tensor, across: tl.tensor,
    red: tl.tensor, green: tl.tensor, blue: tl.tensor,
) -> tl.tensor:  # fmt: skip
    upper = _mapped(above + 12 * left, red, green, blue) * (1 - across)
    upper += _mapped(above + 12 * right, red, green, blue) * across
    lower = _mapped(below + 12 * left, red, green, blue) * (1 - across)
    lower += _mapped(below + 12 * right, red, green, blue) * across
    return tl.maximum(upper + down * (lower - upper), 0.0)


@triton.jit
def _shoulder(value: tl.tensor) -> tl.tensor:
    return _SLOPE * value + (1 - _SLOPE) * _KNEE


@triton.jit(do_not_specialize=["height", "width", "rows", "columns"])
def _recolour(
    frame: tl.tensor, grid: tl.tensor, black: tl.tensor, out: tl.tensor, height: tl.tensor, width: tl.tensor,
    rows: tl.tensor, columns: tl.tensor, WHITE: constexpr, BLOCK: constexpr,
) -> None:  # fmt: skip
    pixel = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    live = pixel < height * width
    blue = tl.load(frame + 3 * pixel, live, 0).to(tl.float32) / WHITE
    green = tl.load(frame + 3 * pixel + 1, live, 0).to(tl.float32) / WHITE
    red = tl.load(frame + 3 * pixel + 2, live, 0).to(tl.float32) / WHITE
    top, bottom, down = _between(pixel // width, height, rows)
    left, right, across = _between(pixel % width, width, columns)
    above, below = grid + 12 * columns * top, grid + 12 * columns * bottom
    new_red = _channel(above, below, down, left, right, across, red, green, blue)
    new_green = _channel(above + 4, below + 4, down, left, right, across, red, green, blue)
    new_blue = _channel(above + 8, below + 8, down, left, right, across, red, green, blue)
    if black is not None:
        level = tl.load(black)
        glare = 1 - _GLARE * (1 - tl.minimum(tl.minimum(red, green), blue))
        new_red = tl.maximum(tl.maximum(new_red, glare), tl.minimum(_DIMMEST * red, _SHADOW))
        new_green = tl.maximum(tl.maximum(new_green, glare), tl.minimum(_DIMMEST * green, _SHADOW))
        new_blue = tl.maximum(tl.maximum(new_blue, glare), tl.minimum(_DIMMEST * blue, _SHADOW))
        peak = tl.maximum(tl.maximum(new_red, new_green), tl.maximum(new_blue, 1e-6))
        own_peak = tl.maximum(tl.maximum(red, green), tl.maximum(blue, 1e-6))
        ceiling = tl.maximum(tl.minimum(_shoulder(peak), level + _TOE * (own_peak - level)), own_peak)
        shown = tl.minimum(tl.minimum(peak, ceiling), 1.0)
        kept = tl.minimum(tl.maximum((tl.minimum(peak, red + _RED_LEAD) - _BRIGHT) / _RAMP, 0.0), 1.0)
    for channel in tl.static_range(3):
        own = red if channel == 0 else (green if channel == 1 else blue)
        value = new_red if channel == 0 else (new_green if channel == 1 else new_blue)
        if black is None:
            value = tl.minimum(tl.minimum(value, tl.maximum(own, _shoulder(value))), 1.0)
        else:
            value = shown * ((1 - kept) * value / peak + kept * own / own_peak)
        tl.store(out + 3 * pixel + 2 - channel, (value * WHITE + 0.5).to(tl.int32).to(out.dtype.element_ty), live)
