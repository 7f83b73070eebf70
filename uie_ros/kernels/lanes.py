"""Sixteen float32 values as one Numba value, so that kernels do not depend on the auto-vectoriser.

LLVM splits the vector to suit the processor: one AVX-512 register, two AVX2 or four NEON. `+`, `-`, `*` and `/`
work between vectors and with scalars. Memory access is unchecked: callers keep all sixteen lanes inside the array.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable
from typing import Any

from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

LANES = 16
_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_INTEGERS = ir.VectorType(ir.IntType(32), LANES)
_WORDS = ir.VectorType(ir.IntType(8), 4 * LANES)  # one pixel to a little-endian 32-bit word
_PIXELS = ir.VectorType(ir.IntType(8), 3 * LANES)
_DEEP_PIXELS = ir.VectorType(ir.IntType(16), 3 * LANES)


class Lanes(types.Type):
    def __init__(self) -> None:
        super().__init__(name="Lanes")


lanes = Lanes()


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Lanes) -> None:
        super().__init__(manager, kind, _FLOATS)


def _each(value: int) -> Any:
    return ir.Constant(_INTEGERS, [value] * LANES)


def _shuffle(builder: Any, first: Any, second: Any, picks: Iterable[int]) -> Any:
    picks = list(picks)
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(ir.IntType(32), len(picks)), picks))


def _cut(builder: Any, floats: Any, bits: int) -> Any:
    return builder.trunc(builder.fptosi(floats, _INTEGERS), ir.VectorType(ir.IntType(bits), LANES))


def _vectors(context: Any, builder: Any, signature: Any, values: Any) -> list[Any]:
    """The call's arguments, with each scalar copied to every lane."""

    def widen(value: Any, kind: Any) -> Any:
        scalar = context.cast(builder, value, kind, types.float32)
        first = builder.insert_element(ir.Constant(_FLOATS, None), scalar, ir.IntType(32)(0))
        return _shuffle(builder, first, first, [0] * LANES)

    return [v if kind == lanes else widen(v, kind) for v, kind in zip(values, signature.args, strict=True)]


def _address(context: Any, builder: Any, signature: Any, values: Any, pointee: Any) -> Any:
    """Where the call's first two arguments, an array and a tuple of indices, point."""
    kind, index_kinds = signature.args[:2]
    array = context.make_array(kind)(context, builder, values[0])
    indices = zip(cgutils.unpack_tuple(builder, values[1]), index_kinds, strict=True)
    index = [context.cast(builder, value, index_kind, types.intp) for value, index_kind in indices]
    return builder.bitcast(cgutils.get_item_pointer(context, builder, kind, array, index), pointee.as_pointer())


def _define(instruction: str, *operations: Callable[..., Any]) -> None:
    def result(left: Any, right: Any) -> Lanes | None:
        return lanes if lanes in (left, right) else None

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return getattr(builder, instruction)(*_vectors(context, builder, signature, values), flags=["contract"])

    for operation in operations:
        type_callable(operation)(lambda _: result)
        for operands in ((Lanes, Lanes), (Lanes, types.Number), (types.Number, Lanes)):
            lower_builtin(operation, *operands)(generate)


_define("fadd", operator.add, operator.iadd)
_define("fsub", operator.sub)
_define("fmul", operator.mul)
_define("fdiv", operator.truediv)


@intrinsic
def splat(_: Any, value: Any) -> Any:
    """`value` in every lane."""
    return lanes(value), lambda *call: _vectors(*call)[0]


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """The floats from `array[index]` onwards."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values, _FLOATS), align=4)

    return lanes(array, index), generate


@intrinsic
def store(_: Any, array: Any, index: Any, value: Any) -> Any:
    """Write `value` from `array[index]` onwards."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, signature, values, _FLOATS), align=4)

    return types.void(array, index, lanes), generate


