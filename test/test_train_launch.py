"""This needs the real `ros2 launch`, and this package built by colcon and sourced."""

import subprocess

import pytest

pytest.importorskip("launch_ros", reason="launch_ros is not installed: it comes only with a ROS 2 installation")

from training_kit import log_of, paired_folder


def test_adapting_refusing_and_resuming(tmp_path, monkeypatch):
    monkeypatch.setenv("ROS_LOG_DIR", str(tmp_path / "ros_log"))
    paired_folder(tmp_path / "my dive")

    def launch(*more):
        command = ["ros2", "launch", "uie_ros", "train.launch.py", "data:=my dive/raw", "output:=-run 1", "steps:=3"]
        return subprocess.run([*command, *more], cwd=tmp_path, capture_output=True, text=True, timeout=300).stdout

    assert "finished cleanly" in launch()
    assert [entry["step"] for entry in log_of(tmp_path / "-run 1")] == [0, 1, 2, 3]
    assert "already exists" in launch()
    assert "resuming after step 3" in launch("resume:=true")
