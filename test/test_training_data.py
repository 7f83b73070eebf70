import tracemalloc

import cv2
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore
from training_kit import pair, paired_folder, run, tiny

from uie_ros import InputError, fusion
from uie_ros.media.video import write_video
from uie_ros.training import labels
from uie_ros.training.batches import Batches
from uie_ros.training.data import Sources, read_data
from uie_ros.training.recipe import Scenes
from uie_ros.training.sampling import GUARD, Sample, Sampler, hold_out, pattern_of, unlike
from uie_ros.training.scenes import stage

SEABED = cv2.GaussianBlur(np.random.default_rng(0).normal(110, 150, (64, 3000, 3)), (0, 0), 2).clip(0, 255)


def view(left, noise=0):
    return np.random.default_rng(noise).normal(SEABED[:, left : left + 64], 2).clip(0, 255).astype(np.uint8)


def write_bag(path, frames, topics=("/camera/image_raw",)):
    ros1 = path.suffix == ".bag"
    store = get_typestore(Stores.ROS1_NOETIC if ros1 else Stores.ROS2_HUMBLE)
    kind, serialise = "sensor_msgs/msg/Image", store.serialize_ros1 if ros1 else store.serialize_cdr
    with rosbag1.Writer(path) if ros1 else rosbag2.Writer(path, version=8) as writer:
        connections = [writer.add_connection(topic, kind, typestore=store) for topic in topics]
        for number, frame in enumerate(frames):
            time = 10**9 + number * 10**8
            stamp = store.types["builtin_interfaces/msg/Time"](*divmod(time, 10**9))
            header = store.types["std_msgs/msg/Header"](*[number][:ros1], stamp, "camera")
            image = store.types[kind](header, *frame.shape[:2], "bgr8", 0, frame[0].size, frame.ravel())
            writer.write(connections[number % len(topics)], time, serialise(image, kind))
    return path


def read(path, name="sarm", topics=(), **changes):
    return read_data(Sources([path], topics=topics), tiny(name, **changes))


def count(data):
    return len(data.training[0]), len(data.validation[0])


@pytest.fixture
def folder(tmp_path):
    return paired_folder(tmp_path / "data")


def test_every_kind_of_source_gives_the_same_pictures(folder, tmp_path):
    frames = [pair(number)[0] for number in range(10)]
    expected = read(folder / "raw")
    assert count(expected) == (9, 1)
    for path in (folder, write_bag(tmp_path / "dive.bag", frames), write_bag(tmp_path / "dive", frames)):
        assert read(path).fingerprint() == expected.fingerprint()
    write_video(tmp_path / "dive.mp4", enumerate(frames))
    assert cv2.PSNR(read(tmp_path / "dive.mp4").validation[0][0][0], expected.validation[0][0][0]) > 20
    assert np.mean(expected.validation[0][0][0], (0, 1)).argmin() == 0  # RGB: this water takes the red


def test_recordings_cut_by_a_power_loss_give_what_they_have(tmp_path, caplog):
    frames = [cv2.resize(pair(number)[0], (320, 240)) for number in range(40)]
    write_video(tmp_path / "dive.mp4", enumerate(frames))
    for file in (tmp_path / "dive.mp4", write_bag(tmp_path / "dive.bag", frames)):
        file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])
        assert 10 < sum(count(read(file))) < 30
        assert file.name in caplog.text


def test_a_topic_chooses_a_camera(folder, tmp_path):
    bag = write_bag(tmp_path / "dive", [pair(number)[0] for number in range(40)], ("/bow/raw", "/stern/raw"))
    assert sum(count(read(bag))) > 30 and 15 < sum(count(read(bag, topics=["/bow/raw"]))) <= 20
    with pytest.raises(InputError, match="/stern/raw"):
        read(bag, topics=["/keel"])
    with pytest.raises(InputError, match="--topic is for bags"):
        read(folder, topics=["/bow/raw"])


