import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
ROS = {"rclpy", "sensor_msgs", "launch"}


def imported_by(code, **options):
    script = f"{code}\nimport sys; print(*sys.modules)"
    return set(
        subprocess.run(
            [sys.executable, "-c", script], check=True, stdout=subprocess.PIPE, text=True, **options
        ).stdout.split()
    )


def test_the_command_line_starts_without_the_heavy_libraries():
    assert not imported_by("import uie_ros.cli") & {"torch", "numba", "cv2", *ROS}


def test_only_the_nodes_import_ros():
    assert not imported_by("import uie_ros.training.trainer, uie_ros.media.messages, uie_ros.media.video") & ROS


def test_a_wheel_works_outside_the_checkout(tmp_path):
    pytest.importorskip("setuptools", "70.1", reason="this setuptools cannot build wheels by itself")
    source, site = tmp_path / "source", tmp_path / "site"
    shutil.copytree(
        ROOT, source, symlinks=True, ignore=shutil.ignore_patterns(".*", "*.egg-info", "build", "demo_output", "runs")
    )
    subprocess.run(
        [sys.executable, "-c", "from setuptools import build_meta as b; b.build_wheel('dist')"], cwd=source, check=True
    )
    with zipfile.ZipFile(next(source.glob("dist/*.whl"))) as wheel:
        wheel.extractall(site)
    code = f"""
import numpy, uie_ros
assert uie_ros.__file__.startswith({str(site)!r})
assert uie_ros.Enhancer().enhance(numpy.ones((5, 7, 3), "uint8")).shape == (5, 7, 3)
"""
    assert not imported_by(code, cwd=site) & {"uie_ros.training", "av", *ROS}
    for file in (
        "uie_ros/config/fastdds.xml",
        "uie_ros/config/recipes/supervised.yaml",
        "*/data/share/uie_ros/launch/*",
    ):
        assert list(site.glob(file)), file
