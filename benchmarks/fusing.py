"""Where a network's time goes, and what torch.compile would gain over the engines' CUDA graph.

python -m benchmarks.fusing cuda sarm:paper mambara:paper sarm
"""

from __future__ import annotations

import sys
from functools import partial

import torch
from torch.profiler import profile

from uie_ros.bench.frames import open_or_build
from uie_ros.bench.scans import time_call
from uie_ros.engines.torch_runner import TorchRunner
from uie_ros.kernels import scan


@torch.inference_mode()
def main(device: torch.device, models: list[str]) -> None:
    back_end = scan.allowed(device.type)[0]
    for model in models:
        network = open_or_build(model)
        runner = TorchRunner(network, device, back_end, half=not network.predicts_transforms)
        picture = torch.rand(1, runner.thumbnail, runner.thumbnail, 3, device=device)
        plain = time_call(partial(runner.prepared(runner.network.grid), picture), device)
        with profile() as profiled:
            runner.prepared(runner.network.grid)(picture).cpu()
        print(profiled.key_averages().table(sort_by=f"self_{device.type}_time_total", row_limit=12))
        with scan.using(torch.compiler.disable(scan.back_end(back_end))):
            compiled = torch.compile(runner.network.grid)
            with torch.autocast(device.type, torch.float16, runner.half, cache_enabled=False):
                compiled(picture)  # compiles
                fused = time_call(partial(compiled, picture), device)
        print(f"{model}, {runner.name}: {plain:.2f} ms, and {fused:.2f} ms compiled")


if __name__ == "__main__":
    main(torch.device(sys.argv[1]), sys.argv[2:])
