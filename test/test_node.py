import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import cv2
import msgspec
import numpy as np
import pytest
import yaml
from rig import UIE, image, jpeg, overflowing, pixels, unpacked

# isort: split
from diagnostic_msgs.msg import DiagnosticStatus
from rclpy.qos import ReliabilityPolicy, qos_profile_sensor_data
from sensor_msgs.msg import CompressedImage, Image

from uie_ros import degradation_indices
from uie_ros.files import CONFIG
from uie_ros.media.video import read_video, write_video
from uie_ros.nodes import profile
from uie_ros.nodes.parameters import Settings


def test_two_cameras_by_namespace_one_with_qos_overrides_and_a_file(rig, murky, tmp_path):
    bow, stern = f"{rig.namespace}/camera", f"{rig.namespace}/stern/camera"
    overrides = {
        f"{bow}/image_raw": {"subscription": {"reliability": "reliable"}},
        f"{bow}/enhanced": {"publisher": {"reliability": "best_effort", "depth": 1}},
        "/misspelt": {"publisher": {"depth": 1}},
    }
    settings = {"strength": 0, "another_nodes_setting": 3, "qos_overrides": overrides}
    (tmp_path / "my.yaml").write_text(yaml.safe_dump({"/**": {"ros__parameters": settings}}))
    camera, heard = rig.node.create_publisher(Image, f"{stern}/image_raw", 5), rig.listen(Image, f"{stern}/enhanced")
    stubborn = rig.node.create_publisher(Image, f"{bow}/image_raw", qos_profile_sensor_data)
    rig.start("--params-file", tmp_path / "my.yaml")
    rig.start_beside("-p", "direct:=true", "-p", "device:=cpu", namespace="/stern")  # slower than any camera
    assert pixels(rig.insist(camera, image(murky, 0), heard)).std() > murky.std()

    status = rig.status(lambda status, _: "incompatible QoS" in status.message)
    assert f"/rig publishes {bow}/image_raw as sensor_msgs/msg/Image (best_effort, volatile)" in status.message
    assert "qos_overrides./misspelt.publisher.depth has no effect" in rig.log
    (offer,) = rig.node.get_publishers_info_by_topic(f"{bow}/enhanced")
    assert offer.qos_profile.reliability == ReliabilityPolicy.BEST_EFFORT
    rig.node.destroy_publisher(stubborn)
    viewer = rig.listen(Image, f"{bow}/enhanced", qos_profile_sensor_data)
    answer = rig.insist(rig.node.create_publisher(Image, f"{bow}/image_raw", 5), image(murky, 0), viewer)
    np.testing.assert_array_equal(pixels(answer), murky)

    # The newest frame wins, so lag does not grow.
    heard.clear()
    large = image(cv2.resize(murky, (1280, 720)), 0)
    for large.header.stamp.sec in range(1, 61):
        camera.publish(large)
    rig.until(lambda: heard and heard[-1].header.stamp.sec == 60)
    seconds = [message.header.stamp.sec for message in heard]
    assert seconds == sorted(seconds) and len(seconds) < 30
    rig.status(lambda status, facts: "stern" in status.name and facts["skipped_frames"] != "0")
    assert rig.interrupt() == 0 and "Traceback" not in rig.log


def test_a_remapped_stereo_pair_shares_one_correction_and_outlives_a_camera(rig, murky, tmp_path):
    remaps = "-r", "left/image_raw:=port", "-r", "left/enhanced:=port_clear"
    rig.start("-p", "stereo:=true", "-p", "smoothing:=0", *remaps)
    cameras = [rig.node.create_publisher(Image, topic, 5) for topic in ("port", "right/image_raw")]
    heard = [rig.listen(Image, topic) for topic in ("port_clear", "right/enhanced")]
    views = murky[:, 40:], murky[:, :-40]
    for camera, view, answers in zip(cameras, views, heard, strict=True):
        rig.insist(camera, image(view, 0), answers)
    for second, order in enumerate([(0, 1), (1, 0), (1,), (1,), (0,), (0, 1)], 1):
        for eye in order:
            cameras[eye].publish(image(views[eye], second))
        rig.until(lambda order=order, second=second: all(heard[eye][-1].header.stamp.sec == second for eye in order))
        left, right = (pixels(answers[-1]) for answers in heard)
        assert min(left.std(), right.std()) > murky.std()
        if len(order) == 2:
            np.testing.assert_array_equal(left[:, :-40], right[:, 40:])
    rig.until(lambda: {status.name.split(": ")[1] for status in rig.statuses} == {"left", "right"})

    rig.node.destroy_publisher(cameras[0])
    camera = rig.node.create_publisher(CompressedImage, "port/compressed", 5)
    answer = rig.insist(camera, jpeg(murky, 0), rig.listen(CompressedImage, "port_clear/compressed"))
    assert unpacked(answer).shape == murky.shape


