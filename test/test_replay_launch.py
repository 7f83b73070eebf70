"""These need the real `ros2 launch`, and this package built by colcon and sourced."""

import numpy as np
import pytest

pytest.importorskip("launch_ros", reason="launch_ros is not installed: it comes only with a ROS 2 installation")

from rcl_interfaces.srv import GetParameters
from recordings import CAMERA, bgr, contents, dive, frames, raw, read, record

LAUNCH = ["ros2", "launch", "uie_ros", "replay.launch.py"]


def test_a_bag_plays_to_its_end_and_is_recorded(rig, murky, tmp_path):
    pictures = frames(murky, 20, (1280, 720))
    bag = record(tmp_path, "ros1", dive(pictures, {CAMERA: lambda frame: raw(frame[::-1]), "/stern": raw}), "my dive")
    (tmp_path / "my.yaml").write_text("/**:\n  ros__parameters:\n    strength: 0\n")
    options = ["topic:=/stern", "rate:=4", f"record:={tmp_path / 'my run'}", "output:=clear"]
    rig.run([*LAUNCH, f"bag:={bag}", f"namespace:={rig.namespace}", f"params_file:={tmp_path / 'my.yaml'}", *options])
    assert rig.finish() == 0
    assert rig.log.count("finished cleanly") == 2 and "Traceback" not in rig.log and "ERROR" not in rig.log
    enhanced = read(contents(tmp_path / "my run"), f"{rig.namespace}/clear")
    np.testing.assert_array_equal([bgr(image) for image in enhanced], pictures)


def test_a_loop_on_simulated_time_until_ctrl_c(rig, murky, tmp_path):
    rig.watch()
    rig.run(
        [
            *LAUNCH,
            f"bag:={record(tmp_path, 'mcap', dive(frames(murky, 3)))}",
            f"namespace:={rig.namespace}",
            "loop:=true",
        ]
    )
    client = rig.node.create_client(GetParameters, "enhancer/get_parameters")
    rig.until(lambda: len(rig.frames) > 6 and client.service_is_ready())
    answer = client.call_async(GetParameters.Request(names=["use_sim_time"]))
    rig.until(answer.done)
    assert answer.result().values[0].bool_value
    assert rig.interrupt() == 0
    assert rig.log.count("finished cleanly") == 2 and "Traceback" not in rig.log and "ERROR" not in rig.log


@pytest.mark.parametrize(
    ("setting", "reason"), [("bag:=absent", "absent does not exist"), ("model:=absent", "neither a file")]
)
def test_a_failure_of_either_process_ends_the_launch(rig, murky, tmp_path, setting, reason):
    rig.run(
        [*LAUNCH, f"bag:={record(tmp_path, 'mcap', dive(frames(murky, 1)))}", f"namespace:={rig.namespace}", setting]
    )
    rig.finish()
    assert reason in rig.log and "Traceback" not in rig.log
