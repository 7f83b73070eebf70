"""Where a training step's time goes.

python -m benchmarks.training RECIPE DATA [STEPS]
"""

from __future__ import annotations

import json
import sys
import time
from pathlib import Path

import numpy as np

from uie_ros.training.data import Sources
from uie_ros.training.recipe import load_recipe
from uie_ros.training.team import join_team
from uie_ros.training.trainer import prepare

WARM_UP = 5


def main(name: str, data: str, steps: str = "100") -> None:
    with join_team("auto") as team:
        start = time.perf_counter()
        method, _ = prepare(load_recipe(name), Sources([Path(data)]), team)
        reading, times = time.perf_counter() - start, []
        for step in range(method.prelude, method.prelude + WARM_UP + int(steps)):
            start = time.perf_counter()
            batch = method.load(step)
            loaded = time.perf_counter()
            method.step(step, batch)["loss"].item()
            times.append((loaded - start, time.perf_counter() - loaded))
    load, learn = np.mean(times[WARM_UP:], 0)
    figures = {
        "step_ms": 1e3 * (load + learn),
        "loading_pct": 100 * load / (load + learn),
        "reading_and_labelling_once_s": reading,
        "with_that_pct_of_run": 100 * (load + reading / method.steps) / (load + learn + reading / method.steps),
    }
    print(json.dumps({name: round(float(value), 1) for name, value in figures.items()}))


if __name__ == "__main__":
    main(*sys.argv[1:])
