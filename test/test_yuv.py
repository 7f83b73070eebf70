import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from uie_ros.kernels import yuv
from uie_ros.media.video.clock import TICK, Clock
from uie_ros.media.video.colours import Colours, _pq_tables, bgr_to_frame

sides, seeds, kinds = st.integers(1, 50), st.integers(0, 999), st.sampled_from([np.uint8, np.uint16])


def mixed(channels, matrix, top):
    return (channels @ matrix[:, :3].T + matrix[:, 3]).clip(0, top)


@given(sides, sides, kinds, seeds)
def test_to_bgr_is_the_rounded_product(height, width, kind, seed):
    random, top = np.random.default_rng(seed), np.iinfo(kind).max
    planes = [random.integers(0, top + 1, (-(-height // n), -(-width // n)), kind) for n in (1, 2, 2)]
    whole = [planes[0], *(plane.repeat(2, 0).repeat(2, 1)[:height, :width] for plane in planes[1:])]
    matrix = random.normal(0.3, 0.5, (3, 4))
    assert np.abs(yuv.to_bgr(planes, matrix) - mixed(np.dstack(whole), matrix, top)).max() <= 0.52


@given(sides, sides, kinds, st.sampled_from([8, 10]), seeds)
def test_to_yuv_averages_chroma_and_rounds_once(height, width, kind, bits, seed):
    random, white = np.random.default_rng(seed), np.iinfo(kind).max
    frame = random.integers(0, white + 1, (height, width, 3), kind)
    matrix = random.normal(0.3, 0.5, (3, 4)) * 2**bits / white
    even = np.pad(frame, ((0, height % 2), (0, width % 2), (0, 0)), "edge")
    halved = even.reshape(len(even) // 2, 2, -1, 2, 3).mean((1, 3))
    for channel, (plane, source) in enumerate(
        zip(yuv.to_yuv(frame, matrix, bits), (even, halved, halved), strict=True)
    ):
        assert np.abs(plane - mixed(source, matrix, 2**bits - 1)[..., channel]).max() <= 0.52


@pytest.mark.parametrize(("matrix", "red"), [(1, [63, 102, 240]), (6, [81, 90, 240]), (9, [74, 97, 240])])
def test_the_red_colour_bar_has_the_standard_s_levels(matrix, red):
    frame = bgr_to_frame(np.full((2, 16, 3), (0, 0, 255), np.uint8), 1, Colours(matrix), 8)
    assert [bytes(plane)[0] for plane in frame.planes] == red


def test_reference_white_is_58_percent_in_pq_and_75_in_hlg():
    to_hlg, to_pq = _pq_tables()
    assert to_hlg[round(0.5807 * 65535)] / 65535 == pytest.approx(0.75, abs=0.002)
    assert to_pq[[round(0.75 * 65535), 65535]] / 65535 == pytest.approx([0.5807, 0.7518], abs=0.002)


@given(st.lists(st.none() | st.integers(-(10**6), 10**6)))
def test_a_clock_always_rises(stated):
    clock = Clock(TICK)
    assert (np.diff([clock(time, 3000) for time in stated]) > 0).all()


def test_a_repeated_time_delays_no_other():
    clock = Clock(TICK)
    assert [clock(time, 3000) for time in (0, 3000, 3000, 6000, None)] == [0, 3000, 3001, 6000, 9000]
