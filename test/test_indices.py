import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from uie_ros import degradation_indices
from uie_ros.simulation.dive import dive


@given(st.integers(1, 200), st.integers(1, 200), st.integers(1, 256), st.integers(0, 99))
def test_range(height, width, brightest, seed):
    frame = np.random.default_rng(seed).integers(0, brightest, (height, width, 3), np.uint8)
    assert all(type(index) is float and 0 <= index <= 1 for index in degradation_indices(frame))


def test_values_worked_out_on_paper():
    def flat(*bgr):
        return degradation_indices(np.full((50, 50, 3), bgr, np.uint8))._asdict()

    assert flat(0, 0, 0) == pytest.approx({"color": 0, "low_light": 1, "blur": 1}, abs=1e-3)
    assert flat(200, 200, 200) == pytest.approx({"color": 0, "low_light": 0, "blur": 1}, abs=1e-3)
    assert flat(200, 150, 100)["color"] == pytest.approx((50 + 0 + 50) / 450)


def test_each_index_rises_with_its_own_degradation(murky):
    def series(index, frames):
        return np.diff([getattr(degradation_indices(frame), index) for frame in frames])

    assert (series("color", [(murky * (1, 1, red)).astype(np.uint8) for red in (1, 0.6, 0.2)]) > 0.05).all()
    assert (series("low_light", [murky // dimming for dimming in (1, 4, 16)]) > 0.05).all()
    assert (series("blur", [cv2.GaussianBlur(murky, (0, 0), sigma) for sigma in (0.1, 2, 8)]) > 0.02).all()


def test_resolution_does_not_matter():
    frame = next(dive(1, (1920, 1080)))
    for size in ((640, 360), (1280, 720), (3840, 2160)):
        resized = cv2.resize(frame, size, interpolation=cv2.INTER_AREA)
        assert degradation_indices(resized) == pytest.approx(degradation_indices(frame), abs=0.02)
