import os
import signal
import subprocess
import time
from pathlib import Path

import cv2
import numpy as np
import pytest
import yaml
from rig import UIE, image

# isort: split
from diagnostic_msgs.msg import DiagnosticStatus
from rcl_interfaces.srv import SetParameters
from rclpy.parameter import Parameter
from rclpy.qos import qos_profile_sensor_data

from uie_ros import Enhancer, degradation_indices
from uie_ros.files import CONFIG
from uie_ros.media.video import read_video, write_video
from uie_ros.nodes import transport
from uie_ros.nodes.parameters import DEFAULTS


def values(status):
    return {item.key: item.value for item in status.values}


def test_a_stream_comes_back_as_the_library_enhances_it(rig, murky):
    rig.start()
    rig.watch()
    camera, library = rig.camera(), Enhancer()
    for second, size in enumerate([(320, 180), (1280, 720), (33, 17), (1, 1)], 1):
        frame = cv2.resize(murky, size)
        result = rig.exchange(camera, image(frame[..., ::-1], second, encoding="rgb8"))
        assert np.abs(result.astype(int) - library.enhance(frame, second)).max() <= 1
        vector = rig.indices[-1].vector
        assert (vector.x, vector.y, vector.z) == pytest.approx(degradation_indices(frame))
    rig.until(lambda: any(s.level == DiagnosticStatus.OK and float(values(s)["output_hz"]) > 0 for s in rig.statuses))
    assert rig.interrupt() == 0
    assert "Traceback" not in rig.log


def test_bad_frames_cost_themselves_and_one_error(rig, murky):
    rig.start()
    rig.watch()
    camera = rig.camera()
    for second, fault in enumerate([{"encoding": "32FC1"}, {"height": 999}, {"step": 1}], 1):
        camera.publish(image(murky, 0, **fault))
        rig.until(lambda count=str(second): rig.statuses and values(rig.statuses[-1])["bad_frames"] == count)
        assert rig.statuses[-1].level != DiagnosticStatus.OK
        rig.exchange(camera, image(murky, second))
    assert [frame.header.stamp.sec for frame in rig.frames] == [1, 2, 3]
    assert 1 <= rig.log.count("dropped a frame") < 3 and "'32FC1' is not supported" in rig.log


def test_cameras_of_either_reliability_can_come_and_go(rig, murky):
    rig.start()
    rig.watch()
    rig.until(lambda: rig.statuses and "image_raw, which has 0 publishers" in rig.statuses[-1].message)
    for qos, name in ((qos_profile_sensor_data, "best_effort"), (10, "reliable")):
        camera = rig.camera(qos)
        rig.until(lambda name=name: values(rig.statuses[-1])["input_reliability"] == name)
        rig.node.destroy_publisher(camera)


def test_the_newest_frame_wins(rig, murky):
    rig.start("-p", "direct:=true", "-p", "device:=cpu")  # slower than any camera
    rig.watch()
    camera, frame = rig.camera(), cv2.resize(murky, (1280, 720))
    for second in range(1, 60):
        camera.publish(image(frame, second))
    rig.exchange(camera, image(frame, 60))
    seconds = [message.header.stamp.sec for message in rig.frames]
    assert seconds == sorted(seconds) and len(seconds) < 30


def test_strength_from_a_file_and_at_run_time(rig, murky, tmp_path):
    def set_strength(value):
        answer = client.call_async(
            SetParameters.Request(parameters=[Parameter("strength", value=value).to_parameter_msg()])
        )
        rig.until(answer.done)
        return answer.result().results[0]

    (tmp_path / "my.yaml").write_text("/**:\n  ros__parameters:\n    strength: 0\n    another_nodes_setting: 3\n")
    rig.start("--params-file", tmp_path / "my.yaml")
    rig.watch()
    camera, client = rig.camera(), rig.node.create_client(SetParameters, "enhancer/set_parameters")
    rig.until(client.service_is_ready)
    refusal = set_strength(7)
    assert not refusal.successful and "from 0 to 1" in refusal.reason
    np.testing.assert_array_equal(rig.exchange(camera, image(murky, 1)), murky)
    assert set_strength(1).successful
    assert cv2.PSNR(rig.exchange(camera, image(murky, 2)), Enhancer().enhance(murky)) > 35


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        (["-p", "model:=nowhere.safetensors"], "'nowhere.safetensors' is neither a file"),
        (["-p", "strenght:=0.5"], "did you mean 'strength'"),
        (["-p", "strength:=high"], "'strength' cannot be 'high'"),
        (["-r", "camera/enhanced:=camera/image_raw"], "feed on its own"),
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


def test_the_config_file_holds_the_defaults():
    assert yaml.safe_load((CONFIG / "enhance.yaml").read_text())["/**"]["ros__parameters"] == DEFAULTS


@pytest.mark.parametrize(
    "setting",
    [
        {transport.PROFILE_VARIABLE: "mine.xml"},
        {"FASTDDS_BUILTIN_TRANSPORTS": "UDPv4"},
        {"ROS_LOCALHOST_ONLY": "1"},
        {"RMW_IMPLEMENTATION": "rmw_cyclonedds_cpp"},
    ],
)
def test_our_profile_yields_to_the_user_s_settings(setting, monkeypatch):
    monkeypatch.setattr(os, "environ", dict(setting))
    transport.use_profile()
    assert os.environ == setting


@pytest.mark.parametrize(("needed", "used"), [(0, True), (2**60, False)])
def test_our_profile_needs_room_in_shared_memory(needed, used, monkeypatch):
    monkeypatch.setattr(os, "environ", {})
    monkeypatch.setattr(transport, "SHARED_MEMORY_NEEDED", needed)
    transport.use_profile()
    assert (os.environ.get(transport.PROFILE_VARIABLE) == str(transport.PROFILE.resolve())) == used


@pytest.mark.parametrize("own_footage", [False, True])
def test_the_demo(tmp_path, murky, own_footage):
    footage, out = tmp_path / "my dive's.mp4", tmp_path / "out"
    write_video(footage, [(number / 30, murky) for number in range(5)])
    source = ["--input", footage] if own_footage else ["--frames", "5"]
    subprocess.run([*UIE, "demo", "-o", out, *source], check=True, timeout=300)
    video, figures = sorted(out.iterdir())
    raw, enhanced = np.hsplit(next(read_video(video))[1], 2)
    assert raw.shape == (murky.shape if own_footage else (720, 1280, 3))
    assert degradation_indices(enhanced).color < 0.85 * degradation_indices(raw).color
    assert "of 5 frames" in figures.read_text() and "latency" in figures.read_text()
