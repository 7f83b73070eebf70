import shutil
import sqlite3
import tracemalloc
from contextlib import closing

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from recordings import (
    CAMERA,
    FORMATS,
    PERIOD,
    START,
    dive,
    jpeg,
    raw,
    record,
    serialise,
    snapshot,
    split,
)

from uie_ros import InputError
from uie_ros.media.bags import bag_shots, is_bag
from uie_ros.media.bags.model import Message, Topic
from uie_ros.media.bags.reader import open_bag
from uie_ros.media.bags.writer import Format, write_bag

NOISE = list(np.random.default_rng(0).integers(0, 256, (30, 90, 160, 3), np.uint8))


def storage_file(bag):
    return bag if bag.is_file() else next(file for file in sorted(bag.iterdir()) if file.suffix != ".yaml")


def survivors(path, pictures=NOISE):
    """The numbers of the frames that can be read, each checked against the original, and the reader's problems."""
    before, numbers = snapshot(path.parent), []
    for shot in bag_shots(path):
        numbers.append(round((shot.seconds - START / 1e9) / (PERIOD / 1e9)))
        np.testing.assert_array_equal(shot.pixels(), pictures[numbers[-1]])
    with open_bag(path) as bag:
        list(bag.messages(bag.counts))
        problems = "\n".join(bag.problems)
    assert snapshot(path.parent) == before
    return numbers, problems


@pytest.mark.parametrize("form", FORMATS)
def test_every_format_as_a_folder_or_a_single_file(tmp_path, form):
    bag = record(tmp_path, form, dive(NOISE[:8]), "plongée #1 100%" if "ros1" in form else "dive")
    for path in (bag, storage_file(bag)):
        assert is_bag(path)
        assert survivors(path) == (list(range(8)), "")


def test_an_odd_folder_name_is_not_a_uri(tmp_path):
    bag = record(tmp_path, "sqlite3", dive(NOISE[:2])).rename(tmp_path / "why? #1 100%")
    assert survivors(bag) == survivors(bag / "metadata.yaml") == ([0, 1], "")


@pytest.mark.parametrize("form", ["sqlite3", "mcap file"])
def test_a_split_bag_with_and_without_its_metadata_or_a_file(tmp_path, form):
    bag = split(tmp_path, form, dive(NOISE[:18]), 13)
    assert survivors(bag) == (list(range(18)), "")
    next(bag.glob("split_1.*")).write_bytes(b"")
    next(bag.glob("split_2.*")).unlink()
    numbers, problems = survivors(bag)
    assert numbers == [0, *range(4, 18)]
    assert "it is empty" in problems and "is missing" in problems and f"{CAMERA}: 3 of the 18 messages" in problems
    (bag / "metadata.yaml").write_text("rosbag2_bagfile_information:\n  vers")
    assert survivors(bag)[0] == numbers and "metadata.yaml is damaged" in survivors(bag)[1]
    (bag / "metadata.yaml").unlink()
    assert survivors(bag)[0] == numbers and "metadata.yaml is missing" in survivors(bag)[1]


@pytest.mark.parametrize("zeros", [False, True], ids=["cut", "zeroed"])
@pytest.mark.parametrize("form", FORMATS)
def test_a_cut_costs_only_what_follows_it(tmp_path, form, zeros):
    bag = record(tmp_path, form, dive(NOISE))
    file = storage_file(bag)
    whole = file.read_bytes()
    for share in (0.3, 0.62, 0.97):
        kept = int(share * len(whole))
        file.write_bytes(whole[:kept] + bytes(zeros * (len(whole) - kept)))
        numbers, problems = survivors(bag)
        # Noise does not compress, so the share of the bytes is that of the frames. A compressor's last block is lost,
        # and sqlite3 writes a row's start after the rest of it.
        slack = 1 if form in ("ros1", "mcap", "ros1mcap loose") else 4
        assert numbers == list(range(len(numbers))) and 30 * share - slack <= len(numbers) < 30
        assert "is cut off after" in problems and "2023-11-14 22:13:2" in problems
        assert bag.is_file() or f"{30 - len(numbers)} of the 30 messages that metadata.yaml lists" in problems


