"""Opening a model file with ONNX Runtime."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from uie_ros.errors import InputError

CUDA, CPU = "CUDAExecutionProvider", "CPUExecutionProvider"


def runtime() -> Any:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # its builds report to Microsoft unless told before the import
    import onnxruntime

    return onnxruntime


def open_session(path: Path, device: str, threads: int, weights: Mapping[str, Any] = {}) -> Any:
    """`device` is auto, cpu, cuda or cuda:N. With 0 `threads`, there is one for each core, up to four.

    `weights` are arrays for initializers whose data is not in the file.
    """
    onnxruntime = runtime()
    if not path.is_file():
        raise InputError("there is no such file")
    if path.suffix.lower() in (".pt", ".pth"):
        raise InputError("it is a PyTorch checkpoint: export it to ONNX first")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads or min(len(os.sched_getaffinity(0)), 4)
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # the enhancer needs those cores
    options.log_severity_level = 4  # errors are raised, and need not be printed too
    supplied = [onnxruntime.OrtValue.ortvalue_from_numpy(weight) for weight in weights.values()]
    options.add_external_initializers(list(weights), supplied)
    cuda = device != "cpu" and CUDA in onnxruntime.get_available_providers()
    providers = [(CUDA, {"device_id": device.partition(":")[2] or "0"}), CPU] if cuda else [CPU]
    try:
        session = onnxruntime.InferenceSession(str(path), options, providers)
    except Exception as error:  # its errors share no narrower base
        raise InputError(f"it is damaged, or not ONNX that this onnxruntime can run: {error}") from error
    if device.startswith("cuda") and CUDA not in session.get_providers():
        raise InputError(f"device '{device}' needs a working onnxruntime-gpu")
    return session
