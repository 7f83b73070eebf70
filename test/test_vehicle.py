"""What the shipped models make of lamps, murk, borders, overlays and bright colours, on the simulated dive."""

import json

import cv2
import numpy as np
import pytest
from typer.testing import CliRunner

from uie_ros import Enhancer, degradation_indices
from uie_ros.cli import app
from uie_ros.fusion import fuse
from uie_ros.scene import scene_mask
from uie_ros.simulation.dive import dive
from uie_ros.stereo import StereoPair
from uie_ros.training.labels import PseudoLabels

HEIGHT, WIDTH = 360, 640
MIDDLE = np.s_[90:290, 130:510]


@pytest.fixture(scope="module")
def frame():
    return next(dive(1, (WIDTH, HEIGHT)))


@pytest.fixture(scope="module", params=["sarm", "mambara"])
def model(request):
    return request.param


@pytest.fixture(scope="module")
def enhancer(model):
    return Enhancer(model, "cpu")


def luma(bgr):
    return cv2.cvtColor(bgr.astype(np.float32), cv2.COLOR_BGR2GRAY)


def detail(bgr):
    return np.abs(cv2.GaussianBlur(luma(bgr), (0, 0), 2) - cv2.GaussianBlur(luma(bgr), (0, 0), 6))


def unevenness(bgr):
    low, high = np.percentile(cv2.GaussianBlur(luma(bgr), (0, 0), 32), (5, 95))
    return high / low


def distance(first, second):
    return np.abs(first.astype(int) - second).mean()


def border(kind):
    y, x = np.mgrid[-1 : 1 : HEIGHT * 1j, -1 : 1 : WIDTH * 1j]
    return {
        "pillarbox": abs(x) > 0.9,
        "letterbox": abs(y) > 0.85,
        "thin": abs(x) > 0.98,
        "housing": np.hypot(x, y * HEIGHT / WIDTH) > 0.98,
        "rectified": np.maximum(abs(x), abs(y)) * (1.2 - 0.1 * (x * x + y * y)) > 1,
    }[kind]


def covered(frame, kind, level=0):
    return np.where(border(kind)[..., None], np.uint8(level), frame)


def captioned(frame, ink=(255, 255, 255), text="12:41:07  HDG 271  DEPTH 38.2"):
    """The frame with a line of telemetry, and where the ink is."""
    letters = cv2.putText(np.zeros(frame.shape[:2], np.uint8), text, (90, 40), cv2.FONT_HERSHEY_SIMPLEX, 0.8, 255, 2)
    return np.where(letters[..., None] > 127, np.uint8(ink), frame), letters > 127


BORDERS = ["pillarbox", "letterbox", "thin", "housing", "rectified"]


def test_the_pool_is_evened_and_detail_rises_but_no_object_fades(enhancer, frame):
    result = enhancer.enhance(frame)
    before, after = (cv2.resize(detail(x), (16, 9), interpolation=cv2.INTER_AREA) for x in (frame, result))
    assert unevenness(result) < 0.7 * unevenness(frame)
    assert np.median(after / before) > 2.5 and (after / before).min() > 1


@pytest.mark.parametrize("level", [0, 16])
@pytest.mark.parametrize("kind", BORDERS)
def test_a_border_stays_black_and_leaves_the_correction_alone(enhancer, frame, kind, level):
    plain, result = enhancer.enhance(frame), enhancer.enhance(covered(frame, kind, level))
    assert result[border(kind)].max() <= level
    assert detail(result)[MIDDLE].mean() == pytest.approx(detail(plain)[MIDDLE].mean(), rel=0.12)
    # The border hides the pool's dark rim, which is evidence about the lamps. Its own level must not matter.
    assert distance(result[MIDDLE], plain[MIDDLE]) < distance(frame[MIDDLE], plain[MIDDLE]) / 2
    assert distance(result[MIDDLE], enhancer.enhance(covered(frame, kind, 8))[MIDDLE]) < 2


@pytest.mark.parametrize("ink", [(255, 255, 255), (0, 255, 255), (0, 0, 0)])
def test_text_stays_legible_and_has_no_halo(enhancer, frame, ink):
    seen, letters = captioned(frame, ink)
    plain, result = enhancer.enhance(frame), enhancer.enhance(seen)
    apart, change = cv2.distanceTransform((~letters).astype(np.uint8), cv2.DIST_L2, 3), luma(result) - luma(plain)
    assert np.abs(result[letters].astype(int) - ink).max() < 30
    assert abs(change[(apart > 0) & (apart < 8)].mean() - change[(apart > 16) & (apart < 24)].mean()) < 4


def test_grey_text_on_a_banner_stays_as_it_is(enhancer, frame):
    seen = frame.copy()
    seen[:60] = 0
    seen, _ = captioned(seen, (150, 150, 150))
    assert distance(enhancer.enhance(seen)[:45], seen[:45]) < 1