@intrinsic
def load_pixels(_: Any, frame: Any, index: Any) -> Any:
    """The three channels of the uint8 or uint16 pixels from `frame[index]` onwards."""

    def generate_deep(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pixels = builder.load(_address(context, builder, signature, values, _DEEP_PIXELS), align=2)
        planes = [_shuffle(builder, pixels, pixels, range(channel, 3 * LANES, 3)) for channel in range(3)]
        return context.make_tuple(builder, signature.return_type, [builder.uitofp(p, _FLOATS) for p in planes])

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pixels = builder.load(_address(context, builder, signature, values, _PIXELS), align=1)
        spread = _shuffle(builder, pixels, pixels, (i // 4 * 3 + min(i % 4, 2) for i in range(4 * LANES)))
        words = builder.bitcast(spread, _INTEGERS)
        planes = [builder.and_(builder.lshr(words, _each(shift)), _each(255)) for shift in (0, 8, 16)]
        return context.make_tuple(builder, signature.return_type, [builder.sitofp(p, _FLOATS) for p in planes])

    return types.UniTuple(lanes, 3)(frame, index), generate_deep if frame.dtype == types.uint16 else generate


@intrinsic
def store_pixels(_: Any, frame: Any, index: Any, channels: Any) -> Any:
    """Write three channels, each within the range of the frame's uint8 or uint16; fractions are cut off."""

    def generate_deep(context: Any, builder: Any, signature: Any, values: Any) -> None:
        first, second, third = (_cut(builder, plane, 16) for plane in cgutils.unpack_tuple(builder, values[2]))
        halves = _shuffle(builder, first, second, range(2 * LANES)), _shuffle(builder, third, third, range(2 * LANES))
        pixels = _shuffle(builder, *halves, (i % 3 * LANES + i // 3 for i in range(3 * LANES)))
        builder.store(pixels, _address(context, builder, signature, values, _DEEP_PIXELS), align=2)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        words = _each(0)
        for shift, plane in zip((0, 8, 16), cgutils.unpack_tuple(builder, values[2]), strict=True):
            words = builder.or_(words, builder.shl(builder.fptosi(plane, _INTEGERS), _each(shift)))
        spread = builder.bitcast(words, _WORDS)
        pixels = _shuffle(builder, spread, spread, (i // 3 * 4 + i % 3 for i in range(3 * LANES)))
        builder.store(pixels, _address(context, builder, signature, values, _PIXELS), align=1)

    return types.void(frame, index, channels), generate_deep if frame.dtype == types.uint16 else generate


def _sample_access(repeats: int) -> tuple[Any, Any]:
    """A load and a store for a plane of unsigned integers, each of which stands for `repeats` neighbouring lanes."""
    count = LANES // repeats

    def load_samples(_: Any, plane: Any, index: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            kind = ir.VectorType(ir.IntType(plane.dtype.bitwidth), count)
            samples = builder.load(_address(context, builder, signature, values, kind), align=1)
            return builder.uitofp(_shuffle(builder, samples, samples, (i // repeats for i in range(LANES))), _FLOATS)

        return lanes(plane, index), generate

    def store_samples(_: Any, plane: Any, index: Any, value: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
            whole = _cut(builder, values[2], plane.dtype.bitwidth)
            samples = _shuffle(builder, whole, whole, range(0, LANES, repeats))
            builder.store(samples, _address(context, builder, signature, values, samples.type), align=1)

        return types.void(plane, index, lanes), generate

    return intrinsic(load_samples), intrinsic(store_samples)


load_luma, store_luma = _sample_access(1)
load_chroma, store_chroma = _sample_access(2)


@intrinsic
def pair_sums(_: Any, value: Any) -> Any:
    """Lanes 0 + 1 in both of those, lanes 2 + 3 in both of those, and so on."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.fadd(values[0], _shuffle(builder, values[0], values[0], (i ^ 1 for i in range(LANES))))

    return lanes(lanes), generate


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start moving `array[index]` into the cache. An index outside the array is harmless."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address, word = _address(context, builder, signature, values, ir.IntType(8)), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [address.type, word, word, word])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, word(0), word(2), word(1)])  # to read, into the second level, as data

    return types.void(array, index), generate


def _choice(comparison: str) -> Any:
    """A function that takes, lane by lane, its first argument where that compares so with the second."""

    def choose(_: Any, first: Any, second: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            vectors = _vectors(context, builder, signature, values)
            return builder.select(builder.fcmp_ordered(comparison, *vectors), *vectors)

        return lanes(first, second), generate

    return intrinsic(choose)


maximum = _choice(">")
minimum = _choice("<")


@njit(forceinline=True)
def clamp(value: Any, low: Any, high: Any) -> Any:
    """`value` held within `low`..`high`; NaN gives `low`."""
    return minimum(maximum(value, low), high)


@intrinsic
def any_above(_: Any, value: Any, limit: Any) -> Any:
    """Whether `value` is above `limit` in any lane."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        above = builder.bitcast(builder.fcmp_ordered(">", *values), ir.IntType(LANES))
        return builder.icmp_unsigned("!=", above, above.type(0))

    return types.boolean(lanes, lanes), generate


@intrinsic
def total(_: Any, value: Any) -> Any:
    """The sum of the lanes."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = values[0]
        for half in (8, 4, 2, 1):
            vector = builder.fadd(*(_shuffle(builder, vector, vector, range(i, i + half)) for i in (0, half)))
        return builder.extract_element(vector, ir.IntType(32)(0))

    return types.float32(lanes), generate


@intrinsic
def _mantissa_to_exponent(_: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        shifted = builder.shl(builder.bitcast(values[0], _INTEGERS), _each(23))
        return builder.bitcast(shifted, _FLOATS)

    return lanes(lanes), generate


@njit(forceinline=True)
def exp(x: Any) -> Any:
    """e^x as 2^whole * 2^fraction, to a relative error of about 1e-7 (1 + |x|), for x within -60..60.

    The floor keeps products of the result clear of subnormal numbers, which are slow.
    """
    rounder = 1.5 * 2**23 + 127  # adding it leaves round(power) + 127, a float's exponent, in the low bits
    power = clamp(x * 1.4426950408889634, -87.0, 87.0)
    whole = power + rounder
    f = power - (whole - rounder)
    series = 1.0 + f * (0.69314697 + f * (0.24022120 + f * (0.05550713 + f * (0.00967554 + f * 0.00132765))))
    return series * _mantissa_to_exponent(whole)
