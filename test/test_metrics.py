import math

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image, ImageCms

from uie_ros import InputError
from uie_ros.evaluation.baselines import BASELINES
from uie_ros.evaluation.metrics import METRICS, average_gradient, psnr, score, ssim, uciqe, uiqm

sides = st.integers(1, 45)
pictures = arrays(np.uint8, st.tuples(sides, sides, st.just(3)))


def pattern(height, width, shift):
    y, x, channel = np.mgrid[:height, :width, :3]
    texture = (x * (channel + 2) + 3 * y) % 71 - (x * x + y * y * shift + channel) % 37
    return (150 - 45 * channel + texture).astype(np.uint8)


@pytest.mark.parametrize(
    ("size", "theirs"), [((120, 160), (25.351187, 0.611571, 3.226221)), ((97, 133), (25.360239, 0.606011, 3.257990))]
)
def test_values_from_other_programs(size, theirs):
    """PSNR and SSIM from scikit-image 0.26 (Gaussian weights, population covariance); UIQM from FUnIE-GAN's script."""
    first, second = pattern(*size, 1), pattern(*size, 2)
    assert (psnr(first, second), ssim(first, second), uiqm(first)) == pytest.approx(theirs, abs=2e-5)


def test_uciqe_agrees_with_littlecms_lab(murky):
    profiles = ImageCms.createProfile("sRGB"), ImageCms.createProfile("LAB")
    exact = ImageCms.buildTransform(*profiles, "RGB", "LAB", flags=0x100)  # no lookup table
    for bgr in murky, pattern(97, 133, 1), np.random.default_rng(0).integers(0, 256, (90, 90, 3), np.uint8):
        lab = ImageCms.applyTransform(Image.fromarray(bgr[..., ::-1].copy()), exact)
        lightness, a, b = (np.asarray(band) / 255 for band in lab.split())
        chroma = np.hypot(a, b)
        spread = np.sqrt(np.abs(1 - (chroma.mean() / chroma) ** 2).mean())
        contrast = np.ptp(np.percentile(lightness, (1, 99), method="nearest"))
        expected = 0.4680 * spread + 0.2745 * contrast + 0.2576 * (chroma / np.hypot(chroma, lightness)).mean()
        assert uciqe(bgr) == pytest.approx(expected, abs=2e-4)


def test_closed_forms():
    dark, light = np.full((2, 30, 40, 3), np.reshape([100, 110], (2, 1, 1, 1)), np.uint8)
    assert psnr(dark, light) == pytest.approx(20 * math.log10(25.5))
    assert ssim(dark, light) == pytest.approx((22000 + 2.55**2) / (22100 + 2.55**2), abs=1e-4)
    ramp = np.add.outer(3 * np.arange(30), 4 * np.arange(40)).astype(np.uint8)
    assert average_gradient(cv2.merge([ramp] * 3)) == pytest.approx(5 / math.sqrt(2))
    # R - G = -60, (R + G) / 2 - B = -80, no edges, and q = 110 / 190.
    water, q = np.full((20, 20, 3), (150, 100, 40), np.uint8), 11 / 19
    assert uiqm(water) == pytest.approx(0.0282 * -0.0268 * 100 - 3.5753 * q * math.log(q))
    halves, chroma = np.zeros((20, 20, 3), np.uint8), math.hypot(128, 128)
    halves[10:] = 255
    assert uciqe(halves) == pytest.approx(0.2745 + 0.2576 * (1 + chroma / math.hypot(chroma, 255)) / 2)


def test_large_frames_lose_no_precision():
    tile = pattern(120, 160, 1)
    assert uciqe(np.tile(tile, (18, 24, 1))) == pytest.approx(uciqe(tile), abs=1e-5)
    white = np.full((12, 8000, 3), 255, np.uint8)
    assert ssim(white, white - 1) == pytest.approx(1, abs=3e-4)


@pytest.mark.parametrize("size", [(1, 1), (1, 50), (50, 1), (9, 9), (10, 10), (11, 11), (32, 32)])
@pytest.mark.parametrize("colour", [(0, 0, 0), (255, 255, 255), (255, 0, 0), (0, 0, 255)])
def test_degenerate_pictures_have_finite_scores(size, colour):
    picture = np.full((*size, 3), colour, np.uint8)
    for method in BASELINES.values():
        scores = score(method(picture), picture)
        assert list(scores) == list(METRICS)
        assert np.isfinite(list(scores.values())).all()


@given(pictures)
def test_any_picture(picture):
    scores, noise = score(picture, picture), np.random.default_rng(0).integers(0, 256, picture.shape, np.uint8)
    assert np.isfinite(list(scores.values())).all()
    assert (scores["psnr"], scores["ssim"]) == pytest.approx((60, 1), abs=1e-4)
    assert -1 <= ssim(picture, noise) == pytest.approx(ssim(noise, picture), abs=1e-4)
    turned = picture.transpose(1, 0, 2)
    for metric in uiqm, uciqe, average_gradient:
        assert metric(turned) == pytest.approx(metric(picture), abs=1e-4)


@given(pictures, st.sampled_from(list(BASELINES)))
def test_baselines_take_any_picture_and_leave_it_alone(picture, name):
    before = picture.copy()
    result = BASELINES[name](picture)
    assert (result.shape, result.dtype) == (picture.shape, np.uint8)
    np.testing.assert_array_equal(picture, before)


def test_udcp_lifts_a_veil():
    scene = np.random.default_rng(0).integers(0, 200, (200, 300, 3)).astype(np.uint8)
    water = np.array([220, 200, 40])
    scene[:30] = water
    veiled = (0.5 * scene + 0.5 * water).astype(np.uint8)
    assert psnr(veiled[120:], scene[120:]) < 16
    assert psnr(BASELINES["udcp"](veiled)[120:], scene[120:]) > 35


def test_clahe_adds_contrast(murky):
    assert average_gradient(BASELINES["clahe"](murky)) > 1.5 * average_gradient(murky)


def test_pictures_of_two_sizes_are_refused(murky):
    for metric in psnr, ssim:
        with pytest.raises(InputError, match="cannot be compared"):
            metric(murky, murky[1:])
