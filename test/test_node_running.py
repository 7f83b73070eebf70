"""What one running node does, whatever came before: these tests share its process."""

import array
import signal

import cv2
import numpy as np
import pytest
from rig import Rig, image, jpeg, overflowing, pixels, unpacked, values
from test_messages import COMPRESSED_FORMATS, cases, message

# isort: split
from diagnostic_msgs.msg import DiagnosticStatus
from geometry_msgs.msg import Vector3Stamped
from rcl_interfaces.srv import DescribeParameters, GetParameters
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import CompressedImage, Image
from std_msgs.msg import String

from uie_ros import Enhancer, degradation_indices
from uie_ros.models import sarm
from uie_ros.models.architectures import build
from uie_ros.models.store import load_model, save_model
from uie_ros.nodes.parameters import Settings


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    folder = tmp_path_factory.mktemp("running")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ROS_LOG_DIR", str(folder))
        rig = Rig(folder / "node.log")
        rig.start("-p", "strength:=1")
        yield rig
        status = rig.interrupt()
        rig.close()
    assert status == 0 and "Traceback" not in rig.log


@pytest.fixture
def rig(running):
    yield running
    running.clear()
    assert running.change(strength=1, smoothing=0.4, bypass=False, jpeg_quality=95, model="sarm").successful


def test_silence_is_explained(rig, murky):
    def explained(*words):
        status = rig.status(lambda status, _: all(word in status.message for word in words))
        assert status.level == DiagnosticStatus.WARN and status.message in rig.log
        assert f"{rig.namespace}/camera/enhanced" not in status.message
        assert status.message.startswith(f"no frames on {topic}, which has ")

    topic = f"{rig.namespace}/camera/image_raw"
    rig.node.create_publisher(Image, "camera/image_rect", 1)
    explained(
        "0 publishers", f"the wrong topic, or the camera is not running; images are published on {topic[:-3]}rect"
    )
    wrong = rig.node.create_publisher(String, topic, 1)
    explained(f"{rig.namespace}/rig publishes {topic} as std_msgs/msg/String (reliable, volatile)", "the wrong type")
    rig.node.destroy_publisher(wrong)
    camera = rig.node.create_publisher(Image, topic, 1)
    explained("1 publishers", "sensor_msgs/msg/Image (reliable, volatile)", "has stalled")
    rig.node.create_publisher(Image, topic, qos_profile_sensor_data)
    explained("2 publishers", "(best_effort, volatile)", "fastdds.xml")
    rig.insist(camera, image(murky, 0), rig.listen(Image, "camera/enhanced"))
    rig.until(lambda: "frames are arriving" in rig.log)


def test_a_stream_of_any_size_and_stamps_comes_back_as_the_library_enhances_it(rig, murky):
    rig.watch()
    camera, library = rig.camera(), Enhancer()
    for second, size in [(7, (320, 180)), (8, (1920, 1080)), (2, (1920, 1080)), (3, (33, 17)), (1, (1, 1))]:
        frame = cv2.resize(murky, size)
        result = rig.exchange(camera, image(frame[..., ::-1], second, encoding="rgb8"))
        assert np.abs(result.astype(int) - library.enhance(frame, second)).max() <= 1
        vector = rig.indices[-1].vector
        assert (vector.x, vector.y, vector.z) == pytest.approx(degradation_indices(frame))
    rig.exchange(camera, image(murky, 9))
    facts = values(
        rig.status(lambda status, facts: status.level == DiagnosticStatus.OK or camera.publish(image(murky, 9)))
    )
    assert 0 < float(facts["median_latency_ms"]) <= float(facts["p95_latency_ms"]) <= float(facts["p99_latency_ms"])
    assert (facts["model"], facts["device"]) == ("sarm", str(library.device))


def test_rates_in_and_out(rig, murky):
    def steady(_, facts):
        camera.publish(image(murky[:8, :8], 1))
        return 0 < float(facts["output_hz"]) <= 1.5 * float(facts["input_hz"])

    rig.watch()
    camera = rig.camera()
    rig.status(steady)
    rig.status(lambda _, facts: facts["input_hz"] == facts["output_hz"] == "0.0")


def test_every_encoding(rig):
    rig.watch()
    camera, second = rig.camera(), 0
    assert rig.change(bypass=True).successful
    for encoding, rows, expected in cases():
        for padding, big_endian in ((0, False), (8, True)):
            made, second = message(encoding, rows, padding, big_endian), second + 1
            sent = image(np.zeros((made.height, made.width, 3), np.uint8), second, encoding=encoding, step=made.step)
            sent.data, sent.is_bigendian = array.array("B", made.data.tobytes()), made.is_bigendian
            assert np.abs(rig.exchange(camera, sent) - np.array(expected)).max() <= 2, encoding


