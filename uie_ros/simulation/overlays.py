"""What a vehicle's video chain lays over the scene: borders, a housing's corners, banners, text and HUD lines."""

from __future__ import annotations

import string

import cv2
import numpy as np

SIZES = ((256, 256), (320, 180), (320, 240), (480, 360), (640, 360))
SAMPLED = 256
FONTS = (cv2.FONT_HERSHEY_SIMPLEX, cv2.FONT_HERSHEY_PLAIN, cv2.FONT_HERSHEY_DUPLEX, cv2.FONT_HERSHEY_TRIPLEX)
ALPHABET = list(4 * string.digits + string.ascii_uppercase + "abcdeghmpt" + 3 * ":./-")
INKS = np.array([(1, 1, 0), (0, 1, 0), (1, 0.1, 0.1), (0, 1, 1), (1, 0.6, 0), (1, 0.3, 1)])  # RGB


def overlay(random: np.random.Generator, side: int) -> np.ndarray:
    """Draws a random overlay at a camera's size, and shrinks it to a square.

    Returns:
        A float32 array of shape (side, side, 4): RGB that is multiplied by its opacity, and then that opacity.
        A picture seen through it is `picture * (1 - opacity) + rgb`.
    """
    canvas = _Canvas(random, *SIZES[random.integers(len(SIZES))])
    bordered = random.random() < 0.6
    if bordered:
        canvas.border()
    if random.random() < 0.25:
        canvas.banner()
    if not bordered or random.random() < 0.6:
        canvas.telemetry()
    if random.random() < 0.12:
        canvas.hud()
    if random.random() < 0.3:  # An analogue signal smears its lines.
        canvas.layer = cv2.GaussianBlur(canvas.layer, (0, 0), random.uniform(0.5, 1.3), sigmaY=0.4)
    # A thumbnail is made of sampled pixels, so fine text aliases in it.
    sampled = cv2.resize(canvas.layer, (SAMPLED, SAMPLED), interpolation=cv2.INTER_NEAREST_EXACT)
    return cv2.resize(sampled, (side, side), interpolation=cv2.INTER_AREA)


