import json
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import cv2
import msgspec
import numpy as np
import pytest
import yaml
from listener import Listener, plane, start, table
from rig import pixels
from scenery import COLOURS, bands, gravel
from yolo_files import red_finder, with_red

# isort: split
from rcl_interfaces.srv import DescribeParameters, SetParametersAtomically
from rclpy.parameter import Parameter
from rclpy.qos import DurabilityPolicy, QoSProfile, qos_profile_sensor_data
from sensor_msgs.msg import CompressedImage, Image, PointCloud2
from std_msgs.msg import String

from uie_ros.files import CONFIG
from uie_ros.nodes.perception.run import NODES

RESULTS = {"sift": "matches", "canny": "edges", "segmentation": "labels", "yolo": "boxes"}


def call(rig, kind, name, **fields):
    client = rig.node.create_client(kind, name)
    rig.until(client.service_is_ready)
    answer = client.call_async(kind.Request(**fields))
    rig.until(answer.done)
    return answer.result()


def change(rig, node, **values):
    parameters = [Parameter(name, value=value).to_parameter_msg() for name, value in values.items()]
    return call(rig, SetParametersAtomically, f"{node}/set_parameters_atomically", parameters=parameters).result


def reported(rig, key):
    return [item.value for status in rig.statuses for item in status.values if item.key == key]


def test_sift_matches_each_frame_to_the_one_before(rig):
    start(rig, "sift", "working_size:=400")
    listener = Listener(rig, {"sift/keypoints": PointCloud2, "sift/matches": PointCloud2, "sift/image": Image})
    first = gravel(size=(800, 600))
    keypoints, matches, _ = listener.exchange(first)
    assert not matches.width and 500 < keypoints.width <= 1000
    old = table(keypoints)
    assert old["x"].max() > 750 and np.linalg.norm(old["descriptor"], axis=1) == pytest.approx(512, abs=5)

    _, matches, picture = listener.exchange(np.roll(first, (10, 24), (0, 1)))
    rows = table(matches)
    assert len(rows) > 400 and set(rows["previous_x"]) <= set(old["x"])
    assert np.median([rows["x"] - rows["previous_x"], rows["y"] - rows["previous_y"]], 1) == pytest.approx((24, 10))
    assert set(rows[["previous_sec", "previous_nanosec"]].tolist()) == {(listener.second - 1, 123_456_789)}
    assert pixels(picture)[round(rows["y"][0]), round(rows["x"][0])].tolist() == [0, 235, 255]

    listener.second = -5  # a bag has looped
    assert listener.exchange(first)[1].width > 400
    assert not listener.exchange(first[:500])[1].width


def test_canny_from_a_best_effort_camera_with_thresholds_that_change(rig):
    start(rig, "canny", "blur:=1")
    topics = {"canny/edges": Image, "canny/image": Image, "canny/image/compressed": CompressedImage}
    listener = Listener(rig, topics, qos=qos_profile_sensor_data)
    edges, picture, jpeg = listener.exchange(bands(COLOURS))
    assert set(np.nonzero(plane(edges))[1]) <= {39, 40, 79, 80} and (plane(edges).sum(1) == 2 * 255).all()
    assert (pixels(picture)[plane(edges) > 0] == (0, 235, 255)).all()
    assert cv2.PSNR(cv2.imdecode(np.frombuffer(jpeg.data, np.uint8), cv2.IMREAD_COLOR), pixels(picture)) > 20

    for values, reason in (({"low_threshold": 99.0}, "above high"), ({"blur": -1}, "blur"), ({"blur": "x"}, "blur")):
        refusal = change(rig, "canny", **values)
        assert not refusal.successful and reason in refusal.reason
    np.testing.assert_array_equal(plane(listener.exchange(bands(COLOURS))[0]), plane(edges))
    assert change(rig, "canny", low_threshold=900, high_threshold=1000).successful
    assert not plane(listener.exchange(bands(COLOURS))[0]).any()


def test_a_compressed_camera_is_read_too(rig):
    start(rig, "canny")
    heard, message = [], CompressedImage(format="png", data=cv2.imencode(".png", bands(COLOURS))[1].tobytes())
    rig.node.create_subscription(Image, "canny/edges", lambda edges: heard.append(edges), 10)
    camera = rig.node.create_publisher(CompressedImage, "camera/enhanced/compressed", 10)
    rig.until(lambda: camera.publish(message) or heard)
    assert (plane(heard[0]).sum(1) == 2 * 255).all()


def test_segmentation_keeps_its_labels_as_the_scene_moves(rig):
    start(rig, "segmentation", "clusters:=3", "working_size:=64")
    listener = Listener(rig, {f"segmentation/{name}": Image for name in ("labels", "membership", "image")})
    for order in ([0, 1, 2], [2, 0, 1], [1, 2, 0]):
        frame = bands(np.take(COLOURS, order, 0))
        labels, membership, picture = listener.exchange(frame)
        assert plane(labels)[30, 20::40].tolist() == order and plane(membership)[30, 20::40].min() > 240
        np.testing.assert_allclose(pixels(picture)[30, 20::40], frame[30, 20::40], atol=8)


