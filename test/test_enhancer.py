from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from uie_ros import Enhancer, InputError, degradation_indices
from uie_ros.models.sarm import Sarm, SarmConfig
from uie_ros.models.store import save_model


@pytest.fixture(scope="module")
def enhancer():
    return Enhancer(device="cpu")


def distance(a, b):
    return np.abs(a.astype(int) - b).mean()


def with_fish(frame):
    return cv2.ellipse(frame.copy(), (50, 130), (40, 22), 0, 0, 360, (150, 220, 235), -1)


@pytest.mark.parametrize("model", ["sarm", "mambara"])
def test_the_shipped_models_clear_simulated_water(model, murky):
    enhancer = Enhancer(model)
    result = enhancer.enhance(murky)
    assert degradation_indices(result).color < 0.9 * degradation_indices(murky).color
    assert result.mean(2).std() > 1.5 * murky.mean(2).std()


@given(st.integers(1, 150), st.integers(1, 150), st.booleans(), st.integers(0, 99))
def test_any_size_and_strength_zero(height, width, direct, seed):
    frame = np.random.default_rng(seed).integers(0, 256, (height, width, 3), np.uint8)
    enhancer, before = Enhancer(device="cpu", direct=direct), frame.copy()
    result = enhancer.enhance(frame, stamp=1.0)
    assert (result.shape, result.dtype, result.flags.c_contiguous, result.flags.writeable) == (
        frame.shape,
        np.uint8,
        True,
        True,
    )
    enhancer.strength = 0
    untouched = enhancer.enhance(frame, stamp=1.1)
    assert (
        np.array_equal(untouched, before) and np.array_equal(frame, before) and not np.shares_memory(untouched, frame)
    )


def test_sizes_from_one_pixel_to_8k_in_one_stream(murky):
    enhancer, soft = Enhancer(device="cpu"), cv2.GaussianBlur(murky, (0, 0), 2)  # resizing leaves this alone
    expected = enhancer.enhance(soft)
    for number, size in enumerate([(1, 1), (7680, 4320), (1, 500), (641, 479), (500, 1)]):
        result = enhancer.enhance(cv2.resize(soft, size), stamp=number / 30)
        assert result.shape[1::-1] == size
        if min(size) > 1:
            assert cv2.PSNR(cv2.resize(result, (320, 180), interpolation=cv2.INTER_AREA), expected) > 30


def test_half_strength_is_half_way(enhancer, murky):
    half_way = (enhancer.enhance(murky) / 2 + murky / 2).round()
    assert distance(half_way, Enhancer(device="cpu", strength=0.5).enhance(murky)) < 0.6


def test_views_give_the_same_result_as_copies(enhancer, murky):
    for view in (murky[::-1, ::2], murky[..., ::-1], np.asfortranarray(murky)):
        np.testing.assert_array_equal(enhancer.enhance(view), enhancer.enhance(view.copy()))