def test_a_viewer_behind_a_slow_link_holds_up_nobody(tmp_path, monkeypatch):
    probe = "unshare -rn sh -c 'ip link set lo up && tc qdisc add dev lo root tbf rate 1mbit burst 9k limit 1m'"
    if subprocess.run(probe, shell=True, capture_output=True).returncode:
        pytest.skip("this user cannot make a network namespace with a slow link")
    monkeypatch.setenv("ROS_LOG_DIR", str(tmp_path))
    script = Path(__file__).with_name("slow_link.py")
    subprocess.run(["unshare", "-rn", sys.executable, script, tmp_path / "node.log"], check=True, timeout=600)


def test_a_model_that_fails_from_the_start_still_gives_a_picture(rig, murky, tmp_path):
    rig.start("-p", f"model:={overflowing(tmp_path, always=True)}")
    rig.watch()
    np.testing.assert_array_equal(rig.exchange(rig.camera(), image(murky, 1)), murky)
    assert "not finite" in rig.status(lambda status, _: status.level == DiagnosticStatus.ERROR).message


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        (["-p", "model:=nowhere.safetensors"], "'nowhere.safetensors' is neither a file"),
        (["-p", "strenght:=0.5"], "did you mean 'strength'"),
        (["-p", "strength:=high"], "'strength' cannot be 'high'"),
        (["-r", "camera/enhanced:=camera/image_raw"], "feed on its own"),
        (["-r", "camera/enhanced:=a", "-r", "camera/image_raw:=a/compressed"], "feed on its own"),
        (["-r", "camera/enhanced:=/a", "-p", "qos_overrides./a.publisher.reliability:=often"], "`often`"),
        (["--params-file", "nowhere.yaml"], "nowhere.yaml"),
        (["--", "--model", "sarm"], "unexpected arguments"),
    ],
)
def test_bad_settings_stop_the_node_with_a_reason(rig, arguments, reason):
    rig.start(*arguments)
    assert rig.process.wait(120) == 1
    assert reason in rig.log and "Traceback" not in rig.log


def test_repeated_ctrl_c_while_starting(rig):
    def handles_sigterm():
        caught = Path(f"/proc/{rig.process.pid}/status").read_text().split("SigCgt:")[1].split()[0]
        return int(caught, 16) >> (signal.SIGTERM - 1) & 1

    rig.start()
    rig.until(handles_sigterm)
    while rig.process.poll() is None:
        rig.process.send_signal(signal.SIGINT)
        time.sleep(0.01)
    assert rig.process.returncode == 0 and "Traceback" not in rig.log


def test_the_config_file_and_the_docs_hold_the_defaults():
    defaults, page = msgspec.structs.asdict(Settings()), (Path(__file__).parents[1] / "docs/node.md").read_text()
    assert yaml.safe_load((CONFIG / "enhance.yaml").read_text())["/**"]["ros__parameters"] == defaults
    assert all(f"| {name} | {str(value).lower()} |" in page.replace("`", "") for name, value in defaults.items())


@pytest.mark.parametrize(
    "setting",
    [
        {profile.PROFILE_VARIABLE: "mine.xml"},
        {"FASTDDS_BUILTIN_TRANSPORTS": "UDPv4"},
        {"ROS_LOCALHOST_ONLY": "1"},
        {"RMW_IMPLEMENTATION": "rmw_cyclonedds_cpp"},
    ],
)
def test_our_profile_yields_to_the_user_s_settings(setting, monkeypatch):
    monkeypatch.setattr(os, "environ", dict(setting))
    profile.use_profile()
    assert os.environ == setting


@pytest.mark.parametrize(("needed", "used"), [(0, True), (2**60, False)])
def test_our_profile_needs_room_in_shared_memory(needed, used, monkeypatch):
    monkeypatch.setattr(os, "environ", {})
    monkeypatch.setattr(profile, "SHARED_MEMORY_NEEDED", needed)
    profile.use_profile()
    assert (os.environ.get(profile.PROFILE_VARIABLE) == str(profile.PROFILE.resolve())) == used


@pytest.mark.parametrize("own_footage", [False, True])
def test_the_demo(tmp_path, murky, own_footage):
    footage, out = tmp_path / "my dive's.mp4", tmp_path / "out"
    write_video(footage, [(number / 30, murky) for number in range(5)])
    source = ["--input", footage] if own_footage else ["--frames", "5"]
    subprocess.run([*UIE, "demo", "-o", out, *source], check=True, timeout=300)
    video, figures = sorted(out.iterdir())
    raw, enhanced = np.hsplit(next(read_video(video))[1], 2)
    assert raw.shape == (murky.shape if own_footage else (720, 1280, 3))
    assert degradation_indices(enhanced).color < 0.9 * degradation_indices(raw).color
    assert "of 5 frames" in figures.read_text() and "latency" in figures.read_text()