@pytest.mark.parametrize("form", ["ros1", "mcap"])
def test_a_frame_survives_exactly_when_its_last_byte_does(tmp_path, form):
    file = storage_file(record(tmp_path, form, dive(NOISE[:6])))
    whole = file.read_bytes()
    end = whole.index(NOISE[4].tobytes()) + NOISE[4].size
    for size, count in ((len(whole) - 3, 6), (end, 5), (end - 1, 4)):
        file.write_bytes(whole[:size])
        numbers, problems = survivors(file)
        assert numbers == list(range(count)) and ("lost its index" if count == 6 else "cut off") in problems


def test_an_active_ros_1_bag_with_a_chunk_still_open(tmp_path):
    data = bytearray(record(tmp_path, "ros1", dive(NOISE[:5])).read_bytes())
    index, size = data.index(b"index_pos=") + 10, data.rindex(b"size=") + 5
    data[index : index + 8] = data[size : size + 8] = bytes(8)  # the chunk's size, and then that of its body
    (tmp_path / "dive.bag.active").write_bytes(data[: data.index(NOISE[4].tobytes()) + NOISE[4].size + 9])
    numbers, problems = survivors(tmp_path / "dive.bag.active")
    assert numbers == list(range(5)) and "cut off" in problems


@pytest.mark.parametrize("form", ["ros1 bz2", "ros1mcap lz4", "sqlite3"])
def test_damage_in_the_middle_costs_only_its_own_frames(tmp_path, form):
    bag = record(tmp_path, form, dive(NOISE))
    data = bytearray(storage_file(bag).read_bytes())
    middle = len(data) // 8192 * 4096
    data[middle : middle + 8192] = bytes(8192)
    storage_file(bag).write_bytes(data)
    numbers, problems = survivors(bag)
    assert 26 <= len(numbers) < 30 and numbers[-1] == 29 and f"{30 - len(numbers)} of " in problems


def test_a_cut_database_whose_root_points_past_the_cut(tmp_path):
    pictures = [NOISE[number % 30][:30, :40] for number in range(700)]
    file = storage_file(record(tmp_path, "sqlite3", dive(pictures)))
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])
    with closing(sqlite3.connect(file)) as database, pytest.raises(sqlite3.DatabaseError):
        database.executescript("PRAGMA writable_schema = ON; SELECT data FROM messages LIMIT 1")
    numbers, _ = survivors(file, pictures)
    assert numbers == list(range(len(numbers))) and len(numbers) > 340


@pytest.mark.parametrize("side", ["wal", "journal"])
def test_a_database_left_with_a_side_file(tmp_path, side):
    bag, left = record(tmp_path, "sqlite3", dive(NOISE[:3])), tmp_path / "left"
    with closing(sqlite3.connect(storage_file(bag))) as database:
        database.executescript(f"PRAGMA journal_mode = {'WAL' if side == 'wal' else 'DELETE'}; PRAGMA cache_size = 5")
        for topic, time, kind, fields in dive(NOISE[:12])[7::2]:
            row = topic, time, serialise(False, time, kind, fields)
            database.execute("INSERT INTO messages VALUES (NULL, (SELECT id FROM topics WHERE name = ?), ?, ?)", row)
            if time < START + 8 * PERIOD:
                database.commit()
        shutil.copytree(bag, left, ignore=shutil.ignore_patterns("*.yaml"))  # the power fails here
    assert (left / f"dive.db3-{side}").stat().st_size
    for path in (*left.iterdir(), left):
        path.chmod(0o555)
    numbers, problems = survivors(left)
    assert numbers[:8] == list(range(8)) and "cut off" in problems


@pytest.fixture(scope="module")
def small_files(tmp_path_factory):
    rows = dive([picture[:30, :50] for picture in NOISE[:4]])
    return [storage_file(record(tmp_path_factory.mktemp("bag"), form, rows)) for form in FORMATS]


@given(st.integers(0, 2**32))
def test_any_damage_gives_frames_or_an_input_error(small_files, seed):
    generator = np.random.default_rng(seed)
    for file in small_files:
        damaged = bytearray(file.read_bytes())
        for place in generator.integers(0, len(damaged), generator.integers(0, 30)):
            damaged[place] = generator.integers(256)
        copy = file.with_name(f"damaged_{file.name}")
        copy.write_bytes(damaged[: generator.integers(2 * len(damaged))])
        try:
            assert sum(shot.pixels().size > 0 for shot in bag_shots(copy)) <= 12
        except InputError as error:
            assert str(error)


