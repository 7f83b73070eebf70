import cv2
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from uie_ros.fusion import MOST_GAIN, _weighted_bands, fuse

sides, seeds = st.integers(1, 90), st.integers(0, 999)


@given(sides, sides, seeds, st.floats(0, 1))
def test_an_even_weight_gives_the_pyramid_s_picture_back(height, width, seed, weight):
    picture = np.random.default_rng(seed).random((height, width, 3), np.float32)
    weights = np.full((height, width), weight, np.float32)
    np.testing.assert_allclose(_weighted_bands(picture, weights), weight * picture, atol=1e-5)


@given(sides, sides, seeds)
def test_any_size_works_and_grey_stays_grey(height, width, seed):
    grey = np.random.default_rng(seed).integers(0, 256, (height, width, 1), np.uint8).repeat(3, 2)
    result = fuse(grey)
    assert (result.shape, result.dtype) == (grey.shape, np.uint8) and np.ptp(result, axis=2).max() <= 1


def test_it_takes_out_cast_and_haze_at_any_resolution(murky):
    result = fuse(murky)
    assert np.ptp(result.mean((0, 1))) < 0.5 * np.ptp(murky.mean((0, 1)))
    assert result.std((0, 1)).min() > 1.5 * murky.std((0, 1)).min()
    larger = fuse(cv2.resize(murky, None, fx=4, fy=4, interpolation=cv2.INTER_CUBIC))
    assert cv2.PSNR(cv2.resize(larger, murky.shape[1::-1], interpolation=cv2.INTER_AREA), result) > 30


def test_empty_water_is_not_stretched_to_full_range():
    water = np.random.default_rng(0).normal((150, 110, 20), 2, (256, 256, 3)).astype(np.uint8)
    assert fuse(water).std((0, 1)).max() < 2 * 1.2 * MOST_GAIN  # CLAHE adds a little
