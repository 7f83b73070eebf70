import re
import resource
import signal
import sqlite3
import subprocess
import sys
import tracemalloc
from contextlib import closing

import cv2
import numpy as np
import pytest
import yaml
from mcap.reader import make_reader
from recordings import (
    CAMERA,
    COMPRESSED,
    FOREVER,
    FORMATS,
    INDICES,
    LATCHED,
    PERIOD,
    START,
    bgr,
    contents,
    dive,
    frames,
    jpeg,
    raw,
    read,
    record,
    snapshot,
    split,
)
from rosbags.highlevel import AnyReader

from uie_ros import Enhancer, InputError, degradation_indices
from uie_ros.media.bags import bag_shots
from uie_ros.offline.bag import enhance_bag


def metadata(bag):
    return yaml.safe_load((bag / "metadata.yaml").read_text())["rosbag2_bagfile_information"]


def enhanced(source, name="clear", **options):
    target = source.with_name(name + source.suffix)
    assert enhance_bag(source, target, Enhancer, **options) == []
    return target


@pytest.mark.parametrize("form", FORMATS)
def test_each_camera_is_a_stream_of_its_own_and_all_else_is_kept(tmp_path, murky, form):
    pictures = frames(murky, 4)
    source = record(tmp_path, form, dive(pictures, {CAMERA: raw, "/stern/image/compressed": lambda f: jpeg(f[::-1])}))
    before, steps = snapshot(tmp_path), []
    target = enhanced(source, progress=lambda *step: steps.append(step))
    assert steps == [(done, 8) for done in range(9)]
    assert {path: state for path, state in snapshot(tmp_path).items() if target not in (path, path.parent)} == before
    old, new = contents(source), contents(target)
    assert {topic: new[topic] for topic in old} == old
    assert new.keys() - old.keys() == {
        "/bow/enhanced",
        "/bow/degradation",
        "/stern/enhanced/compressed",
        "/stern/degradation",
    }

    bow, stern = Enhancer(), Enhancer()
    results = read(new, CAMERA), read(new, "/bow/enhanced"), read(new, "/bow/degradation", INDICES)
    for number, (picture, original, image, indices) in enumerate(zip(pictures, *results, strict=True)):
        np.testing.assert_array_equal(bgr(image), bow.enhance(picture, (START + number * PERIOD) / 1e9))
        assert image.header == indices.header == original.header
        assert (indices.vector.x, indices.vector.y, indices.vector.z) == degradation_indices(picture)
    assert not np.array_equal(bgr(image), bow.enhance(picture))
    assert [row[0] for row in new["/bow/enhanced"][1]] == [row[0] for row in old[CAMERA][1]]
    results = read(new, "/stern/image/compressed", COMPRESSED), read(new, "/stern/enhanced/compressed", COMPRESSED)
    for number, (original, image) in enumerate(zip(*results, strict=True)):
        expected = stern.enhance(cv2.imdecode(original.data, cv2.IMREAD_COLOR), (START + number * PERIOD) / 1e9)
        assert (image.format, image.header) == ("bgr8; jpeg compressed bgr8", original.header)
        np.testing.assert_array_equal(
            image.data, cv2.imencode(".jpg", expected, [cv2.IMWRITE_JPEG_QUALITY, 95])[1].ravel()
        )

    option = form.partition(" ")[2]
    if target.is_dir():
        assert metadata(target)["storage_identifier"] == metadata(source)["storage_identifier"]
        assert metadata(target)["compression_mode"].lower() == metadata(source)["compression_mode"]
    if option in ("lz4", "bz2", "storage"):
        stored = next(target.glob("*.mcap")) if target.is_dir() else target
        assert option.replace("storage", "zstd").encode() in stored.read_bytes()
    if "ros1mcap" not in form:
        with AnyReader([target]) as reader:  # which checks each definition against its hash
            assert all(reader.deserialize(data, c.msgtype) for c, _, data in reader.messages())


@pytest.mark.parametrize("form", ["sqlite3", "mcap"])
def test_a_jazzy_bag_comes_out_as_humble_and_jazzy_read_it(tmp_path, murky, form):
    target = enhanced(record(tmp_path, form, dive(frames(murky, 3))))
    stated, file = metadata(target), next(target.glob("clear_0.*"))
    assert (stated["version"], stated["custom_data"], stated["message_count"]) == (8, {"site": "reef"}, 13)
    assert stated["starting_time"] == {"nanoseconds_since_epoch": START} == stated["files"][0]["starting_time"]
    assert stated["duration"] == {"nanoseconds": 2 * PERIOD + 2} and stated["relative_file_paths"] == [file.name]
    if form == "mcap":
        with file.open("rb") as stream:
            reader = make_reader(stream)
            offers = {c.topic: c.metadata["offered_qos_profiles"] for c in reader.get_summary().channels.values()}
            (inner,) = (record.metadata["serialized_metadata"] for record in reader.iter_metadata())
    else:
        with closing(sqlite3.connect(file)) as database:
            offers = dict(database.execute("SELECT name, offered_qos_profiles FROM topics"))
            ((inner,),) = database.execute("SELECT metadata FROM metadata WHERE metadata_version = 8")
            assert database.execute("SELECT schema_version FROM schema").fetchall() == [(4,)]
    assert yaml.safe_load(inner) == stated
    listed = [entry["topic_metadata"] for entry in stated["topics_with_message_count"]]
    assert offers == {topic["name"]: topic["offered_qos_profiles"] for topic in listed}
    numbers = {"history": 1, "reliability": 2, "durability": 1, "liveliness": 1}
    assert yaml.safe_load(offers["/note"]) == [LATCHED[0] | numbers]
    ours = {"reliability": 1, "durability": 2, "depth": 5, "lifespan": FOREVER}
    assert yaml.safe_load(offers["/bow/enhanced"]) == [LATCHED[0] | numbers | ours]


