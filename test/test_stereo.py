import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from uie_ros import Enhancer
from uie_ros.models.store import load_model, save_model
from uie_ros.stereo import StereoPair

DISPARITY = 30


@pytest.fixture(scope="module")
def enhancer():
    return Enhancer()


def view(murky, eye, number):
    frame = cv2.convertScaleAbs(murky, alpha=1 - 0.04 * (number % 8))
    return frame[:, DISPARITY:] if eye == "left" else frame[:, :-DISPARITY]


@given(
    st.permutations(["left", "right"] * 8),
    st.sets(st.tuples(st.sampled_from(["left", "right"]), st.integers(0, 7)), max_size=5),
    st.sampled_from([10, 30, 120]),
)
def test_a_point_has_one_colour_in_both_pictures_whatever_the_order_and_losses(enhancer, murky, order, lost, rate):
    pair, results, numbers = StereoPair(), {}, {"left": iter(range(8)), "right": iter(range(8))}
    for eye in order:
        if (eye, number := next(numbers[eye])) not in lost:
            results[eye, number] = pair.enhance(enhancer, eye, view(murky, eye, number), 5 + number / rate)
    for number in range(8):
        if {("left", number), ("right", number)} <= results.keys():
            left, right = results["left", number], results["right", number]
            np.testing.assert_array_equal(left[:, :-DISPARITY], right[:, DISPARITY:])


def test_cameras_that_are_not_synchronised_share_it_too_and_a_bag_may_loop(enhancer, murky):
    pair = StereoPair()
    for number, stamp in enumerate([5, 5.1, 5.2, 5, 5.1]):
        left = pair.enhance(enhancer, "left", view(murky, "left", number), stamp)
        right = pair.enhance(enhancer, "right", view(murky, "right", number), stamp + 0.004)
        np.testing.assert_array_equal(left[:, :-DISPARITY], right[:, DISPARITY:])


def test_it_comes_near_the_model_and_keeps_grey_grey(enhancer, murky):
    result, wanted = StereoPair().enhance(enhancer, "left", murky, 1), enhancer.enhance(murky)
    assert cv2.PSNR(result, wanted) > cv2.PSNR(murky, wanted) + 6
    grey = StereoPair().enhance(enhancer, "left", murky[..., [1, 1, 1]], 1)
    assert np.ptp(grey, axis=2).max() <= 1


def test_a_bypass_between_two_frames_waits_for_the_next_stamp(enhancer, murky):
    pair = StereoPair()
    np.testing.assert_array_equal(pair.enhance(enhancer, "left", murky, 1), pair.enhance(None, "right", murky, 1))
    np.testing.assert_array_equal(pair.enhance(None, "right", murky, 2), murky)
    np.testing.assert_array_equal(pair.enhance(enhancer, "left", murky, 2), murky)


def test_a_model_that_overflows_fails_for_both_cameras(murky, tmp_path):
    network = load_model("sarm")
    network.head.weight.fill_(3e38)
    network.head.bias.fill_(3e38)
    save_model(network, tmp_path / "overflowing.safetensors")
    pair, failing = StereoPair(), Enhancer(tmp_path / "overflowing.safetensors", "cpu")
    for eye in ("left", "right"):
        with pytest.raises(RuntimeError, match="not finite"), np.errstate(all="ignore"):
            pair.enhance(failing, eye, murky, 1)
