"""Choosing the fastest engine that gives the same picture as the CPU's."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import torch

from uie_ros.devices import check_device, resolve_device
from uie_ros.engines.engine import Engine, Settings
from uie_ros.engines.onnx_runner import OnnxRunner, graph_of
from uie_ros.engines.passes import DevicePasses, HostPasses
from uie_ros.engines.torch_runner import TorchRunner
from uie_ros.errors import InputError
from uie_ros.kernels import scan
from uie_ros.kernels.frame import checked
from uie_ros.kernels.graphs import REHEARSALS
from uie_ros.models.network import Network
from uie_ros.models.store import load_model
from uie_ros.onnx_sessions import CUDA, runtime

AGREEMENT = 45.0  # dB
SIZE = 1920, 1080  # of the frames on which engines are compared
TIMINGS, PATIENCE = 9, 0.3  # at most that many frames are timed, and none begun after that many seconds

Model = Network | Path  # a path is to an ONNX file
Offers = Mapping[str, Callable[[], Engine]]  # by a name for one that fails to be made


class Trial(NamedTuple):
    name: str
    engine: Engine | None = None  # if it passed
    milliseconds: float = math.inf
    fault: str = ""

    def __str__(self) -> str:
        return f"{self.name}: {self.fault or f'{self.milliseconds:.2f} ms'}"


def open_model(model: str | Path) -> Model:
    return Path(model).expanduser() if Path(model).suffix.lower() == ".onnx" else load_model(model)


def on_cpu(model: Model) -> Engine:
    if isinstance(model, Path) or graph_of(model):
        return Engine(OnnxRunner(model, "cpu"), HostPasses())
    return in_pytorch(model)


def in_pytorch(network: Network, back_end: str = "numba") -> Engine:
    return Engine(TorchRunner(network, torch.device("cpu"), back_end), HostPasses())


def accelerated(model: Model, device: str) -> Offers:
    """What `device` allows besides the CPU. A device that is named and missing is an error."""
    if check_device(device) == "cpu":
        return {}
    if isinstance(model, Path):
        if device == "auto" and CUDA not in runtime().get_available_providers():
            return {}
        return {"ONNX Runtime on cuda": lambda: Engine(OnnxRunner(model, device.replace("auto", "cuda")), HostPasses())}
    if (gpu := resolve_device(device)).type == "cpu":
        return {}
    back_ends = scan.allowed("cuda")[: None if model.scans else 1]
    # Without a working Triton the frame stays on the CPU. An edge network only waits for launches, in any precision.
    plans = [(back_end, False, False) for back_end in back_ends]
    if triton := "triton" in scan.installed("cuda"):
        plans.append((back_ends[0], False, True))
    if not model.predicts_transforms:
        plans.append((back_ends[0], True, triton))

    def make(back_end: str, half: bool, whole: bool) -> Engine:
        return Engine(TorchRunner(model, gpu, back_end, half), DevicePasses(gpu) if whole else HostPasses())

    return {
        f"{plan[0]} on {gpu}{', float16' * plan[1]}{', whole frame' * plan[2]}": partial(make, *plan) for plan in plans
    }


def choose(model: Model, device: str, direct: bool) -> tuple[Engine, str]:
    """The engine to use, and why."""
    if direct and isinstance(model, Path):
        raise InputError(f"{model} takes pictures of one size: direct mode needs the model it was exported from")
    offers = accelerated(model, device)
    reference = in_pytorch(model) if direct and isinstance(model, Network) else on_cpu(model)
    if not offers:
        return reference, f"using {reference.name}{': there is no CUDA device for it' * (device == 'auto')}"
    return fastest(reference, offers, reference_too=device == "auto")


def fastest(reference: Engine, offers: Offers, reference_too: bool) -> tuple[Engine, str]:
    best, verdicts = Trial(reference.name), []
    for trial in trials(reference, offers):
        verdicts.append(str(trial))
        if trial.milliseconds < best.milliseconds and (reference_too or trial.engine is not reference):
            best = trial
    if best.engine is None and not reference_too:
        raise InputError(f"the model does not run correctly on CUDA. {'; '.join(verdicts)}")
    engine = best.engine or reference
    engine.reset()
    return engine, f"using {engine.name}. At {SIZE[0]}x{SIZE[1]}, {'; '.join(verdicts)}"


def trials(reference: Engine, offers: Offers) -> Iterator[Trial]:
    """Of the reference, then of each offer against it."""
    frames, expected = probe_frames(SIZE), list[np.ndarray]()
    for name, make in {reference.name: lambda: reference, **offers}.items():
        try:
            engine = make()
            name = engine.name
            for _ in range(REHEARSALS if engine is not reference else 0):
                engine.enhance(frames[0])
            results = stream(engine, frames)
            expected = expected or results
            if (decibels := agreement(results, expected)) < AGREEMENT:
                yield Trial(name, fault=f"differs from the CPU's result ({decibels:.0f} dB)")
            else:
                yield Trial(name, engine, milliseconds(partial(stream, engine, frames[:1])))
        except Exception as error:  # drivers and compilers fail in every way
            yield Trial(name, fault=describe(error))
            if not expected:  # the model itself is at fault, and nothing can be checked
                return


def describe(error: Exception) -> str:
    first, _, _ = str(error).strip().partition("\n")
    return f"failed ({type(error).__name__}: {first})"


def probe_frames(size: tuple[int, int]) -> list[np.ndarray]:
    """A short stream of rough, blue-green pictures, the second much like the first."""
    random = np.random.default_rng(0)
    layers = (cv2.resize(random.normal(0, 12, (side, side, 4)).astype(np.float32), (480, 270)) for side in (3, 17, 150))
    noise = np.sum(list(layers), 0)
    scene = (130, 120, 45) + noise[..., 3:] + noise[..., :3] / 3
    return [checked(cv2.resize(cv2.convertScaleAbs(x), size)) for x in (scene, 0.93 * np.roll(scene, 9, 1))]


def stream(engine: Engine, frames: list[np.ndarray]) -> list[np.ndarray]:
    return [engine.enhance(frame, number / 30, Settings(smoothing=0.4)) for number, frame in enumerate(frames)]


def agreement(results: list[np.ndarray], expected: list[np.ndarray]) -> float:
    """The lowest PSNR."""
    return min(map(cv2.PSNR, results, expected))


def milliseconds(work: Callable[[], object], most: int = TIMINGS) -> float:
    """The median time that `work` takes."""
    times: list[float] = []
    while len(times) < most and sum(times) < PATIENCE:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return 1e3 * float(np.median(times))