def test_a_humble_database_without_definitions(tmp_path, murky):
    source = record(tmp_path, "sqlite3", dive(frames(murky, 2)))
    with closing(sqlite3.connect(source / "dive.db3")) as database:
        database.executescript(
            "DROP TABLE message_definitions; ALTER TABLE topics DROP type_description_hash;"
            "UPDATE schema SET schema_version = 3"
        )
    (source / "metadata.yaml").write_text(re.sub(r"RIHS01_\w+", "''", (source / "metadata.yaml").read_text()))
    old, new = contents(source), contents(enhanced(source))
    assert {topic: new[topic] for topic in old} == old and len(read(new, "/bow/enhanced")) == 2


def test_splits_stay_and_the_stream_runs_across_them(tmp_path, murky):
    rows = dive(frames(murky, 6))
    target, whole = enhanced(split(tmp_path, "sqlite3 file", rows, 3)), record(tmp_path, "sqlite3", rows)
    assert metadata(target)["relative_file_paths"] == [f"clear_{number}.db3.zstd" for number in range(3)]
    assert contents(target) == contents(enhanced(whole, "whole"))


def test_the_target_s_name_chooses_a_file_or_a_folder(tmp_path, murky):
    source = record(tmp_path, "sqlite3 message", dive(frames(murky, 2)))
    enhance_bag(source, tmp_path / "one.db3", Enhancer)
    enhance_bag(source / "dive.db3", tmp_path / "folder.bag", Enhancer)
    assert (tmp_path / "one.db3").is_file() and (tmp_path / "folder.bag" / "metadata.yaml").exists()
    assert contents(tmp_path / "one.db3")[CAMERA] == contents(source)[CAMERA]
    for name, reason in (("clear.mcap", r"should end in \.db3"), ("one.db3", "exists already")):
        with pytest.raises(InputError, match=reason):
            enhance_bag(source, tmp_path / name, Enhancer)


def test_an_mcap_keeps_its_attachments_and_metadata(tmp_path, murky):
    with enhanced(record(tmp_path, "ros1mcap", dive(frames(murky, 1)))).open("rb") as file:
        reader = make_reader(file)
        assert reader.get_header().profile == "ros1"
        assert [(a.name, a.data) for a in reader.iter_attachments()] == [("calibration.yaml", b"fx: 500")]
        assert [(m.name, m.metadata) for m in reader.iter_metadata()] == [("dive", {"site": "reef"})]


def test_a_folder_of_ros_1_bags_keeps_their_names(tmp_path, murky):
    rows = dive(frames(murky, 4))
    (source := tmp_path / "dives").mkdir()
    record(source, "ros1", rows[:5], "dive_9")
    record(source, "ros1", rows[5:], "dive_10")
    target, whole = enhanced(source), contents(enhanced(record(tmp_path, "ros1", rows), "whole"))
    first, second = (contents(target / name)["/bow/enhanced"][1] for name in ("dive_9.bag", "dive_10.bag"))
    assert first + second == whole["/bow/enhanced"][1]


def test_names_never_clash(tmp_path, murky):
    cameras = {"/stereo/left": raw, "/stereo/right/compressed": jpeg, CAMERA: raw}
    source = record(tmp_path, "ros1", dive(frames(murky, 1), cameras))
    once = enhanced(source)
    old, first, second = contents(source), contents(once), contents(enhanced(once, "twice"))
    names = ["/stereo/left_enhanced{}", "/stereo/right_enhanced{}/compressed", "/bow/enhanced{}"]
    names += ["/stereo/left_degradation{}", "/stereo/right_degradation{}", "/bow/degradation{}"]
    assert first.keys() - old.keys() == {name.format("") for name in names}
    assert second.keys() - first.keys() == {name.format("_2") for name in names}
    assert {topic: second[topic] for topic in first} == first


