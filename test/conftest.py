import os
import shutil
from pathlib import Path

import pytest
import torch
from hypothesis import settings

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=30)
settings.load_profile("seeded")

os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
os.environ["ROS_DOMAIN_ID"] = str(50 + os.getpid() % 50)

if not torch.cuda.is_available():
    os.environ["TRITON_INTERPRET"] = "1"


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("no CUDA device")
    return request.param


@pytest.fixture
def data():
    """The public data sets that docs/development.md names."""
    if "UIE_DATA" not in os.environ:
        pytest.skip("UIE_DATA is not set")
    return Path(os.environ["UIE_DATA"])


@pytest.fixture(scope="session")
def murky():
    """A read-only 320x180 frame of the simulated dive, in daylight."""
    from uie_ros.simulation.dive import dive

    frame = next(dive(1, (320, 180), lamps=False))
    frame.flags.writeable = False
    return frame


@pytest.fixture
def rig(tmp_path, monkeypatch):
    from rig import Rig

    monkeypatch.setenv("ROS_LOG_DIR", str(tmp_path / "ros_log"))
    rig = Rig(tmp_path / "node.log")
    yield rig
    rig.close()


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    chromium = shutil.which("chromium") or pytest.skip("no chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)
