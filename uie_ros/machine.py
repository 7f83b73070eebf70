"""What this machine has and lacks, in words."""

from __future__ import annotations

import os
import platform
import shutil
from importlib.metadata import version

import torch
from llvmlite.binding import get_host_cpu_name

from uie_ros.kernels import scan
from uie_ros.onnx_sessions import CUDA, runtime

SCAN_REMEDIES = {
    "triton": f"`pip install triton` ({scan.OLDEST_TRITON} or later) and a C compiler put scans and frames on the GPU",
    "mamba-ssm": "optional, and only of use with its selective_scan_cuda extension",
}


def hardware() -> dict[str, str]:
    cores = f"{len(os.sched_getaffinity(0))} cores, {torch.get_num_threads()} threads in use"
    libraries = ", ".join(f"{name} {version(name)}" for name in ("torch", "numba", "numpy"))
    return {
        "CPU": f"{platform.machine()} {get_host_cpu_name()}, {cores}",
        "CUDA": _cuda(),
        "software": f"Python {platform.python_version()}, {libraries}",
    }


def _cuda() -> str:
    gpus = [torch.cuda.get_device_properties(index) for index in range(torch.cuda.device_count())]
    if gpus:
        return "; ".join(f"{gpu.name} (sm_{gpu.major}{gpu.minor}, {gpu.total_memory / 2**30:.0f} GiB)" for gpu in gpus)
    if torch.version.cuda is None:
        driver = ", though there is an NVIDIA driver: install a CUDA build" if shutil.which("nvidia-smi") else ""
        return f"none: this PyTorch is built for the CPU only{driver}"
    if (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        return f"none within CUDA_VISIBLE_DEVICES='{visible}'"
    return f"none: PyTorch is built for CUDA {torch.version.cuda}, but finds no GPU with a driver that new"


def back_ends() -> dict[str, str]:
    facts = {}
    for name, (_, kind, _) in scan.BACK_ENDS.items():
        if name not in scan.installed(kind or "cpu"):
            facts[f"{name} scan"] = f"not installed: {SCAN_REMEDIES[name]}"
        else:
            idle = kind == "cuda" and not torch.cuda.is_available()
            facts[f"{name} scan"] = "installed, but of no use without CUDA" if idle else "installed"
    if scan.VARIABLE in os.environ:
        facts[scan.VARIABLE] = f"'{os.environ[scan.VARIABLE]}', which counts on CUDA only"
    gpu = "CPU and CUDA" if CUDA in runtime().get_available_providers() else "CPU only; onnxruntime-gpu adds CUDA"
    return facts | {"ONNX Runtime": f"{runtime().__version__}, {gpu}"}