def test_one_topic_side_by_side_and_without_stamps(tmp_path, murky):
    pictures, library = frames(murky, 3, (320, 180)), Enhancer()
    source = record(tmp_path, "mcap", dive(pictures, {"/left": lambda frame: raw(frame, stamp=(0, 0)), "/right": raw}))
    new = contents(enhanced(source, topics=["/left"], side_by_side=True))
    assert {topic for topic in new if "enhanced" in topic} == {"/enhanced"}
    for picture, image, (time, _) in zip(pictures, read(new, "/enhanced"), new["/left"][1], strict=True):
        expected = np.hstack([picture, library.enhance(picture, time / 1e9)])
        np.testing.assert_array_equal(bgr(image)[40:], expected[40:])  # below the labels


def test_bad_frames_are_kept_and_named_but_get_no_result(tmp_path, murky):
    rows = dive(frames(murky, 4))
    rows[1][3]["encoding"], rows[5][3]["height"] = "32FC1", 999
    source = record(tmp_path, "ros1", rows)
    (problem,) = enhance_bag(source, tmp_path / "clear.bag", Enhancer)
    assert problem.startswith(f"{CAMERA}: 2 of 4 frames could not be enhanced; the first is number 0: encoding '32FC1'")
    new = contents(tmp_path / "clear.bag")
    assert [len(new[topic][1]) for topic in (CAMERA, "/bow/enhanced", "/bow/degradation")] == [4, 2, 2]
    hopeless = record(tmp_path, "ros1", rows[5:7], "hopeless")
    with pytest.raises(InputError, match="no frame that can be read"):
        enhance_bag(hopeless, tmp_path / "nothing.bag", Enhancer)
    assert not list(tmp_path.glob("*nothing*"))


def test_a_cut_bag_comes_out_whole_through_the_command(tmp_path, murky):
    source = record(tmp_path, "mcap", dive(frames(murky, 20)))
    file, target = source / "dive.mcap", tmp_path / "clear"
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])
    (file.parent / "metadata.yaml").unlink()
    command = [sys.executable, "-m", "uie_ros", "enhance", source, "-o", target]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode and "is cut off" in result.stderr and "Traceback" not in result.stderr
    new = contents(target)
    assert len(new[CAMERA][1]) == len(new["/bow/enhanced"][1]) == len(list(bag_shots(source))) >= 7


@pytest.mark.parametrize("form", ["ros1", "sqlite3", "mcap"])
def test_an_interruption_or_a_full_disk_leaves_nothing(tmp_path, murky, form):
    def interrupt(done, _):
        if done == 5:
            raise KeyboardInterrupt

    source, enhancer = record(tmp_path, form, dive(frames(murky, 20, (320, 180)))), Enhancer()
    enhancer.warm_up()
    with pytest.raises(KeyboardInterrupt):
        enhance_bag(source, tmp_path / "clear", Enhancer, progress=interrupt)
    limits, handler = resource.getrlimit(resource.RLIMIT_FSIZE), signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2_000_000, limits[1]))
    try:
        with pytest.raises(OSError, match=r"too large|could not be written"):
            enhance_bag(source, tmp_path / "clear", lambda: enhancer)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert list(tmp_path.iterdir()) == [source]


@pytest.mark.parametrize("form", ["ros1", "sqlite3", "mcap"])
def test_memory_is_flat_at_ten_times_the_length(tmp_path, murky, form):
    def forget_the_start(done, _):  # where a large block is allocated and freed unused
        if not done:
            tracemalloc.reset_peak()

    peaks, enhancer = [], Enhancer(strength=0)
    for count in (20, 200):
        source = record(tmp_path, form, dive([murky] * count), f"dive_{count}")
        tracemalloc.start()
        enhance_bag(source, tmp_path / f"clear_{count}", lambda: enhancer, progress=forget_the_start)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < peaks[0] + 4_000_000  # the longer bag has 31 MB more


@pytest.mark.parametrize(
    ("name", "counts"),
    [
        ("ros1_jpeg.bag", {"/raspicam_node/enhanced/compressed": 1}),
        ("ros1_mono_two_topics.bag", {"/dvs/enhanced": 4, "/dvs1/enhanced": 3}),
        ("ros1_profile.mcap", {"/dvs/enhanced": 4, "/dvs1/enhanced": 3}),
        ("ros2_sqlite_2x2", {"/enhanced": 3}),
    ],
)
def test_bags_from_other_tools(data, tmp_path, name, counts):
    assert enhance_bag(data / "bags" / name, tmp_path / name, Enhancer) == []
    old, new = contents(data / "bags" / name), contents(tmp_path / name)
    assert {topic: new[topic] for topic in old} == old
    assert {topic: len(rows) for topic, (_, rows) in new.items() if "enhanced" in topic} == counts


def test_a_real_bag_without_images(data, tmp_path):
    with pytest.raises(InputError, match=r"(?s)no camera images.*/fluid_pressure.*/rosout"):
        enhance_bag(data / "bags" / "ros2_mcap_no_images", tmp_path / "clear", Enhancer)