@pytest.mark.parametrize("topic", ["camera/image_raw/compressed", "camera/image_raw"])
def test_every_compressed_format(rig, topic):
    camera, heard = rig.node.create_publisher(CompressedImage, topic, 5), rig.listen(Image, "camera/enhanced")
    assert rig.change(bypass=True).successful
    for form, data, expected in COMPRESSED_FORMATS:
        answer = rig.insist(camera, CompressedImage(format=form, data=array.array("B", bytes(data))), heard)
        assert np.abs(pixels(answer) - np.array(expected)).max() <= 2, form
    facts = values(rig.status(lambda _, facts: facts["input"] == camera.topic_name))
    assert facts["input_type"] == "sensor_msgs/msg/CompressedImage"


def test_raw_is_preferred_and_never_read_beside_compressed(rig, murky):
    packed = rig.node.create_publisher(CompressedImage, "camera/image_raw/compressed", 5)
    rig.watch()
    camera = rig.camera()
    rig.until(lambda: not packed.get_subscription_count())
    rig.node.destroy_publisher(camera)
    assert pixels(rig.insist(packed, jpeg(murky, 0), rig.frames)).std() > murky.std()
    rig.until(lambda: not rig.node.count_subscribers(f"{rig.namespace}/camera/image_raw"))


def test_compressed_output_and_its_quality(rig, murky):
    camera, sent = rig.node.create_publisher(Image, "camera/image_raw", 5), image(murky, 0)
    heard = rig.listen(CompressedImage, "camera/enhanced/compressed")
    fine = rig.insist(camera, sent, heard)
    assert fine.header == sent.header and cv2.PSNR(unpacked(fine), Enhancer().enhance(murky)) > 30
    assert rig.change(jpeg_quality=20).successful
    assert len(rig.insist(camera, sent, heard).data) < len(fine.data) / 2


def test_bad_frames_cost_only_themselves(rig, murky):
    rig.watch()
    camera, before, logged = rig.camera(), int(values(rig.status())["bad_frames"]), rig.log.count("dropped a frame")
    faults = [({"encoding": "32FC1"}, "'32FC1' is not supported"), ({"height": 999}, "bytes"), ({"step": 1}, "step")]
    for second, (fault, reason) in enumerate(faults, 1):
        camera.publish(image(murky, 0, **fault))
        status = rig.status(lambda _, facts, count=before + second: int(facts["bad_frames"]) == count)
        assert status.level != DiagnosticStatus.OK and reason in status.message
        rig.exchange(camera, image(murky, second))
    assert [frame.header.stamp.sec for frame in rig.frames] == [1, 2, 3]
    assert rig.log.count("dropped a frame") > logged


def test_no_work_is_done_for_outputs_without_subscribers(rig, murky, tmp_path):
    camera, bad = rig.node.create_publisher(Image, "camera/image_raw", 5), image(murky, 0, encoding="32FC1")
    before = values(rig.status(lambda _, facts: facts["subscribers"] == "0"))
    rig.status(lambda _, facts: float(facts["input_hz"]) or camera.publish(bad))
    rig.status(lambda _, facts: facts["input_hz"] == "0.0")
    assert rig.change(model=overflowing(tmp_path)).successful
    rig.insist(camera, image(murky, 0), rig.listen(Vector3Stamped, "camera/degradation"))
    after = values(rig.status(lambda _, facts: facts["subscribers"] == "1"))
    assert (after["bad_frames"], after["model_failures"]) == (before["bad_frames"], before["model_failures"])


def test_cameras_and_viewers_of_either_reliability_come_and_go(rig, murky):
    viewers = [rig.listen(Image, "camera/enhanced", qos) for qos in (qos_profile_sensor_data, 5)]
    for qos, name in ((qos_profile_sensor_data, "best_effort"), (5, "reliable")) * 2:
        camera = rig.node.create_publisher(Image, "camera/image_raw", qos)
        for heard in viewers:
            assert rig.insist(camera, image(cv2.resize(murky, (1920, 1080)), 0), heard).width == 1920
        rig.status(lambda _, facts, name=name: facts["input_reliability"] == name)
        rig.node.destroy_publisher(camera)


def test_a_stopped_reliable_viewer_holds_up_nobody(rig, murky):
    rig.watch()
    camera, frame = rig.camera(), cv2.resize(murky, (1280, 720))
    with rig.other_viewer(camera) as viewer:
        viewer.send_signal(signal.SIGSTOP)
        for second in range(1, 61):  # more than the publisher's history and its shared memory hold
            assert rig.exchange(camera, image(frame, second)).shape == frame.shape


