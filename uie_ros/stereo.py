"""One colour correction for both cameras of a stereo pair.

A point lies at different places in the two pictures, so even a shared grid would give it two colours. The pair gets a
single affine transform instead: the one that comes nearest to what the model does.
"""

from __future__ import annotations

import math
import threading
from collections import deque
from typing import NamedTuple

import cv2
import numpy as np

from uie_ros.engines.passes import HostPasses
from uie_ros.enhancer import Enhancer
from uie_ros.kernels.frame import checked, thumbnail
from uie_ros.models.colour import LUMA
from uie_ros.scene import scene_mask
from uie_ros.smoothing import Smoother
from uie_ros.transforms import Transforms

SIDE = 64  # of the thumbnail on which the transform is fitted
RIDGE = 1e-5  # pulls the fit of a flat picture towards a plain shift, so that it cannot amplify noise
EARLY, LATE = 0.02, 1.0  # seconds by which the other camera's frame may be older or newer, and still be the partner
MEMORY = 128  # frames that wait for their partners


class _Given(NamedTuple):
    eye: str
    stamp: float
    transforms: Transforms | None  # None leaves the frame as it is
    lent: bool = False  # by a frame of another stamp
    error: Exception | None = None


class StereoPair:
    """Whichever frame of a stamp comes first decides the transform, so neither camera ever waits for the other."""

    def __init__(self) -> None:
        self._lock, self._smoother = threading.Lock(), Smoother()
        self._given: deque[_Given] = deque(maxlen=MEMORY)
        self._last: dict[str, float] = {}

    def enhance(self, enhancer: Enhancer | None, eye: str, bgr: np.ndarray, stamp: float) -> np.ndarray:
        """Without an `enhancer`, a new stamp's frames stay as they are. If the model fails, it fails for both."""
        frame = checked(bgr)
        with self._lock:
            given = self._partner(eye, stamp)
            if given is None:
                try:
                    given = _Given(eye, stamp, self._fit(enhancer, frame, stamp))
                except Exception as error:
                    given = _Given(eye, stamp, None, error=error)
                    error.__traceback__ = None  # which would keep the frame in memory
                self._given.append(given)
        if given.error:
            raise RuntimeError(given.error)
        if given.transforms is None:
            return bgr
        return HostPasses().recolour(frame, given.transforms.grid, given.transforms.black)

    def _partner(self, eye: str, stamp: float) -> _Given | None:
        """The other camera's frame of this stamp or, for cameras that are not synchronised, the nearest."""
        if stamp <= self._last.get(eye, -math.inf):  # a bag has looped, or a clock was set back
            self._given = deque((given for given in self._given if given.eye != eye), MEMORY)
        self._last[eye] = stamp
        near = [
            (abs(given.stamp - stamp), index)
            for index, given in enumerate(self._given)
            if given.eye != eye and (given.stamp == stamp or (not given.lent and -EARLY < given.stamp - stamp < LATE))
        ]
        if not near:
            return None
        distance, index = min(near)
        partner = self._given[index]
        if distance:  # the true partner may yet come
            self._given.append(partner._replace(eye=eye, stamp=stamp, lent=True))
        else:
            del self._given[index]
        return partner

    def _fit(self, enhancer: Enhancer | None, frame: np.ndarray, stamp: float) -> Transforms | None:
        if enhancer is None or enhancer.strength == 0:
            return None
        grid, _, black = enhancer.transforms(frame)
        rgb = thumbnail(frame, SIDE)
        small = cv2.cvtColor(cv2.convertScaleAbs(rgb, alpha=255), cv2.COLOR_RGB2BGR)
        scene = scene_mask(rgb)
        enhanced = HostPasses().recolour(checked(small), grid, black)
        before, after = (picture[scene][:, ::-1] / 255 for picture in (small, enhanced))
        shared = Transforms(_nearest_transform(before, after)[None, None], before.mean(0)[None, None], black)
        return self._smoother(shared, None, stamp, enhancer.smoothing)


def _nearest_transform(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """The 3x4 transform that best turns one list of RGB colours into the other, without lowering contrast.

    One transform cannot even out a lamp's pool. A plain fit would flatten the whole picture in the attempt.
    """
    spread = np.cov(np.hstack([before, after - before]).T)
    own, luma = spread[:3, :3] + RIDGE * np.eye(3), np.array(LUMA)
    change = np.linalg.solve(own, spread[:3, 3:]).T
    lost = -(luma @ change @ own @ luma) / (luma @ own @ luma)
    change += max(lost, 0) * luma
    return np.eye(3, 4) + np.column_stack([change, (after - before).mean(0) - change @ before.mean(0)])
