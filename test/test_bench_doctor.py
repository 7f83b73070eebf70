import json
import os
import subprocess
import sys

import pytest
import torch
from typer.testing import CliRunner

from uie_ros import InputError
from uie_ros.bench import scans
from uie_ros.bench.frames import open_or_build
from uie_ros.cli import app
from uie_ros.models.architectures import SIZES


def uie(*arguments):
    return CliRunner().invoke(app, arguments, catch_exceptions=False).stdout


def test_bench_times_every_stage_model_size_and_back_end(monkeypatch):
    monkeypatch.setitem(scans.SHAPES, "cpu", [(8, 16)])
    result = json.loads(uie("bench", "--size", "64x48", "--size", "33", "--device", "cpu", "--json"))
    rows = result["frames"]
    assert [(row["model"], row["size"]) for row in rows] == [
        (m, s) for m in ("sarm", "sarm", "mambara", "mambara") for s in ("64x48", "33x33")
    ]
    for row in rows:
        assert all(row[stage] > 0 for stage in ("thumbnail", "network", "smoothing", "transform", "indices"))
        assert row["speedup"] == pytest.approx(row["baseline"] / row["whole"])
    assert [(row["back_end"], row["ms"] > 0) for row in result["scans"]] == [("numba", True), ("portable", True)]


def test_bench_prints_tables():
    printed = uie("bench", "--size", "64x48", "--model", "sarm:edge", "--no-scans")
    assert "sarm:edge: float32 network on cpu" in printed and "speedup" in printed and "selective" not in printed
    assert open_or_build("mambara:paper").config == SIZES["mambara"]["paper"]


@pytest.mark.parametrize(
    ("option", "message"), [("--size", "takes a size"), ("--model", "neither"), ("--device", "must")]
)
def test_bench_refuses_bad_options(option, message):
    with pytest.raises(InputError, match=message):
        uie("bench", option, "1080p")


def doctor(*arguments, prelude="", **environment):
    command = [sys.executable, "-c", f"{prelude}\nfrom uie_ros.cli import main; main()", "doctor", *arguments]
    done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    return done, {name: fact.strip() for name, fact in (line.split(":", 1) for line in done.stdout.splitlines())}


def test_doctor_explains_devices_back_ends_ros_and_the_profile():
    pytest.importorskip("rclpy")
    done, facts = doctor(FASTRTPS_DEFAULT_PROFILES_FILE="mine.xml")
    assert done.returncode == 0 and facts["model"].startswith("sarm runs, using")
    assert facts["CUDA"].startswith("none") != torch.cuda.is_available()
    assert facts["numba scan"] == "installed" and "rmw_" in facts["ROS 2"] and "mine.xml" in facts["DDS profile"]


def test_doctor_without_ros_triton_or_the_device_asked_for():
    done, facts = doctor("--device", "cuda:99", prelude="import sys; sys.modules.update(rclpy=None, triton=None)")
    assert facts["ROS 2"].startswith("not found") and "pip install triton" in facts["triton scan"]
    assert done.returncode == 1 and "device 'cuda:99' was asked for" in done.stderr