def test_settings_change_between_two_frames(rig, murky):
    def change(**settings):
        assert rig.change(**settings).successful
        return rig.exchange(camera, image(murky, next(seconds)))

    rig.watch()
    camera, seconds = rig.camera(), iter(range(1, 99))
    np.testing.assert_array_equal(change(bypass=True), murky)
    np.testing.assert_array_equal(change(bypass=False, strength=0), murky)
    assert cv2.PSNR(change(strength=0.5, smoothing=0), Enhancer(strength=0.5).enhance(murky)) > 50
    assert cv2.PSNR(change(strength=1, clarity=2), Enhancer(clarity=2).enhance(murky)) > 50
    change(clarity=1, smoothing=60)
    library, dimmer = Enhancer(smoothing=60), cv2.convertScaleAbs(murky, alpha=0.93)
    library.enhance(murky, 5)
    smoothed = rig.exchange(camera, image(dimmer, 6))
    assert cv2.PSNR(smoothed, library.enhance(dimmer, 6)) > 50 > cv2.PSNR(smoothed, library.enhance(dimmer))


def test_frames_keep_coming_while_a_model_loads(rig, murky, tmp_path):
    network = load_model("sarm")
    network.head.bias += 0.05
    save_model(network, other := tmp_path / "my model.safetensors")
    heavy = build(sarm.SarmConfig(128, 1, (32, 64), (1, 2), (1,), 8, 1))
    save_model(heavy, slow := tmp_path / "slow.safetensors")
    rig.watch()
    camera, old = rig.camera(), Enhancer().enhance(murky)
    rig.change(smoothing=0)
    answer, results = rig.begin_change(model=str(slow)), []
    while not answer.done():
        results.append(rig.exchange(camera, image(murky, len(results) + 1)))
    assert answer.result().result.successful and sum(cv2.PSNR(result, old) > 50 for result in results) >= 3

    assert rig.change(model=str(other)).successful
    result = rig.exchange(camera, image(murky, 0))
    assert cv2.PSNR(result, Enhancer(other).enhance(murky)) > 50 > cv2.PSNR(result, old)
    rig.status(lambda _, facts: facts["model"] == str(other))


def test_a_bad_value_is_refused_and_the_old_one_stays(rig, murky, tmp_path):
    rig.watch()
    camera = rig.camera()
    for settings, reason in [
        ({"strength": 7}, "<= 1"),
        ({"strength": 1.5}, "out of range"),
        ({"clarity": 2.5}, "out of range"),
        ({"strength": float("nan")}, "strength"),
        ({"smoothing": "long"}, "'smoothing' cannot be 'long'"),
        ({"bypass": 2}, "bypass"),
        ({"jpeg_quality": 0}, "out of range"),
        ({"device": "cpu"}, "read-only"),
        ({"strength": 0, "model": "nowhere"}, "neither a file"),
        ({"model": __file__}, __file__),
        ({"model": overflowing(tmp_path, always=True)}, "not finite"),
    ]:
        refusal = rig.change(**settings)
        assert not refusal.successful and reason in refusal.reason
    assert cv2.PSNR(rig.exchange(camera, image(murky, 1)), Enhancer().enhance(murky)) > 50
    answer = rig.ask(GetParameters, "get_parameters", names=["model"])
    rig.until(answer.done)
    assert answer.result().values[0].string_value == "sarm"


def test_every_parameter_has_a_description_and_a_range(rig):
    answer = rig.ask(DescribeParameters, "describe_parameters", names=list(Settings.__struct_fields__))
    rig.until(answer.done)
    assert len(answer.result().descriptors) == len(Settings.__struct_fields__)
    for about in answer.result().descriptors:
        assert about.description and (about.integer_range or about.floating_point_range or about.additional_constraints)


def test_a_model_that_overflows_passes_frames_through_and_recovers(rig, murky, tmp_path):
    rig.watch()
    camera, model, harmless = rig.camera(), overflowing(tmp_path), murky * np.array([1, 1, 0], np.uint8)
    assert rig.change(model=model).successful
    np.testing.assert_array_equal(rig.exchange(camera, image(murky, 1)), murky)
    status = rig.status(lambda status, _: status.level == DiagnosticStatus.ERROR)
    assert "pass through" in status.message and "not finite" in status.message and status.message[:60] in rig.log
    result = rig.exchange(camera, image(harmless, 2))
    assert cv2.PSNR(result, Enhancer(model).enhance(harmless)) > 50 > cv2.PSNR(result, harmless)
    rig.status(lambda status, _: status.level == DiagnosticStatus.OK or camera.publish(image(harmless, 3)))
