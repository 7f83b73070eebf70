"""The water model, the seabed and the simulated dive."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from uie_ros.simulation.dive import FAR, _march, dive
from uie_ros.simulation.seabed import CELL, noise
from uie_ros.simulation.water import WATERS, submerge

SIZE = (161, 90)
quick = settings(derandomize=True, deadline=None, max_examples=40)
waters = st.sampled_from(sorted(WATERS))
colours = st.tuples(*[st.floats(0, 1)] * 3)
metres = st.floats(0, 10)


def seen(colour, distance, depth, water):
    absorption, scattering = torch.tensor(WATERS[water], dtype=torch.float64)
    scene, distance = torch.tensor(colour, dtype=torch.float64), torch.tensor(distance, dtype=torch.float64)
    return submerge(scene, distance, depth, absorption, scattering).numpy()


def contrast(distance, depth, water):
    return seen((1, 1, 1), distance, depth, water) - seen((0, 0, 0), distance, depth, water)


@quick
@given(colours, waters)
def test_no_water_leaves_the_scene_alone(colour, water):
    assert seen(colour, 0, 0, water) == pytest.approx(colour)


@quick
@given(colours, metres, waters)
def test_far_away_everything_is_the_veil(colour, depth, water):
    veil = seen((0, 0, 0), 500, depth, water)
    assert (veil > 0).all()
    assert seen(colour, 500, depth, water) == pytest.approx(veil)


@quick
@given(colours, metres, metres, waters)
def test_light_stays_in_range(colour, distance, depth, water):
    image = seen(colour, distance, depth, water)
    assert ((image >= 0) & (image <= 1)).all()


@quick
@given(metres, waters)
def test_exposure_restores_the_brightest_channel(depth, water):
    assert seen((1, 1, 1), 0, depth, water).max() == pytest.approx(1)


@quick
@given(st.floats(0.1, 10), metres)
@pytest.mark.parametrize(("water", "channel"), [("ocean", 0), ("coastal", 0), ("harbour", 2)])
def test_red_dies_first_but_in_a_harbour_blue_does(water, channel, distance, depth):
    assert contrast(distance, depth, water).argmin() == channel


@quick
@given(metres, st.floats(0.1, 10), metres, waters)
def test_contrast_falls_with_range(distance, further, depth, water):
    assert (contrast(distance + further, depth, water) < contrast(distance, depth, water)).all()


def test_noise_tiles_without_a_seam():
    field = noise(np.random.default_rng(0), 256, 16, 4)
    for tile in (field, field.T):
        assert np.abs(tile[0] - tile[-1]).mean() < 2 * np.abs(np.diff(tile, axis=0)).mean()


def test_ranges_over_a_flat_floor_are_true_distances():
    flat, hits, altitude = np.zeros((64, 64), np.float32), np.full((4, 30, 41), np.nan, np.float32), 1.0
    floor = np.zeros((8192, 8192), np.float32)  # Wide enough that no cell in view wraps.
    for half in (0, 1):
        _march(floor, flat, (24.0, 0.0, altitude, 0.0, 0.3, 0.0), hits, half)
    x, y, distance, _ = hits
    assert np.isfinite(hits).all()
    assert distance[10:] == pytest.approx(np.sqrt((x * CELL - 24) ** 2 + (y * CELL) ** 2 + altitude**2)[10:], rel=1e-4)
    assert (distance[0] > FAR).all()


@pytest.fixture(scope="module")
def clips():
    return {water: list(dive(3, SIZE, water)) for water in WATERS}


def test_frames_are_contiguous_bytes_of_the_size_asked_for(clips):
    for clip in clips.values():
        assert [(f.shape, f.dtype, f.flags.c_contiguous) for f in clip] == [((90, 161, 3), np.uint8, True)] * 3


def test_the_seed_fixes_the_dive(clips):
    assert np.array_equal(list(dive(2, SIZE)), clips["coastal"][:2])
    assert np.abs(next(dive(1, SIZE, seed=1)) - clips["coastal"][0].astype(float)).mean() > 4


def test_the_seabed_moves_smoothly(clips):
    first, second, third = np.array(clips["coastal"], float)[:, 45:]
    assert 2 < np.abs(second - first).mean() < np.abs(third - first).mean() < 15


def test_each_water_has_its_cast(clips):
    order = {water: "".join("bgr"[c] for c in clip[0][:5].mean((0, 1)).argsort()) for water, clip in clips.items()}
    assert order == {"ocean": "rgb", "coastal": "rbg", "harbour": "brg"}  # Weakest first.


@pytest.mark.parametrize("water", WATERS)
def test_the_foreground_keeps_detail_and_some_red(clips, water):
    frame = clips[water][0]
    _, green, red = frame[60:].mean((0, 1))
    assert 40 < red < 0.9 * green
    assert frame[60:, :, 1].std() > 2 * frame[:5, :, 1].std()


def test_bad_arguments_fail_before_the_first_frame():
    with pytest.raises(ValueError, match=", ".join(WATERS)):
        dive(water="lake")
    with pytest.raises(ValueError, match="size"):
        dive(size=(0, 720))
