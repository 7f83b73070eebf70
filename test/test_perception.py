import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scenery import COLOURS, bands, gravel

from uie_ros.perception.canny import CannySettings, draw_edges, find_edges
from uie_ros.perception.scaling import shrink
from uie_ros.perception.segmentation import SegmentationSettings, Segmenter, draw_segments, fit_centres
from uie_ros.perception.sift import SiftSettings, draw_features, find_features, match_features

SIFT, THREE = SiftSettings(), SegmentationSettings(clusters=3)


@given(st.integers(1, 300), st.integers(1, 300), st.booleans())
def test_any_frame_gives_results_of_its_own_size(width, height, flat):
    frame = np.random.default_rng(0).integers(0, 1 if flat else 256, (height, width, 3), np.uint8)
    frame.flags.writeable = False
    assert max(shrink(frame, 64).shape[:2]) == min(max(width, height), 64)
    found = find_features(frame, SiftSettings(working_size=64))
    tracks = np.stack([found.points[match_features(found, found, SIFT).current]] * 2, 1)
    assert ((found.points >= -0.5) & (found.points <= (width, height))).all()
    pictures = [
        draw_features(frame, found.points, tracks),
        draw_edges(frame, find_edges(frame, CannySettings())),
        draw_segments(frame, Segmenter()(frame, SegmentationSettings(working_size=64))),
    ]
    assert all(picture.shape == frame.shape and picture.dtype == np.uint8 for picture in pictures)


def test_shrinking_averages_noise_away():
    noise = np.random.default_rng(0).integers(0, 256, (1080, 1920), np.uint8)
    assert shrink(noise, 240).std() < noise.std() / 7


@pytest.mark.parametrize("working_size", [320, 500, 1280])
def test_a_keypoint_is_in_the_frame_s_own_pixels(working_size):
    y, x = np.mgrid[:720, :1280]
    blob = 40 + 200 * np.exp(-((x - 801.3) ** 2 + (y - 300.6) ** 2) / (2 * 12**2))
    found = find_features(np.dstack([blob] * 3).round().astype(np.uint8), SiftSettings(working_size=working_size))
    np.testing.assert_allclose(found.points[0], (801.3, 300.6), atol=0.3)
    assert found.sizes[0] == pytest.approx(2 * 12, rel=0.15)


def test_matches_follow_the_camera_and_leave_out_what_moves_otherwise():
    before, warp = gravel(), cv2.getRotationMatrix2D((200, 150), 8, 1.05)
    after = cv2.warpAffine(before, warp, before.shape[1::-1])
    after[20:110, 20:130] = before[180:270, 250:360]
    old, new = find_features(before, SIFT), find_features(after, SIFT)
    matches = match_features(new, old, SIFT)
    errors = cv2.transform(old.points[None, matches.previous], warp)[0] - new.points[matches.current]
    assert len(errors) > 100 and np.linalg.norm(errors, axis=1).max() < 3.5
    assert len(np.unique(old.points[matches.previous], axis=0)) == len(errors)


def test_the_fundamental_matrix_keeps_near_and_far_alike():
    before = gravel()
    after = np.vstack([np.roll(part, shift, 1) for part, shift in zip(np.split(before, 3), (4, 40, 15), strict=True)])
    old, new = find_features(before, SIFT), find_features(after, SIFT)
    flat, deep = (match_features(new, old, SiftSettings(geometry=name)) for name in ("homography", "fundamental"))
    flat, deep = (np.bincount((new.points[each.current, 1] // 100).astype(int), minlength=3) for each in (flat, deep))
    assert deep.min() > 150 and flat.min() < deep.min() / 2


@pytest.mark.parametrize("geometry", ["homography", "fundamental"])
def test_unrelated_frames_have_no_matches(geometry):
    frames = [find_features(gravel(seed), SIFT) for seed in range(4)]
    assert not any(len(match_features(new, frames[0], SiftSettings(geometry=geometry)).current) for new in frames[1:])


def test_the_strongest_keypoints_are_kept():
    every, few = (find_features(gravel(), SiftSettings(max_features=most)) for most in (20000, 25))
    np.testing.assert_array_equal(few.responses, every.responses[:25])
    assert len(find_features(gravel(), SiftSettings(contrast_threshold=0.3)).points) < len(every.points) / 2


def test_edges_are_thin_and_where_the_step_is():
    frame = np.full((60, 80, 3), 60, np.uint8)
    frame[:, 40:] = 160
    edges = find_edges(frame, CannySettings())
    assert (edges.sum(1) == 255).all() and set(edges.argmax(1)) <= {39, 40}
    assert not find_edges(frame, CannySettings(high_threshold=400)).any()


@given(st.integers(0, 2**32 - 1), st.floats(1.1, 5))
def test_fitted_centres_satisfy_bezdek_s_equations(seed, m):
    random = np.random.default_rng(seed)
    points = (random.normal(0, 4, (3, 150)) + np.repeat(np.eye(3) * 60, 50, 1)).astype(np.float32)
    centres, cost = fit_centres(points, points[:, ::50] + 5, m)
    distances = np.linalg.norm(points[:, None].astype(float) - centres[..., None], axis=0)
    weights = (1 / ((distances[:, None] / distances) ** (2 / (m - 1))).sum(1)) ** m
    np.testing.assert_allclose(centres, points @ weights.T / weights.sum(1), atol=0.1)
    assert cost == pytest.approx((weights * distances**2).sum(), rel=0.01)


def test_labels_start_dark_to_light_and_membership_is_low_between_colours():
    frame = bands(COLOURS[::-1])
    frame[1, 1] = np.mean(COLOURS[1:], 0)
    segments = Segmenter()(frame, THREE)
    assert segments.labels[30, 20::40].tolist() == [2, 1, 0]
    assert segments.membership[30].min() > 240 and segments.membership[1, 1] < 170
    np.testing.assert_allclose(segments.colours, COLOURS, atol=4)


def test_labels_stay_with_their_objects_as_lightness_crosses_over():
    segmenter = Segmenter()
    for step in range(12):
        frame = bands([(200, 40 + 12 * step, 20), (30, 170 - 10 * step, 130), (250, 250, 250)], seed=step)
        assert segmenter(frame, THREE).labels[30, 20::40].tolist() == [0, 1, 2]
    assert Segmenter()(frame, THREE).labels[30, 20::40].tolist() == [1, 0, 2]


def test_labels_outlast_a_black_frame_a_new_size_and_a_new_scene():
    segmenter, black = Segmenter(), np.zeros((60, 120, 3), np.uint8)
    for before in (black, bands(COLOURS[::-1]).repeat(2, 0), black, bands([(9, 9, 9), (16, 16, 16), (23, 23, 23)])):
        segmenter(before, THREE)
        assert segmenter(bands(COLOURS), THREE).labels[30, 20::40].tolist() == [0, 1, 2]
    assert len(segmenter(bands(COLOURS), SegmentationSettings(clusters=5)).colours) == 5