def test_stills_and_the_stream_do_not_touch_each_other(enhancer, murky):
    plain, interrupted = Enhancer(device="cpu"), Enhancer(device="cpu")
    for stream in (plain, interrupted):
        stream.enhance(murky, stamp=0)
    np.testing.assert_array_equal(interrupted.enhance(murky // 2), enhancer.enhance(murky // 2))
    np.testing.assert_array_equal(*(stream.enhance(with_fish(murky), stamp=0.03) for stream in (plain, interrupted)))


def test_a_passing_fish_barely_changes_the_far_side_and_the_stream_then_settles(enhancer, murky):
    stream, fish = Enhancer(device="cpu"), with_fish(murky)
    before = stream.enhance(murky, stamp=0)[:, 160:]
    jump = distance(enhancer.enhance(fish)[:, 160:], before)
    assert distance(stream.enhance(fish, stamp=1 / 30)[:, 160:], before) < jump / 5
    assert distance(stream.enhance(fish, stamp=10), enhancer.enhance(fish)) < 0.01


@pytest.mark.parametrize("cause", ["cut", "backward stamp", "same stamp", "reset", "smoothing off"])
def test_what_starts_afresh(enhancer, murky, cause):
    stream = Enhancer(device="cpu", smoothing=0 if cause == "smoothing off" else 0.4)
    stream.enhance(murky, stamp=5)
    if cause == "reset":
        stream.reset()
    frame = murky[::-1, :, [1, 0, 2]] // 2 if cause == "cut" else with_fish(murky)
    stamp = {"backward stamp": 1, "same stamp": 5}.get(cause, 5.03)
    np.testing.assert_array_equal(stream.enhance(frame, stamp), enhancer.enhance(frame))


@pytest.mark.parametrize("direct", [False, True])
def test_grey_stays_grey(murky, direct):
    enhancer, grey = Enhancer(device="cpu", direct=direct), np.repeat(murky[..., 1:2], 3, 2)
    for frame in (grey, *(np.full_like(murky, level) for level in (0, 128, 255))):
        assert np.ptp(enhancer.enhance(frame), axis=2).mean() < 1e-3  # a rare rounding tie may differ by one
    assert enhancer.enhance(grey).std() > grey.std()


@pytest.mark.parametrize("colour", [(150, 110, 20), (70, 120, 40), (12, 10, 6)])
@pytest.mark.parametrize("model", ["sarm", "mambara"])
def test_the_noise_of_empty_water_is_not_amplified(model, colour):
    enhancer = Enhancer(model)
    water = np.random.default_rng(0).normal(colour, 2, (180, 320, 3)).clip(0, 255).round().astype(np.uint8)
    assert enhancer.enhance(water).std((0, 1)).max() < 3 * 2


def test_direct_mode_agrees_at_the_network_s_own_size(enhancer, murky):
    small = cv2.resize(murky, (64, 64), interpolation=cv2.INTER_AREA)
    assert distance(Enhancer(device="cpu", direct=True).enhance(small), enhancer.enhance(small)) < 0.01


def test_a_per_pixel_network_runs_through_a_fitted_grid_or_directly(tmp_path, murky, device):
    file = tmp_path / "model.safetensors"
    save_model(Sarm(SarmConfig(32, 1, widths=(8, 8), blocks=(1, 1), blocks_up=(1,), states=2, expansion=1)), file)
    fitted, direct = Enhancer(file, device), Enhancer(file, device, direct=True)
    fitted.warm_up()
    assert distance(fitted.enhance(murky), direct.enhance(murky)) < distance(fitted.enhance(murky), murky) / 5
    with pytest.raises(InputError, match="direct mode takes at most 2,073,600 pixels"):
        direct.enhance(np.zeros((2160, 3840, 3), np.uint8))


def test_every_device_gives_the_same_stream(murky, device):
    reference, other = Enhancer(device="cpu"), Enhancer(device=device)
    for number in range(8):
        frame = np.roll(murky, 9 * number, 0)
        assert distance(reference.enhance(frame, number / 30), other.enhance(frame, number / 30)) < 0.2


def test_threads_can_share_an_enhancer(enhancer, murky):
    frames = [np.roll(murky, 7 * number, 0) for number in range(24)]
    with ThreadPoolExecutor(4) as pool:
        np.testing.assert_array_equal(list(pool.map(enhancer.enhance, frames)), [enhancer.enhance(f) for f in frames])


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (np.zeros((4, 4), np.uint8), r"not uint8 \(4, 4\)"),
        (np.zeros((4, 4, 4), np.uint8), r"not uint8 \(4, 4, 4\)"),
        (np.zeros((4, 4, 3), np.float32), "not float32"),
        (np.zeros((0, 4, 3), np.uint8), "not 4x0"),
        (np.broadcast_to(np.uint8(0), (50_000, 50_000, 3)), "not 50000x50000"),
        (None, "not NoneType"),
    ],
)
def test_bad_frames(enhancer, frame, message):
    for function in (enhancer.enhance, degradation_indices):
        with pytest.raises(InputError, match=message):
            function(frame)


@pytest.mark.parametrize(
    "setting", [{"strength": 1.5}, {"strength": np.nan}, {"clarity": 2.1}, {"smoothing": -1}, {"device": "gpu"}]
)
def test_bad_settings(setting):
    with pytest.raises(InputError, match=f"{next(iter(setting))} must be"):
        Enhancer(**setting)


def test_a_bad_stamp(enhancer, murky):
    with pytest.raises(InputError, match="stamp must be"):
        enhancer.enhance(murky, stamp=np.nan)


def test_a_missing_gpu_is_an_error():
    with pytest.raises(InputError, match="CUDA devices"):
        Enhancer(device=f"cuda:{torch.cuda.device_count()}")


@pytest.mark.parametrize(("model", "stated"), [("sarm", 23.40), ("mambara", 23.38)])
def test_the_model_cards_scores(model, stated, data):
    scores, enhancer = [], Enhancer(model)
    for file in (data / "uieb/test/raw").iterdir():
        pair = (cv2.imread(str(path)) for path in (file, file.parents[1] / "reference" / file.name))
        raw, reference = (cv2.resize(picture, (256, 256), interpolation=cv2.INTER_AREA) for picture in pair)
        scores.append(cv2.PSNR(enhancer.enhance(raw), reference))
    assert np.mean(scores) == pytest.approx(stated, abs=0.01)


@pytest.mark.parametrize("direct", [False, True])
def test_a_deep_frame_rounds_to_the_shallow_result(murky, device, direct):
    enhancer, frame = Enhancer(device=device, direct=direct), murky[:40, :60]
    deep = enhancer.enhance_deep(frame * np.uint16(257))
    assert deep.dtype == np.uint16 and np.abs(deep / 257 - enhancer.enhance(frame)).max() < 0.52
    with pytest.raises(InputError, match="uint8 or uint16"):
        enhancer.enhance_deep(frame / 255)
