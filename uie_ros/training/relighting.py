"""A classical enhancer for lamp-lit and murky frames, which makes their pseudo-labels.

It evens out the light, takes most of the water's colour away, and raises faint contrast in brightness alone.
Lengths are shares of the picture's sides, and levels are on a scale of 0..1.
"""

from __future__ import annotations

import cv2
import numpy as np

from uie_ros.models.colour import LUMA

LIGHT_SCALE = 0.075  # Brightness that varies more slowly than this is taken for lighting.
DETAIL_SCALE = 0.035  # Brightness that varies faster than this is taken for detail.
OUTLIER = 0.3  # A patch whose log brightness is this far from the light's is an object or a shadow.
MIDDLE = 0.47  # The level that the lit scene is brought towards.
EVENING = 0.8  # The share of the light's unevenness that is taken away, as a power.
MOST_BRIGHTENING = 3.2
UNLIT, LIT = 0.025, 0.13  # Water stays black below the first level, and is fully brightened above the second.
MOST_CONTRAST, LEAST_CONTRAST = 4.3, 1.25  # The gains on the faintest detail, and on the boldest.
SHADOW = 0.13  # Visible shadows are not darkened below this level.
FAINT, BOLD = 0.028, 0.03  # The contrast in brightness, and in colour, at which each gain is half way.
MOST_CHROMA, LEAST_CHROMA = 1.5, 1.0  # The gains on bold differences of colour, and on faint ones, which are noise.
CAST_KEPT = 0.35  # The share of the water's colour that stays, so that the picture still looks like water.
MOST_SHIFT = 0.28  # The farthest that the water's colour is moved.
POOLED = 0.12, 0.28  # The log brightness of the middle over that of the whole, from sunlight to a lamp's pool.
MURKY = 2 / 255, 5 / 255  # The typical tile's contrast, from thick murk to none.
HAZY = 5 / 255, 9 / 255  # The same, from slight murk to none.


def _blur(plane: np.ndarray, scale: float) -> np.ndarray:
    height, width = plane.shape[:2]
    blurred = cv2.GaussianBlur(plane, (0, 0), scale * width, sigmaY=scale * height, borderType=cv2.BORDER_REFLECT)
    return blurred.reshape(plane.shape)


def _luma(rgb: np.ndarray) -> np.ndarray:
    return rgb @ np.array(LUMA, np.float32)[:, None]


def _light(rgb: np.ndarray) -> np.ndarray:
    """The smooth part of the picture. Objects and shadows count less at each round, so that they leave no halo."""
    levels = np.log(cv2.resize(rgb, (48, 48), interpolation=cv2.INTER_AREA) + np.float32(0.03))
    light = _blur(levels, 2 * LIGHT_SCALE)
    for _ in range(4):
        rest = levels - light
        weights = 1 / (1 + np.square(rest / OUTLIER).mean(2, keepdims=True)) ** 2
        light += _blur(rest * weights, 1.5 * LIGHT_SCALE) / _blur(weights, 1.5 * LIGHT_SCALE)
    return np.maximum(np.exp(cv2.resize(light, rgb.shape[1::-1], interpolation=cv2.INTER_CUBIC)) - 0.03, 0.002)


def relight(rgb: np.ndarray) -> np.ndarray:
    """Takes and returns float32 RGB without borders or overlays. The result is not clipped."""
    luma, light = _luma(rgb), _light(rgb)
    level = _luma(light)
    lit = ((light.max(2, keepdims=True) - UNLIT) / (LIT - UNLIT)).clip(0, 1)
    lit = lit * lit * (3 - 2 * lit)
    typical = (level * lit).sum() / (lit.sum() + 1e-6) + 1e-3
    wanted = (typical / level) ** EVENING * (MIDDLE / typical) ** 0.7
    gain = (wanted**-3 + MOST_BRIGHTENING**-3) ** (-lit / 3)

    nearby = _blur(luma, DETAIL_SCALE)
    detail = luma - nearby
    contrast = _blur(np.sqrt(_blur(detail * detail, DETAIL_SCALE)), DETAIL_SCALE / 2)
    least = np.maximum(gain, 1) ** 0.8 * LEAST_CONTRAST
    boost = least + (MOST_CONTRAST - least).clip(0) / (1 + (contrast / FAINT) ** 2)
    boost = 1 + lit * (boost - 1)
    relief = np.maximum(gain, 1) ** 0.7 + 0.15 * (boost - 1)
    brightness = gain * level + relief * (nearby - level) + boost * detail
    brightness = np.maximum(brightness, np.minimum(0.75 * luma, SHADOW))

    # The colour that the light would give a grey scene is the water's. What differs from it is the objects' own.
    tint = (light - level) / (level + 0.02)
    own = rgb - luma - tint * np.minimum(luma, 1.5 * level)
    boldness = _blur(np.square(own - _blur(own, 2 * DETAIL_SCALE)).sum(2, keepdims=True), DETAIL_SCALE / 2)
    own *= LEAST_CHROMA + (MOST_CHROMA * np.maximum(gain, 1) ** 0.5 - LEAST_CHROMA) * boldness / (boldness + BOLD**2)
    cast = (tint * level * lit).sum((0, 1)) / (lit.sum() + 1e-6)
    kept = max(CAST_KEPT, 1 - MOST_SHIFT / (np.linalg.norm(cast) + 1e-6))
    water = kept * cast * np.minimum(gain * level / typical, 1.5) + 0.3 * (tint * level - cast * level / typical)
    return (rgb + lit * (brightness + own + water - rgb)).astype(np.float32)


def structure(rgb: np.ndarray) -> float:
    """Returns the mean contrast at the scale of small objects, to which a sensor's noise adds little."""
    luma = _luma(rgb)
    return float(np.abs(_blur(luma, DETAIL_SCALE / 2) - _blur(luma, 1.5 * DETAIL_SCALE)).mean())


def relit_as_needed(rgb: np.ndarray, relit: np.ndarray, sunlit: np.ndarray) -> np.ndarray:
    """Returns the result `relit` if `rgb` is lamp-lit or murky, the result `sunlit` if it is neither, or a mixture.

    Slight murk takes its detail from `relit`, but keeps the light and shade of `sunlit`.
    """
    luma = _luma(rgb)
    height, width, _ = rgb.shape
    light = np.log(_luma(_light(rgb)) + 0.03)
    pooling = light[height // 4 : -height // 4, width // 4 : -width // 4].mean() - light.mean()
    pooled = np.interp(pooling, POOLED, (0, 1))
    contrast = np.median(cv2.resize(np.abs(luma - _blur(luma, DETAIL_SCALE)), (8, 8), interpolation=cv2.INTER_AREA))
    murky, hazy = (float(max(pooled, np.interp(contrast, bounds, (1, 0)))) for bounds in (MURKY, HAZY))
    change = relit - sunlit
    smooth = _blur(change, DETAIL_SCALE)
    return sunlit + murky * smooth + hazy * (change - smooth)