def test_yolo_finds_the_object_and_names_it(rig, tmp_path):
    start(rig, "yolo", f"model:={red_finder(tmp_path / 'my model.onnx')}")
    listener = Listener(rig, {"yolo/boxes": PointCloud2, "yolo/image": Image})
    boxes, picture = listener.exchange(with_red((640, 360), (100, 50, 300, 200)))
    assert table(boxes)[["x", "y", "width", "height", "score", "class_id"]].tolist() == [(200, 125, 200, 150, 1, 1)]
    assert pixels(picture)[125, 300].tolist() == [255, 80, 255]
    assert not listener.exchange(with_red((640, 360), (0, 0, 0, 0)))[0].width

    names, latched = [], QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
    rig.node.create_subscription(String, "yolo/classes", lambda message: names.append(message.data), latched)
    rig.until(lambda: names)
    assert json.loads(names[0]) == ["urchin", "海参"]
    assert not change(rig, "yolo", model="other.onnx").successful
    assert ("vision_msgs is not installed" in rig.log) == (not find_spec("vision_msgs"))


def test_yolo_publishes_vision_msgs_where_ros_has_them(rig, tmp_path):
    vision = pytest.importorskip("vision_msgs.msg", reason="vision_msgs comes only with a ROS 2 installation")
    start(rig, "yolo", f"model:={red_finder(tmp_path / 'm.onnx')}")
    listener = Listener(rig, {"yolo/detections": vision.Detection2DArray})
    (found,) = listener.exchange(with_red((640, 360), (100, 50, 300, 200)))[0].detections
    box, (result,) = found.bbox, found.results
    assert (box.center.position.x, box.center.position.y, box.size_x, box.size_y) == (200, 125, 200, 150)
    assert (result.hypothesis.class_id, result.hypothesis.score, found.header) == ("海参", 1, listener.header)


@pytest.mark.parametrize("kind", NODES)
def test_every_node_outlasts_bad_frames_and_new_sizes(rig, tmp_path, kind):
    start(rig, kind, f"model:={red_finder(tmp_path / 'm.onnx')}")
    result = RESULTS[kind]
    listener = Listener(rig, {f"{kind}/image": Image, f"{kind}/{result}": NODES[kind].RESULTS[result]})
    for fields in ({"encoding": "32FC1"}, {"height": 999}, {"width": 0}):
        listener.send(gravel(), **fields)
        rig.until(lambda: "dropped a frame" in rig.log)
    for size in ((1920, 1080), (1, 1), (3, 700)):
        assert pixels(listener.exchange(gravel(size=size))[0]).shape == (*size[::-1], 3)

    names = list(NODES[kind].DEFAULTS.__struct_fields__)
    for descriptor in call(rig, DescribeParameters, f"{kind}/describe_parameters", names=names).descriptors:
        number = not isinstance(getattr(NODES[kind].DEFAULTS, descriptor.name), str)
        assert descriptor.description and bool(descriptor.integer_range or descriptor.floating_point_range) == number
    assert "libtorch" not in Path(f"/proc/{rig.process.pid}/maps").read_text()
    assert rig.interrupt() == 0 and "Traceback" not in rig.log


def test_a_busy_node_skips_to_the_newest_frame(rig):
    start(rig, "sift", "working_size:=800")
    listener, frame = Listener(rig, {"sift/keypoints": PointCloud2}), gravel(size=(800, 600))
    first = listener.second
    rig.until(lambda: listener.send(frame) or set(reported(rig, "skipped_frames")) - {"0"})
    listener.exchange(frame)
    answers = [message for message in listener.heard["sift/keypoints"] if message.header.stamp.sec > first]
    assert len(answers) < listener.second - first


def test_with_no_subscriber_a_frame_is_not_even_decoded(rig):
    start(rig, "sift")
    listener = Listener(rig, {"sift/matches": PointCloud2})
    listener.exchange(gravel())
    rig.node.destroy_subscription(listener.subscriptions[0])
    rig.statuses.clear()
    rig.until(lambda: len(rig.statuses) > 1)
    listener.send(gravel(), encoding="32FC1")
    rig.until(lambda: any(map(float, reported(rig, "input_hz")[2:])))
    assert set(reported(rig, "bad_frames")) == {"0"} and "dropped" not in rig.log

    heard = []
    rig.node.create_subscription(PointCloud2, "sift/matches", lambda matches: heard.append(matches), 10)
    rig.statuses.clear()
    rig.until(lambda: rig.statuses)
    rig.until(lambda: listener.send(gravel()) or len(heard) > 1)
    assert not heard[0].width and heard[1].width  # nothing is matched across the pause


@pytest.mark.parametrize(
    ("kind", "parameters", "reason"),
    [
        ("yolo", [], "no YOLO model was given"),
        ("yolo", [f"model:={__file__}"], "damaged, or not ONNX"),
        ("sift", ["geometry:=affine"], "'geometry' cannot be 'affine'"),
        ("segmentation", ["cluster:=3"], "did you mean 'clusters'"),
        ("canny", ["low_threshold:=.nan"], "'low_threshold' cannot be"),
    ],
)
def test_a_bad_start_gives_the_reason(rig, kind, parameters, reason):
    start(rig, kind, *parameters)
    assert rig.process.wait(60) == 1 and reason in rig.log and "Traceback" not in rig.log


def test_a_node_does_not_feed_on_itself():
    remap = ["--ros-args", "-r", "camera/enhanced:=canny/image"]
    command = [sys.executable, "-m", "uie_ros", "perceive", "canny", *remap]
    assert "feed on its own" in subprocess.run(command, capture_output=True, text=True, timeout=60).stderr


def test_the_parameter_file_and_the_docs_hold_every_default():
    listed = yaml.safe_load((CONFIG / "perception.yaml").read_text())["/**"]["ros__parameters"]
    for kind, node in NODES.items():
        page, defaults = Path(__file__).parents[1] / f"docs/nodes/{kind}.md", msgspec.structs.asdict(node.DEFAULTS)
        assert defaults.items() <= listed.items()
        assert all(f"| {name} | {value}" in page.read_text().replace("`", "") for name, value in defaults.items())
