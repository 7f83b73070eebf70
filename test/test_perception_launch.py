"""These need the real `ros2 launch`, and this package built by colcon and sourced."""

import pytest

pytest.importorskip("launch_ros", reason="launch_ros is not installed: it comes only with a ROS 2 installation")

from listener import Listener, plane, table
from sensor_msgs.msg import Image, PointCloud2
from yolo_files import red_finder, with_red

LAUNCH = ["ros2", "launch", "uie_ros", "perception.launch.py"]
ONLY_YOLO = ["sift:=false", "canny:=false", "segmentation:=false", "enhancer:=false"]


def test_defaults(rig, murky):
    rig.run([*LAUNCH, f"namespace:={rig.namespace}"])
    topics = {f"{kind}/image": Image for kind in ("sift", "canny", "segmentation")}
    assert all(picture.width == 320 for picture in Listener(rig, topics, "camera/image_raw").exchange(murky))
    assert rig.interrupt() == 0
    assert rig.log.count("process started") == rig.log.count("finished cleanly") == 4 and "Traceback" not in rig.log


def test_a_selection_on_raw_and_enhanced_side_by_side(rig, murky, tmp_path):
    (tmp_path / "my dive.yaml").write_text("/**:\n  ros__parameters:\n    low_threshold: 10\n    high_threshold: 20\n")
    selection = ["sift:=false", "segmentation:=false", "raw:=true", "input:=bow/raw", "output:=bow/clear"]
    rig.run([*LAUNCH, f"namespace:={rig.namespace}", *selection, f"perception_params_file:={tmp_path}/my dive.yaml"])
    raw, enhanced = Listener(rig, {"canny_raw/edges": Image, "canny/edges": Image}, "bow/raw").exchange(murky)
    assert plane(enhanced).sum() > plane(raw).sum() > 0
    assert rig.log.count("process started") == 3 and rig.log.count("high_threshold=20") == 2


@pytest.mark.parametrize("through_file", [False, True])
def test_yolo_on_a_stream_that_is_enhanced_already(rig, tmp_path, through_file):
    model = red_finder(tmp_path / "my model.onnx")
    (tmp_path / "my.yaml").write_text(f"/**:\n  ros__parameters:\n    model: {model}\n")
    choice = ["yolo:=true", f"perception_params_file:={tmp_path}/my.yaml"] if through_file else [f"yolo_model:={model}"]
    rig.run([*LAUNCH, f"namespace:={rig.namespace}", *ONLY_YOLO, *choice])
    (boxes,) = Listener(rig, {"yolo/boxes": PointCloud2}).exchange(with_red((640, 360), (100, 50, 300, 200)))
    assert table(boxes)["x"].tolist() == [200] and rig.log.count("process started") == 1


def test_yolo_without_a_model_says_so(rig):
    rig.run([*LAUNCH, *ONLY_YOLO, "yolo:=true"])
    rig.process.wait(120)
    assert "no YOLO model was given" in rig.log and "Traceback" not in rig.log
