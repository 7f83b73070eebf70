"""A photo in memory, with all that is to be written back beside its pixels."""

from __future__ import annotations

from dataclasses import dataclass, replace

import cv2
import numpy as np

from uie_ros.media.orientation import as_stored, upright
from uie_ros.media.pictures import exif

CMYK = "it is CMYK; convert it to RGB first"
SEVERAL = "it holds several frames or pages; save each as a file of its own"


@dataclass(frozen=True)
class Picture:
    pixels: np.ndarray  # as stored: uint8 or uint16 (height, width, channels), grey or RGB, then any alpha
    format: str
    exif: bytes = b""
    xmp: bytes = b""
    icc: bytes = b""
    coding: str = ""  # how its format stored the pixels, where that is worth repeating
    extras: tuple[bytes, ...] = ()  # other metadata, which only its own format can hold

    @property
    def is_grey(self) -> bool:
        return self.pixels.shape[2] < 3

    @property
    def has_alpha(self) -> bool:
        return self.pixels.shape[2] in (2, 4)

    def bgr(self) -> np.ndarray:
        """Upright, at the picture's own depth."""
        if self.is_grey:
            stored = cv2.cvtColor(self.pixels[..., 0], cv2.COLOR_GRAY2BGR)
        else:
            stored = cv2.cvtColor(self.pixels, cv2.COLOR_RGBA2BGR if self.has_alpha else cv2.COLOR_RGB2BGR)
        return upright(stored, exif.orientation(self.exif))

    def recoloured(self, bgr: np.ndarray) -> Picture:
        """With other colours in place of `bgr()`, stored the same way round and with the same alpha."""
        colours = cv2.cvtColor(bgr, cv2.COLOR_BGR2GRAY if self.is_grey else cv2.COLOR_BGR2RGB)
        pixels = np.atleast_3d(as_stored(colours, exif.orientation(self.exif)))
        if self.has_alpha:
            pixels = np.dstack([pixels, self.pixels[..., -1]])
        return replace(self, pixels=pixels, exif=exif.without_thumbnail(self.exif))

    def turned_upright(self) -> Picture:
        """XMP, which may repeat the old orientation, is left out."""
        if (orientation := exif.orientation(self.exif)) == 1:
            return self
        pixels = np.atleast_3d(upright(self.pixels, orientation))
        return replace(self, pixels=pixels, exif=exif.marked_upright(self.exif), xmp=b"")
