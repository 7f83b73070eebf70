"""Without a GPU, the device's passes run in Triton's interpreter, and float16 under the CPU's autocast."""

import copy

import numpy as np
import pytest
import torch

from uie_ros import Enhancer, InputError
from uie_ros.engines import choice
from uie_ros.engines.choice import agreement, fastest, in_pytorch, on_cpu, probe_frames, stream
from uie_ros.engines.engine import Engine, Settings
from uie_ros.engines.passes import PINNED, DevicePasses, HostPasses
from uie_ros.engines.torch_runner import TorchRunner
from uie_ros.kernels import scan
from uie_ros.kernels.frame import checked
from uie_ros.models.architectures import SIZES, build
from uie_ros.models.mambara import MambaraConfig
from uie_ros.models.sarm import SarmConfig
from uie_ros.models.store import load_model

PLACE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
needs_cuda = pytest.mark.skipif(PLACE.type != "cuda", reason="no CUDA device")


@pytest.fixture(scope="module")
def network():
    return load_model("sarm")


@pytest.fixture
def whole(network):
    pytest.importorskip("triton")
    return Engine(TorchRunner(network, PLACE, scan.allowed(PLACE.type)[0]), DevicePasses(PLACE))


@pytest.fixture
def small_trials(monkeypatch):
    monkeypatch.setattr(choice, "SIZE", (96, 54))


def changed(network, value):
    network = copy.deepcopy(network)
    network.head.bias.add_(value)
    return network


@pytest.mark.parametrize("architecture", SIZES)
@pytest.mark.parametrize("size", ["edge", "vehicle"])
def test_the_packaged_graphs_are_the_networks_whatever_the_weights(architecture, size):
    """After a change to a network, run python -m uie_ros.export.graphs."""
    torch.manual_seed(0)
    network, smalls = build(SIZES[architecture][size]).requires_grad_(False), torch.rand(2, 64, 64, 3) ** 2
    for weight in network.state_dict().values():
        weight.add_((0.05 if size == "edge" else 0.02) * torch.randn_like(weight))
    engine = on_cpu(network)
    assert "ONNX Runtime" in engine.name
    for small in smalls.numpy():
        for got, expected in zip(engine.runner(small), in_pytorch(network).runner(small), strict=True):
            assert (got is None) == (expected is None)
            if got is not None:
                np.testing.assert_allclose(got, expected, atol=1e-4, rtol=1e-4)


def test_the_triton_engine_streams_as_the_cpu_does(network, whole):
    first, second = probe_frames((41, 23))
    frames = [first, second, checked(first[::-1, :, ::-1] // 2), checked(first[..., [1, 1, 1]])]  # a cut, then grey
    for got, expected in zip(stream(whole, frames), stream(on_cpu(network), frames), strict=True):
        assert np.abs(got.astype(int) - expected).max() <= 1


def test_the_triton_engine_takes_deep_frames_and_direct_mode(network, whole):
    first, second = probe_frames((30, 17))
    frames, reference = [first, checked(second * np.uint16(257), deep=True)], in_pytorch(network)
    for number, frame in enumerate(frames):
        got, expected = (
            engine.enhance(frame, number / 30, Settings(0.7, 0.5 + number, 0.4)) for engine in (whole, reference)
        )
        assert got.dtype == expected.dtype
        assert np.abs(got.astype(int) - expected).max() <= np.iinfo(got.dtype).max / 255
    assert agreement([whole.directly(first)], [reference.directly(first)]) > 50


def test_a_stream_recovers_from_values_that_are_not_finite_in_triton_too(network, whole):
    frames = probe_frames((16, 9))
    for engine in (in_pytorch(copy.deepcopy(network)), whole):
        bias = engine.runner.network.head.bias
        expected, kept = engine.enhance(frames[1]), bias.clone()
        bias.fill_(np.nan)
        try:
            with pytest.raises(FloatingPointError, match="not finite"), np.errstate(invalid="ignore"):
                engine.enhance(frames[0], 0, Settings(smoothing=0.4))
        finally:
            bias.copy_(kept)
        np.testing.assert_array_equal(engine.enhance(frames[1], 0.03, Settings(smoothing=0.4)), expected)


@pytest.mark.parametrize(
    "config",
    [SarmConfig(32, 1, (16, 16), (1, 1), (1,), states=4, expansion=2), MambaraConfig(32, 1, (8, 12, 16), states=4)],
    ids=["sarm", "mambara"],
)
def test_float16_agrees_and_leaves_the_model_as_it_was(config, device):
    torch.manual_seed(0)
    network, frames = build(config).eval().requires_grad_(False), probe_frames((64, 48)) * 3
    torch.nn.init.normal_(network.head.weight, std=0.02)
    runner = TorchRunner(network, torch.device(device), scan.allowed(device)[0], half=True)
    assert agreement(stream(Engine(runner, HostPasses()), frames), stream(on_cpu(network), frames)) > 45
    assert (runner.network.head.weight.dtype, network.head.weight.dtype) == (torch.float16, torch.float32)


def test_engines_that_fail_or_differ_are_passed_over_and_named(network, small_trials):
    offers = {
        "missing": lambda: in_pytorch(network, "absent"),
        "wrong": lambda: on_cpu(changed(network, 0.02)),
        "not finite": lambda: on_cpu(changed(network, np.nan)),
    }
    engine, why = fastest(reference := on_cpu(network), offers, reference_too=True)
    assert engine is reference
    assert "missing: failed (KeyError" in why and "differs from the CPU's" in why and "not finite" in why
    with pytest.raises(InputError, match=r"does not run correctly on CUDA.*differs from the CPU's result"):
        fastest(reference, offers, reference_too=False)
    engine, why = fastest(reference, offers | {"right": lambda: in_pytorch(network, "portable")}, reference_too=False)
    assert why.startswith("using float32 network on cpu with the portable scan")
    frame = probe_frames(choice.SIZE)[1]
    np.testing.assert_array_equal(engine.enhance(frame, 0.01, Settings(smoothing=9)), engine.enhance(frame))


@pytest.mark.parametrize(("times", "winner"), [([3, 2], "portable"), ([2, 3], "ONNX")])
def test_the_fastest_that_agrees_is_taken(network, times, winner, small_trials, monkeypatch):
    monkeypatch.setattr(choice, "milliseconds", lambda _, clock=iter(times): next(clock))  # noqa: B008
    engine, _ = fastest(on_cpu(network), {"other": lambda: in_pytorch(network, "portable")}, reference_too=True)
    assert winner in engine.name


def test_nothing_is_trusted_if_the_model_fails_on_the_cpu(network, small_trials):
    engine, why = fastest(broken := on_cpu(changed(network, np.nan)), {"other": lambda: on_cpu(network)}, True)
    assert engine is broken and "not finite" in why


def test_the_choice_is_logged(caplog):
    with caplog.at_level("INFO", "uie_ros"):
        enhancer = Enhancer()
    assert f"using {enhancer.engine}" in caplog.text


@needs_cuda
@pytest.mark.parametrize("model", ["sarm", "mambara"])
def test_every_engine_passes_on_cuda(model):
    network = load_model(model)
    assert [
        str(trial) for trial in choice.trials(on_cpu(network), choice.accelerated(network, "cuda")) if trial.fault
    ] == []


@needs_cuda
def test_results_on_cuda_stay_as_they_were_however_many_are_held(network, whole):
    frames = [checked(np.roll(probe_frames((1920, 1080))[0], 50 * n, 1)) for n in range(2 * PINNED)]
    assert agreement(stream(whole, frames), stream(on_cpu(network), frames)) > 50
