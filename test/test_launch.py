"""These need the real `ros2 launch`, and this package built by colcon and sourced."""

import cv2
import numpy as np
import pytest

pytest.importorskip("launch_ros", reason="launch_ros is not installed: it comes only with a ROS 2 installation")

from rig import image, pixels
from sensor_msgs.msg import Image

from uie_ros import Enhancer

LAUNCH = ["ros2", "launch", "uie_ros", "enhance.launch.py"]


def test_defaults(rig, murky):
    rig.run([*LAUNCH, f"namespace:={rig.namespace}"])
    rig.watch()
    assert rig.exchange(rig.camera(), image(murky, 1)).std() > murky.std()
    assert rig.interrupt() == 0
    assert "finished cleanly" in rig.log and "Traceback" not in rig.log


@pytest.mark.parametrize("key", ["/**", "/**/enhancer"])
def test_topics_and_a_parameter_file_under_the_model_argument(rig, murky, tmp_path, key):
    (tmp_path / "my dive.yaml").write_text(f"{key}:\n  ros__parameters:\n    strength: 0\n    model: missing\n")
    topics = ["input:=bow/raw", "output:=bow/clear", f"namespace:={rig.namespace}"]
    rig.run([*LAUNCH, *topics, f"params_file:={tmp_path / 'my dive.yaml'}", "model:=sarm"])
    rig.watch("bow/clear")
    np.testing.assert_array_equal(rig.exchange(rig.camera(topic="bow/raw"), image(murky, 1)), murky)


def test_a_parameter_file_s_model_counts_and_a_missing_file_is_an_error(rig, tmp_path):
    (tmp_path / "my.yaml").write_text("/**:\n  ros__parameters:\n    model: missing\n")
    for name, reason in (("my.yaml", "'missing' is neither a file"), ("absent.yaml", "absent.yaml")):
        rig.run([*LAUNCH, f"params_file:={tmp_path / name}"])
        rig.process.wait(120)
        assert reason in rig.log and "process has died" in rig.log


def test_clarity_is_an_argument(rig, murky):
    rig.run([*LAUNCH, f"namespace:={rig.namespace}", "clarity:=0"])
    rig.watch()
    assert cv2.PSNR(rig.exchange(rig.camera(), image(murky, 1)), Enhancer(clarity=0).enhance(murky)) > 50


def test_a_stereo_pair(rig, murky):
    rig.run([*LAUNCH, f"namespace:={rig.namespace}", "stereo:=true", "left_input:=port", "right_output:=clear"])
    for source, output in (("port", "left/enhanced"), ("right/image_raw", "clear")):
        answer = rig.insist(rig.node.create_publisher(Image, source, 5), image(murky, 0), rig.listen(Image, output))
        assert pixels(answer).std() > murky.std()
