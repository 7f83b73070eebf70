import numpy as np
import pytest

from uie_ros import Enhancer, InputError


@pytest.mark.parametrize("settings", [{}, {"strength": 0}, {"direct": True}])
def test_a_batch_gives_what_one_frame_at_a_time_does(murky, device, settings):
    frames, stamps = [np.roll(murky[:40, :60], 3 * n, 1) for n in range(6)], [0, 0.03, None, 0.1, 0.2, 0.25]
    one, many = (Enhancer(device=device, **settings) for _ in range(2))
    results = [*many.enhance_all(frames[:4], stamps[:4]), *many.enhance_all(frames[4:], stamps[4:])]
    for frame, stamp, result in zip(frames, stamps, results, strict=True):
        assert np.abs(result - one.enhance(frame, stamp).astype(int)).max() <= 1


@pytest.mark.parametrize("direct", [False, True])
def test_a_deep_frame_rounds_to_the_shallow_result(murky, direct):
    enhancer, frame = Enhancer(direct=direct), murky[:40, :60]
    (deep,) = enhancer.enhance_all([frame * np.uint16(257)], [None])
    assert deep.dtype == np.uint16 and np.abs(deep / 257 - enhancer.enhance(frame)).max() < 0.52


def test_bad_batches_are_refused_at_the_call(murky):
    assert not list(Enhancer().enhance_all([], []))
    with pytest.raises(InputError, match="2 frames and 1 stamps"):
        Enhancer().enhance_all([murky, murky], [0])
    with pytest.raises(InputError, match="uint8 or uint16"):
        Enhancer().enhance_all([murky / 255], [0])