ROWS = st.lists(st.tuples(st.integers(0, 2), st.integers(0, 2**60), st.sampled_from([0, 1, 300, 600_000])), max_size=12)


@given(ROWS, st.sampled_from([("ros1", ""), ("ros1", "lz4"), ("mcap", ""), ("mcap", "zstd"), ("sqlite3", "zstd")]))
def test_what_we_write_comes_back_in_order_of_time(tmp_path_factory, rows, form):
    path, serialisation = tmp_path_factory.mktemp("bag") / "bag", "ros1" if form[0] == "ros1" else "cdr"
    topics = [Topic(f"/t{number}", "a/B", serialisation) for number in range(3)]
    messages = [Message(topics[topic], time, bytes([number]) * size) for number, (topic, time, size) in enumerate(rows)]
    with write_bag(path, Format(form[0], "ros1" if form[0] == "ros1" else "ros2", form[1])) as writer:
        writer.declare(topics)
        for message in messages:
            writer.write(message)
    with open_bag(path) as bag:
        found = [(m.topic.name, m.time, bytes(m.data)) for m in bag.messages(bag.counts)]
        assert len(bag.counts) == 3 and not bag.problems
    assert found == [(m.topic.name, m.time, m.data) for m in sorted(messages, key=lambda message: message.time)]
    shutil.rmtree(path)


def test_which_topics_are_cameras(tmp_path):
    depth = np.ones((4, 4), np.uint16)
    cameras = {
        CAMERA: raw,
        f"{CAMERA}/compressed": jpeg,
        "/bow/enhanced": raw,
        "/bow/image_raw_enhanced_2/compressed": jpeg,
        "/stern/image/compressed": jpeg,
        "/depth_camera/color/image_enhanced": raw,
        "/bow/range": lambda _: raw(depth, encoding="16UC1"),
        "/bow/depth/image": lambda _: raw(depth, encoding="mono16"),
        "/bow/range/compressedDepth": lambda frame: jpeg(frame, format="16UC1; compressedDepth"),
        "/bow/video": lambda frame: jpeg(frame, format="h264"),
    }
    bag = record(tmp_path, "mcap", dive(NOISE[:2], cameras))
    shots = list(bag_shots(bag))
    chosen = [CAMERA, "/stern/image/compressed", "/depth_camera/color/image_enhanced"]
    assert [(shot.stream, shot.name) for shot in shots] == [(topic, name) for name in "01" for topic in chosen]
    assert all(shot.pixels().shape == NOISE[0].shape for shot in shots)
    assert {shot.stream for shot in bag_shots(bag, ["bow/enhanced", "/stern/image"])} == {"/bow/enhanced", chosen[1]}


def test_errors_list_the_topics(tmp_path):
    with pytest.raises(InputError, match=r"(?s)no images on /sonar.*/bow/image_raw  sensor_msgs/Image  \(2 messages\)"):
        next(bag_shots(record(tmp_path, "ros1", dive(NOISE[:2])), ["/sonar"]))
    with pytest.raises(InputError, match=r"(?s)no camera images.*/note  std_msgs/msg/String.*/silent"):
        next(bag_shots(record(tmp_path, "mcap", dive([]))))


def test_what_is_not_a_bag(tmp_path):
    (tmp_path / "notes.bag").write_text("a shopping list")
    with pytest.raises(InputError, match="not a ROS 1 bag, an MCAP file or a sqlite3 database"):
        next(bag_shots(tmp_path / "notes.bag"))
    for name in ("1.jpg", "2.jpg", "metadata.yaml"):
        (tmp_path / name).write_text("site: reef")
    assert not is_bag(tmp_path) and not is_bag(tmp_path / "1.jpg") and not is_bag(tmp_path / "absent")


@pytest.mark.parametrize("form", ["ros1 lz4", "mcap", "sqlite3 file"])
def test_reading_takes_no_more_memory_at_ten_times_the_length(tmp_path, form):
    peaks = []
    for count in (90, 900):
        bag = record(tmp_path, form, dive(NOISE * (count // 30)), f"dive_{count}")
        tracemalloc.start()
        assert sum(1 for _ in bag_shots(bag)) == count
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < peaks[0] + 1_000_000