def test_a_hovering_camera_does_not_swamp_the_dive_nor_a_display_hide_it():
    sampler = Sampler(100)
    for number, left in enumerate([0] * 200 + list(range(64, 1344, 64))):
        frame = view(left, number)
        frame[:12] = np.indices((12, 64)).sum(0)[..., None] // 4 % 2 * 255
        sampler.offer((frame,))
    assert len(sampler.samples) == 21


def test_the_same_view_in_other_water_is_another_example_but_would_leak():
    sampler = Sampler(100)
    for picture in (view(0), (view(0) * (0.4, 1, 0.8)).astype(np.uint8), view(6), view(500)):
        sampler.offer((picture,))
    first, *others = sampler.samples
    assert len(others) == 3 and [id(sample) for sample in unlike(others, [first])] == [id(others[2])]


def test_no_training_frame_shows_a_held_out_place_even_when_the_vehicle_returns(tmp_path):
    lefts = [*range(0, 1200, 4), *range(1200, 0, -4)]
    data = read(write_bag(tmp_path / "dive", [view(left + number // 300 * 2) for number, left in enumerate(lefts)]))

    def places(examples):
        seabed = SEABED[:, :1300, 1].astype(np.uint8)
        return np.array([cv2.matchTemplate(seabed, rgb[..., 1], cv2.TM_SQDIFF).argmin() for (rgb,) in examples])

    training, validation = places(data.training[0]), places(data.validation[0])
    assert len(training) > 200 and np.abs(training[:, None] - validation).min() > 6


@given(st.integers(2, 400), st.floats(0.01, 0.99), st.sampled_from([0, 0.03, 1, 30]))
def test_holding_out(number, share, period):
    training, validation = hold_out([Sample((i,), None, i * period) for i in range(number)], share)
    assert validation and not {s.example for s in training} & {s.example for s in validation}
    assert len(validation) == pytest.approx(number * share, abs=1)
    assert training
    if share < 0.4:
        gaps = np.subtract.outer([s.seconds for s in training], [s.seconds for s in validation])
        assert np.abs(gaps).min() >= min(GUARD, (number - 1) * period / 20) * 0.999


@pytest.mark.parametrize("stamps", [lambda i: i / 30, lambda i: 0, lambda i: i % 50 / 30 + 1e9 * (i > 500)])
def test_a_long_stream_is_sampled_evenly_whatever_its_stamps_and_mostly_not_decoded(stamps):
    sampler, decoded = Sampler(50), []
    for number in range(1000):
        if sampler.wants("camera", stamps(number)):
            decoded.append(number)
            sampler.offer((pair(number)[1], number))
    kept = [sample.example[1] for sample in sampler.samples]
    assert 25 <= len(kept) <= 50 and len(decoded) < 200
    assert np.diff([0, *kept, 1000]).max() < 70
    np.testing.assert_allclose([sample.seconds for sample in sampler.samples], np.divide(kept, 30), atol=0.05)


def test_memory_does_not_grow_with_the_bag(tmp_path):
    def peak(frames):
        pictures = (cv2.resize(pair(number)[0], (160, 120)) for number in range(frames))
        bag = write_bag(tmp_path / str(frames), pictures)
        tracemalloc.start()
        read(bag, max_frames=40)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    peak(4)  # the libraries load
    assert peak(1000) < 1.1 * peak(100)


def test_a_fixed_camera_trains_with_a_warning(tmp_path, caplog):
    bag = write_bag(tmp_path / "dive", [(view(0) * 0.5 + 15 * murk).astype(np.uint8) for murk in range(8)])
    assert count(read(bag)) == (7, 1)
    assert "much the same view" in caplog.text


def test_folders_as_users_leave_them(folder, caplog):
    clean = read(folder, "supervised", validation_share=0.2)
    (folder / "raw/0.png").rename(folder / "raw/0.JPG")
    for junk in ("raw/._1.png", "raw/Thumbs.db", "raw/bad.png", "reference/bad.png"):
        (folder / junk).touch()
    assert read(folder, "supervised", validation_share=0.2).fingerprint() == clean.fingerprint()
    assert count(clean) == (8, 2)
    assert "skipped" in caplog.text and "bad.png" in caplog.text


def test_bad_data_is_named_and_leaves_no_output(folder, tmp_path):
    def refused(name, path, reason):
        with pytest.raises(InputError, match=reason):
            run(tiny(name), path, tmp_path / "run")
        assert not (tmp_path / "run").exists()

    (tmp_path / "empty").mkdir()
    refused("sarm", tmp_path / "empty", "empty has no pictures")
    refused("sarm", tmp_path / "absent", "absent does not exist")
    refused("sarm", write_bag(tmp_path / "still", [view(0, noise) for noise in range(9)]), "1 distinct pictures? of 9")
    refused("supervised", folder / "raw", "needs raw/ and reference/")
    (folder / "reference/3.png").rename(folder / "raw/3.jpg")
    refused("supervised", folder, "ambiguous")
    (folder / "raw/3.jpg").unlink()
    refused("supervised", folder, r"no partner.*3\.png")


def test_a_label_is_made_once_for_each_picture_s_contents(monkeypatch):
    made, fuse, label = [], labels.fuse_scene, labels.PseudoLabels()
    monkeypatch.setattr(labels, "fuse_scene", lambda rgb: made.append(rgb) or fuse(rgb))
    results = [label(pair(seed)[0]) for seed in (1, 2, 1)]
    assert len(made) == 2 and results[0] is results[2]
    expected = fusion.fuse(pair(2)[0][..., ::-1].copy())[..., ::-1]
    assert results[0].dtype == np.uint8 and np.array_equal(results[1], expected)


def test_open_water_is_its_own_label():
    water = (
        np.random.default_rng(0).normal((20, 110, 150), 1, (128, 128, 3)) * np.linspace(1.2, 0.6, 128)[:, None]
    ).astype(np.uint8)
    np.testing.assert_array_equal(labels.PseudoLabels()(water), water)


@given(st.integers(0, 999))
def test_a_view_and_its_target_line_up_and_stay_inside_the_picture(seed):
    ramps = np.dstack([*np.meshgrid(*[np.arange(64) * 4] * 2), np.zeros((64, 64))]).astype(np.uint8)
    batches = Batches([[(ramps, 255 - ramps)]], tiny("supervised", jitter=0))
    _, (raw, target) = batches.draw(4, np.random.default_rng(seed))
    torch.testing.assert_close(raw, 1 - target, atol=1.01 / 255, rtol=0)
    assert raw[..., 0].diff(dim=2).abs().min() > 4 / 255 < raw[..., 1].diff(dim=1).abs().min()


def test_without_augmentation_a_view_is_the_whole_picture():
    batches = Batches([[(view(0),)]], tiny("sarm", augment=False, jitter=0))
    _, (raw,) = batches.draw(1, np.random.default_rng(0))
    np.testing.assert_allclose(raw[0] * 255, cv2.resize(view(0), (32, 32), interpolation=cv2.INTER_AREA), atol=1.01)


def test_the_first_source_gets_its_share():
    batches = Batches([[(view(0),)], [(view(0),)] * 9], tiny("sarm", first_share=0.8))
    assert np.mean(batches.draw(1000, np.random.default_rng(0))[0] == 0) == pytest.approx(0.8, abs=0.04)


@pytest.mark.parametrize("kind", Scenes.__struct_fields__)
def test_each_kind_of_scene_changes_only_its_share(kind):
    torch.manual_seed(0)
    real = torch.rand(2, 4, 32, 32, 3)
    stage(*(made := real.clone()), Scenes(**{kind: 0.5}))
    assert made.min() >= 0 and made.max() <= 1
    assert (made != real).transpose(0, 1).flatten(1).any(1).tolist() == [True, True, False, False]


def test_a_pattern_ignores_exposure_and_vignetting():
    shade = np.linspace(0.5, 1, 64)[:, None]
    assert np.corrcoef(pattern_of(view(0)), pattern_of((view(0) * shade).astype(np.uint8)))[0, 1] > 0.95