def test_a_banner_that_comes_and_goes_is_no_cut(model, frame):
    stream, bright = Enhancer(model, "cpu", smoothing=60), cv2.convertScaleAbs(frame, alpha=0.6, beta=90)
    first = stream.enhance(bright, 0)
    bannered = bright.copy()
    bannered[-60:] = bannered[:30] = 0
    assert distance(stream.enhance(bannered, 1 / 30)[MIDDLE], first[MIDDLE]) < 0.1


def test_black_water_stays_black_and_is_no_border(enhancer, frame):
    y, x = np.mgrid[-1 : 1 : HEIGHT * 1j, -1 : 1 : WIDTH * 1j]
    beam = np.exp(-((2.2 * (x * x + (y - 0.4) ** 2)) ** 1.5))[..., None]
    seen = (frame * beam + np.random.default_rng(0).normal(3, 1, frame.shape)).clip(0, 255).astype(np.uint8)
    assert luma(enhancer.enhance(seen))[beam[..., 0] < 0.005].mean() < 12
    assert scene_mask(seen[..., ::-1] / np.float32(255)).mean() > 0.97
    assert degradation_indices(seen).low_light > 0.4


@pytest.mark.parametrize("colour", [(110, 230, 245), (70, 130, 250), (40, 40, 230)], ids=["yellow", "orange", "red"])
def test_a_bright_buoy_keeps_its_hue_and_saturation(enhancer, frame, colour):
    seen = cv2.circle(frame.copy(), (200, 150), 25, colour, -1)
    before, after = (
        cv2.cvtColor(x[135:165, 185:215], cv2.COLOR_BGR2HSV).astype(int) for x in (seen, enhancer.enhance(seen))
    )
    assert np.abs((after[..., 0] - before[..., 0] + 90) % 180 - 90).max() <= 3
    assert (after[..., 1] > 0.85 * before[..., 1]).all() and after[..., 2].min() > 200


@pytest.mark.parametrize("name", ["sarm", "mambara", "test/released/model_1.safetensors"])
def test_clarity_runs_from_colour_alone_to_all_that_can_be_shown(name, frame, request):
    enhancer, results = Enhancer(request.config.rootpath / name if "/" in name else name, "cpu"), []
    for enhancer.clarity in (0, 0.5, 1, 1.5, 2):
        results.append(enhancer.enhance(frame))
    assert (np.diff([detail(result).mean() for result in results]) > 0.1 * detail(frame).mean()).all()
    assert np.abs(luma(results[0]) - luma(frame)).mean() < 1
    assert degradation_indices(results[0]).color < 0.8 * degradation_indices(frame).color


@pytest.mark.parametrize("clarity", [0, 2])
def test_any_clarity_keeps_borders_black_and_grey_grey(model, frame, clarity):
    enhancer = Enhancer(model, "cpu", clarity=clarity)
    assert enhancer.enhance(covered(frame, "housing", 12))[border("housing")].max() <= 12
    assert np.ptp(enhancer.enhance(frame[..., [1, 1, 1]]), axis=2).mean() < 1e-3


@pytest.mark.parametrize("kind", BORDERS)
def test_the_indices_leave_out_borders_and_text(frame, kind):
    seen, _ = captioned(covered(frame, kind))
    assert degradation_indices(seen) == pytest.approx(degradation_indices(frame), abs=0.04)


@pytest.mark.parametrize("labeller", ["evaluate", "fusion", "vehicle"])
def test_pseudo_labels_leave_out_borders_and_text(frame, labeller):
    label = fuse if labeller == "evaluate" else lambda bgr: PseudoLabels(labeller)(bgr[..., ::-1].copy())[..., ::-1]
    seen, _ = captioned(covered(frame, "letterbox"))
    plain, result = label(frame), label(seen)
    assert distance(result[MIDDLE], plain[MIDDLE]) < distance(frame[MIDDLE], plain[MIDDLE]) / 4
    assert result[:12].max() < 8


def test_a_stereo_pair_leaves_out_borders_and_never_loses_contrast(enhancer, frame):
    plain, result = (StereoPair().enhance(enhancer, "left", x, 1) for x in (frame, covered(frame, "pillarbox", 16)))
    assert result[border("pillarbox")].max() <= 16
    assert distance(result[MIDDLE], plain[MIDDLE]) < 15
    assert detail(plain).mean() > 0.95 * detail(frame).mean()


def test_the_commands_take_clarity(frame, tmp_path):
    def uie(*arguments):
        return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)

    cv2.imwrite(str(source := tmp_path / "raw.png"), frame)
    uie("enhance", source, "-o", tmp_path / "out.png", "--clarity", 1.5)
    np.testing.assert_array_equal(cv2.imread(str(tmp_path / "out.png")), Enhancer(clarity=1.5).enhance(frame))
    low, high = (json.loads(uie("evaluate", source, "--json", "--clarity", x).stdout)["mean"]["ag"] for x in (0, 2))
    assert high > 2 * low
    assert uie("enhance", source, "-o", tmp_path / "refused.png", "--clarity", 3).exit_code == 2
