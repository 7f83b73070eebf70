import threading

import cv2
import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from numba import njit

from uie_ros.kernels import lanes
from uie_ros.kernels.frame import checked, recolour, thumbnail
from uie_ros.kernels.threads import claim, one_thread, share_out
from uie_ros.models.network import apply_grid, displayable

sides, seeds = st.integers(1, 90), st.integers(0, 999)
blacks = st.sampled_from([None, 0.0, 0.08, 0.25])


def noise(height, width, seed=0):
    return checked(np.random.default_rng(seed).integers(0, 256, (height, width, 3), np.uint8))


def assert_recolours_as_defined(frame, grid, black=None, recolour=recolour):
    white = np.iinfo(frame.dtype).max
    rgb = torch.tensor(frame / white).flip(2)[None]
    result = apply_grid(torch.from_numpy(grid)[None].double(), rgb)
    expected = (displayable(result, rgb, black)[0] * white).flip(2).numpy()
    assert np.abs(recolour(frame, grid, black) - expected).max() <= (
        0.52 if white == 255 else 0.6 if black is None else 1
    )


@given(sides, sides, st.integers(1, 20), st.integers(1, 20), seeds, blacks, st.sampled_from([1, 3, 8]))
def test_recolour_is_the_rounded_definition(height, width, rows, columns, seed, black, dimming):
    grid = np.random.default_rng(seed).normal(0.1, 0.6, (rows, columns, 3, 4)).astype(np.float32)
    assert_recolours_as_defined(checked(noise(height, width, seed) // dimming), grid, black)


@pytest.mark.parametrize("black", [None, 0.25])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@given(st.integers(1, 30), st.integers(1, 30), st.integers(1, 20), st.integers(1, 20), seeds)
@settings(max_examples=8)
def test_the_triton_passes_follow_the_same_definitions(dtype, black, height, width, rows, columns, seed):
    kernels, random = pytest.importorskip("uie_ros.kernels.frame_triton"), np.random.default_rng(seed)
    frame = checked(random.integers(0, np.iinfo(dtype).max, (height, width, 3), dtype, endpoint=True), deep=True)
    device = "cuda" if torch.cuda.is_available() else "cpu"

    def in_triton(*arrays):
        tensors = [array if array is None else torch.tensor(array, device=device) for array in arrays]
        return kernels.recolour(*tensors).numpy(force=True)

    grid = random.normal(0.1, 0.6, (rows, columns, 3, 4)).astype(np.float32)
    assert_recolours_as_defined(frame, grid, black, in_triton)
    small = kernels.thumbnail(torch.tensor(frame, device=device), rows).numpy(force=True)
    np.testing.assert_allclose(small, thumbnail(frame, rows), atol=1e-6)


def test_recolour_on_several_threads():
    assert_recolours_as_defined(
        noise(1081, 1921), np.random.default_rng(0).normal(0.1, 0.4, (16, 16, 3, 4)).astype(np.float32)
    )


@given(sides, sides, seeds, blacks)
def test_the_identity_grid_is_exact(height, width, seed, black):
    frame = noise(height, width, seed)
    np.testing.assert_array_equal(recolour(frame, np.tile(np.eye(3, 4), (16, 16, 1, 1)), black), frame)


@given(seeds)
def test_no_transform_lifts_the_black_level_or_crushes_a_shadow_or_dims_white(seed):
    grid = np.random.default_rng(seed).uniform(-2, 2, (3, 3, 3, 4))
    border = checked(noise(20, 20, seed) // 16)
    assert (recolour(border, grid, 16 / 255).max(2) <= border.max(2)).all()
    assert recolour(checked(np.full((20, 20, 3), 40, np.uint8)), grid, 0.0).max(2).min() >= 22
    assert recolour(checked(np.full((20, 20, 3), 255, np.uint8)), grid, 0.0).min() == 255


def test_a_brightened_buoy_keeps_its_hue_and_saturation():
    buoy = checked(np.uint8([[[120, 225, 240]]]))
    before, after = (
        cv2.cvtColor(x, cv2.COLOR_BGR2HSV)[0, 0] for x in (buoy, recolour(buoy, np.eye(3, 4)[None, None] + 0.3, 0.0))
    )
    assert after.tolist() == [before[0], pytest.approx(before[1], abs=1), 255]


def test_brightened_highlights_keep_their_order():
    ramp = checked(np.repeat(np.uint8([[50, 100, 130, 160, 180, 255]])[..., None], 3, 2))
    assert recolour(ramp, 2 * np.eye(3, 4)[None, None])[0, :, 0].tolist() == [100, 200, 231, 243, 251, 255]


@given(st.sampled_from([1, 2, 4]), st.integers(1, 20), seeds)
def test_thumbnail_is_the_area_mean_in_rgb(factor, side, seed):
    frame = noise(side * factor, side * factor, seed)
    expected = cv2.resize(frame[..., ::-1] / 255, (side, side), interpolation=cv2.INTER_AREA)
    np.testing.assert_allclose(thumbnail(frame, side), expected, atol=1e-6)


@njit
def vector_exp(values):
    result = np.empty_like(values)
    for i in range(0, len(values), lanes.LANES):
        lanes.store(result, (i,), lanes.exp(lanes.load(values, (i,))))
    return result


def test_exp():
    x = np.linspace(-60, 60, 16_000, dtype=np.float32)
    assert (np.abs(vector_exp(x) / np.exp(x.astype(float)) - 1) < 3e-7 * (1 + np.abs(x))).all()
    assert (vector_exp(np.full(16, -np.inf, np.float32)) < 1e-25).all()


@njit(nogil=True)
def count_visits(counter, visits):
    for task in claim(counter, len(visits)):
        visits[task] += 1


def test_every_task_runs_once_even_with_several_callers():
    results = [np.zeros(300_000, int) for _ in range(4)]
    callers = [threading.Thread(target=share_out, args=(count_visits, 8, visits)) for visits in results]
    for caller in callers:
        caller.start()
    for caller in callers:
        caller.join()
    assert all((visits == 1).all() for visits in results)


def test_one_thread_restores_the_setting():
    before = torch.get_num_threads()
    with pytest.raises(KeyError), one_thread():
        assert torch.get_num_threads() == 1
        raise KeyError
    assert torch.get_num_threads() == before


@given(sides, sides, seeds, blacks)
def test_deep_frames_follow_the_same_definition_to_16_bits(height, width, seed, black):
    random = np.random.default_rng(seed)
    frame = checked(random.integers(0, 65536, (height, width, 3), np.uint16), deep=True)
    assert_recolours_as_defined(frame, random.normal(0.1, 0.6, (5, 7, 3, 4)).astype(np.float32), black)
    np.testing.assert_array_equal(recolour(frame, np.tile(np.eye(3, 4), (16, 16, 1, 1))), frame)
    shallow = noise(height, width, seed)
    np.testing.assert_allclose(thumbnail(shallow * np.uint16(257), 8), thumbnail(shallow, 8), atol=1e-6)