class _Canvas:
    def __init__(self, random: np.random.Generator, width: int, height: int) -> None:
        self.random, self.width, self.height = random, width, height
        self.layer: np.ndarray = np.zeros((height, width, 4), np.float32)

    def _paint(self, opacity: np.ndarray, colour: np.ndarray, top: int = 0, left: int = 0) -> None:
        region = self.layer[top : top + opacity.shape[0], left : left + opacity.shape[1]]
        opacity = opacity[: region.shape[0], : region.shape[1], None]
        region += opacity * (np.append(colour, 1).astype(np.float32) - region)

    def border(self) -> None:
        random = self.random
        y, x = np.meshgrid(np.linspace(-1, 1, self.height), np.linspace(-1, 1, self.width), indexing="ij", sparse=True)
        colour = np.full(3, random.choice([0, 16, random.uniform(0, 10), random.uniform(0, 28)]) / 255)
        kind, softness = random.choice(["bars", "housing", "rectified"], p=(0.45, 0.35, 0.2)), 0.0
        if kind == "bars":
            outside = self._bars(x, y)
        elif kind == "housing":
            outside = self._housing(x, y)
            softness = max(random.uniform(-0.008, 0.008), 0)
            if random.random() < 0.3:
                colour = colour + random.uniform(0, 0.1) * random.uniform(0.3, 1.3, 3)
        else:
            outside = self._rectified(x, y)
        sigma = max(softness * self.width, 0.4)
        self._paint(cv2.GaussianBlur(outside.astype(np.float32), (0, 0), sigma), colour)

    def _bars(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Letterbox and pillarbox bars, or the thin black edges of an analogue signal."""
        random = self.random
        widths = np.repeat(0.012 + 0.5 * random.random(2) ** 2, 2)
        sides = [(1, 1, 0, 0), (0, 0, 1, 1), (1, 1, 1, 1), np.eye(4)[random.integers(4)]]
        widths = widths * sides[random.choice(4, p=(0.35, 0.3, 0.2, 0.15))]
        if random.random() < 0.3:
            widths = widths * random.uniform(0.2, 1, 4)
        left, right, top, bottom = widths
        return (x < left - 1) | (x > 1 - right) | (y < top - 1) | (y > 1 - bottom)

    def _housing(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """All that lies outside a round or rounded port, from the corners alone to a fisheye's circle."""
        random = self.random
        aspect = random.choice([1, 3 / 4, 9 / 16])
        power = random.choice([2, 2, 2, random.uniform(2, 6)])
        centre = random.normal(0, 0.06, 2)
        radius = (abs(x - centre[0]) ** power + abs(aspect * (y - centre[1])) ** power) ** (1 / power)
        corner = (1 + aspect**power) ** (1 / power)
        return radius > corner * (0.95 - 0.42 * random.random() ** 1.7)

    def _rectified(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """The curved or tilted margins that undistortion, stereo rectification and stabilisation leave."""
        random = self.random
        bend, turn = random.uniform(-0.25, 0.2), random.normal(0, 0.06)
        scale = (1 + bend * (x * x + y * y - 1.5)) * random.uniform(1, 1.15)
        return np.maximum(abs(x + turn * y), abs(y - turn * x)) * scale > 1

    def banner(self) -> None:
        """A strip or a box with text on it, opaque or translucent."""
        random = self.random
        colours = [np.zeros(3), np.full(3, random.uniform(0, 0.25)), np.full(3, random.random()), random.random(3) ** 2]
        colour = colours[random.choice(4, p=(0.5, 0.25, 0.1, 0.15))]
        opacity = 1 if random.random() < 0.7 else random.uniform(0.45, 0.9)
        ink = self._ink() if colour.mean() < 0.5 else np.zeros(3)
        for at_top in random.permutation([True, False])[: random.integers(1, 3)]:
            rows = int(self.height * random.uniform(0.04, 0.17))
            columns = self.width if random.random() < 0.65 else int(self.width * random.uniform(0.15, 0.6))
            inset = 0 if random.random() < 0.7 else int(self.height * random.uniform(0, 0.05))
            top = inset if at_top else self.height - rows - inset
            left = int((self.width - columns) * random.choice([0, random.random(), 1]))
            self._paint(np.full((rows, columns), opacity, np.float32), colour, top, left)
            letters = self._letters(int(rows * random.uniform(0.3, 0.7)), int(columns * random.uniform(0.3, 0.9)))
            self._paint(letters, ink, top + (rows - len(letters)) // 2, left + columns // 20)

    def telemetry(self) -> None:
        """Blocks of text, mostly along the top and the bottom."""
        random = self.random
        rows, ink = int(self.height * random.uniform(0.022, 0.075)), self._ink()
        opacity = 1 if random.random() < 0.6 else random.uniform(0.35, 1)
        outlined = random.random() < 0.3 and ink.max() > 0.5
        for _ in range(random.integers(1, 7)):
            columns = int(self.width * (0.05 + 0.8 * random.random() ** 2.5))
            left = int((self.width - columns) * random.beta(0.6, 0.6))
            lines = random.choice([1, 1, 2, 2, 3, 4])
            pitch = int(rows * random.uniform(1.15, 1.7))
            place = random.uniform(-0.03, 0.16 if random.random() < 0.88 else 0.5)
            place = max(place, 0) if random.random() < 0.5 else 1 - max(place, 0)
            top = int(max(self.height - lines * pitch, 0) * place)
            for line in range(lines):
                letters = self._letters(rows, columns) * opacity
                if outlined:
                    self._paint(cv2.dilate(letters, np.ones((3, 3))), np.zeros(3), top + line * pitch, left)
                self._paint(letters, ink, top + line * pitch, left)

    def hud(self) -> None:
        """A crosshair, a horizon line and the ticks of a compass."""
        random, lines = self.random, np.zeros((self.height, self.width), np.uint8)
        x, y = self.width // 2, self.height // 2
        thickness, reach = int(random.integers(1, 3)), int(self.height * random.uniform(0.08, 0.4))
        cv2.drawMarker(lines, (x, y), (255,), cv2.MARKER_CROSS, reach, thickness)
        if random.random() < 0.5:
            tilt = int(random.normal(0, 0.03) * self.height)
            cv2.line(lines, (x // 2, y - tilt), (3 * x // 2, y + tilt), (255,), thickness, cv2.LINE_AA)
        if random.random() < 0.5:
            lines[y // 10 : y // 5, x // 2 : 3 * x // 2 : random.integers(6, 20)] = 255
        self._paint(lines / np.float32(255), self._ink())

    def _ink(self) -> np.ndarray:
        random = self.random
        white = random.uniform(0.65, 1.2) * random.uniform(0.94, 1, 3)
        inks = [white.clip(max=1), INKS[random.integers(len(INKS))], np.full(3, random.uniform(0, 0.12))]
        return inks[random.choice(3, p=(0.68, 0.2, 0.12))]

    def _letters(self, rows: int, columns: int) -> np.ndarray:
        """The opacity of a line of random words, in a font or as a character generator's dots."""
        random = self.random
        rows, columns = max(rows, 4), max(columns, 4)
        count = max(int(columns / (rows * random.uniform(0.55, 1.1))), 2)
        spaces = random.random(count) < 0.17
        if random.random() < 0.35:
            dots = random.random((7, count, 7)) < random.uniform(0.35, 0.6)
            dots[:, :, 5:] = False
            dots[:, spaces] = False
            drawn = dots.reshape(7, -1).astype(np.uint8) * 255
        else:
            text = "".join(np.where(spaces, " ", random.choice(ALPHABET, count))) + "0"
            style = FONTS[random.integers(len(FONTS))], 1.0
            thickness = int(random.integers(1, 4))
            (width, height), _ = cv2.getTextSize(text, *style, thickness)
            drawn = np.zeros((height + 4, width + 4), np.uint8)
            cv2.putText(drawn, text, (2, height + 1), *style, (255,), thickness, cv2.LINE_AA)
        letters = cv2.resize(drawn / np.float32(255), (columns, rows), interpolation=cv2.INTER_AREA)
        return (letters * random.uniform(1, 1.6)).clip(max=1)
