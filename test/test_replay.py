import subprocess
import time

import numpy as np
import pytest
from recordings import CAMERA, INDICES, PERIOD, START, STORES, TEXT, bgr, contents, dive, frames, jpeg, read, record
from rig import UIE, pixels

# isort: split
from geometry_msgs.msg import Vector3Stamped
from rclpy.qos import DurabilityPolicy, QoSProfile
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import CompressedImage
from std_msgs.msg import String

from uie_ros import Enhancer
from uie_ros.offline.bag import enhance_bag


def play(rig, bag, *options):
    rig.run([*UIE, "replay", bag, *options, "--ros-args", "-r", f"__ns:={rig.namespace}"])


def test_a_late_node_gets_every_frame_and_agrees_with_the_offline_result(rig, murky, tmp_path):
    rows = dive(frames(murky, 30, (640, 360)))
    rows[-2][3]["stamp"] = START // 10**9, 29 * PERIOD  # over a second of nanoseconds, as some tools write
    bag = record(tmp_path, "mcap", rows)
    play(rig, bag, "--rate", "1000", "--all-topics", "--record", tmp_path / "new" / "live")
    rig.until(lambda: "waiting for an enhancer" in rig.log)
    rig.start_beside("-p", "use_sim_time:=true")
    assert rig.finish() == 0 and "30 of 30 frames were enhanced" in rig.log
    assert "not playing /sonar" in rig.log and "Traceback" not in rig.log
    enhance_bag(bag, tmp_path / "offline", Enhancer)
    live, offline = contents(tmp_path / "new" / "live"), contents(tmp_path / "offline")
    for ours, theirs in (("image_raw", CAMERA), ("enhanced", "/bow/enhanced"), ("degradation", "/bow/degradation")):
        assert live[f"{rig.namespace}/camera/{ours}"][1] == offline[theirs][1]


def test_a_cut_ros_1_bag_of_jpegs_at_half_speed_with_its_clock_and_other_topics(rig, murky, tmp_path):
    rows = dive(frames(murky, 40), {"/bow/compressed": jpeg})
    rows[0] = ("/current", START, INDICES, {"vector": STORES[True].types["geometry_msgs/msg/Vector3"](1, 2, 3)})
    rows.insert(1, ("/note", START, TEXT, {"data": "épave"}))
    rows[4][3]["data"] = rows[4][3]["data"][:700]
    bag, clock, notes, originals, currents = record(tmp_path, "ros1", rows), [], [], [], []
    bag.write_bytes(bag.read_bytes()[: bag.read_bytes().index(rows[42][3]["data"].tobytes())])
    rig.watch()
    rig.node.create_subscription(Clock, "/clock", lambda tick: clock.append((time.monotonic(), tick.clock)), 1000)
    rig.node.create_subscription(CompressedImage, "/bow/compressed", lambda image: originals.append(image), 100)
    rig.node.create_subscription(Vector3Stamped, "/current", lambda current: currents.append(current), 1)
    rig.start_beside()
    play(rig, bag, "--rate", "0.5", "--all-topics")
    rig.until(lambda: rig.frames)
    latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
    rig.node.create_subscription(String, "/note", lambda note: notes.append(note.data), latched)
    assert rig.finish() == 0 and "19 of 20 frames were enhanced" in rig.log and "is cut off" in rig.log
    assert [frame.header.stamp.nanosec for frame in rig.frames] == [number * PERIOD for number in (0, *range(2, 20))]
    assert pixels(rig.frames[0]).shape == (54, 96, 3) and rig.frames[0].header.frame_id == "caméra"
    assert notes == ["épave"] and bytes(originals[0].data) == rows[2][3]["data"].tobytes()
    assert [(current.header.frame_id, current.vector.z) for current in currents] == [("caméra", 3)]
    ticks = [tick.sec * 10**9 + tick.nanosec for _, tick in clock]
    assert ticks == sorted(ticks) and ticks[0] >= START and ticks[-1] == START + 19 * PERIOD + 1
    assert clock[-1][0] - clock[0][0] > 1.5 * 19 * PERIOD / 1e9


def test_what_might_be_a_command_is_not_played_unasked(rig, murky, tmp_path):
    rows, heard = dive(frames(murky, 10), {"/bow/compressed": jpeg}), []
    rows.append(("/thrusters", START, TEXT, {"data": "full ahead"}))
    rig.node.create_subscription(String, "/thrusters", lambda command: heard.append(command), 10)
    rig.watch()
    rig.start_beside()
    play(rig, record(tmp_path, "sqlite3", rows), "--loop")
    rig.until(lambda: len(rig.frames) > 20)
    assert (rig.node.count_publishers("/bow/compressed"), rig.node.count_publishers("/thrusters"), heard) == (1, 0, [])


def test_a_loop_ends_on_ctrl_c_with_a_whole_recording(rig, murky, tmp_path):
    rig.watch()
    rig.start_beside()
    play(rig, record(tmp_path, "sqlite3", dive(frames(murky, 3))), "--loop", "--record", tmp_path / "laps.db3")
    rig.until(lambda: len(rig.frames) > 8)
    assert rig.interrupt() == 0 and "Traceback" not in rig.log
    live, camera = contents(tmp_path / "laps.db3"), f"{rig.namespace}/camera"
    enhanced, times = read(live, f"{camera}/enhanced"), [row[0] for row in live[f"{camera}/enhanced"][1]]
    assert len(enhanced) == len(read(live, f"{camera}/degradation", INDICES)) >= 8 and times == sorted(set(times))
    for number, image in enumerate(enhanced):
        np.testing.assert_array_equal(bgr(image), bgr(enhanced[number % 3]))


def test_a_node_that_goes_away_is_an_error(rig, murky, tmp_path):
    node = rig.start_beside()
    play(rig, record(tmp_path, "mcap", dive(frames(murky, 3))), "--loop")
    rig.until(lambda: "playing /bow" in rig.log)
    node.terminate()
    assert rig.finish() == 1 and "the enhancer went away" in rig.log


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        (["--topic", "/stern"], "/bow/image_raw  sensor_msgs/msg/Image"),
        (["--rate", "0"], "above 0"),
        (["--speed", "2"], "unexpected arguments"),
        (["--record", "."], "exists already"),
    ],
)
def test_bad_settings_are_refused_before_any_waiting(rig, murky, tmp_path, options, reason):
    command = [*UIE, "replay", record(tmp_path, "mcap", dive(frames(murky, 1))), *options]
    result = subprocess.run(command, capture_output=True, text=True, timeout=120, cwd=tmp_path)
    assert result.returncode == 1 and reason in result.stderr and "Traceback" not in result.stderr
