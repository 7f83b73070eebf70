"""thumbnail -> scene finder -> lighting -> SARM or MambaRA-GAN -> finish -> one grid."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from uie_ros.models.levels import rough_quantiles
from uie_ros.models.vehicle.finder import SceneFinder
from uie_ros.models.vehicle.finish import Finish
from uie_ros.models.vehicle.layers import COARSE, convolution, silent
from uie_ros.models.vehicle.lighting import WIDTHS, Lighting


class Correction(NamedTuple):
    """All that a network makes of a thumbnail. Only `vehicle` networks fill in more than the first two fields."""

    grid: Tensor  # (batch, rows, columns, 3, 4)
    scene: Tensor  # (batch, side, side, 3): the thumbnail, without borders and overlays.
    black: Tensor | None = None  # (batch, 1, 1, 1): the borders' level, up to which no pixel is brightened.
    visible: Tensor | None = None  # (batch, side, side, 1): 1 where a pixel shows the scene alone.
    daylight: Tensor | None = None  # (batch, side, side, 3): the scene without the lamps' pool and glow.


class VehicleStages(nn.Module):
    def __init__(self, cells: int, width: int) -> None:
        """`cells` is the side of the architecture's own grid, and `width` the number of its tokens' features."""
        super().__init__()
        self.finder = SceneFinder()
        self.lighting = Lighting()
        self.finish = Finish(cells)
        self.cells = cells
        self.hint = nn.Sequential(convolution(WIDTHS[0], WIDTHS[0], 1), nn.ReLU(), silent(WIDTHS[0], width))
        self.overall_hint = nn.Sequential(convolution(WIDTHS[0], WIDTHS[0], 1), nn.ReLU(), silent(WIDTHS[0], width))

    def forward(self, picture: Tensor, predict: Callable[[Tensor, Tensor, Tensor], Tensor]) -> Correction:
        """`predict` is the architecture: it takes a thumbnail, its quantiles and a hint, and returns a grid."""
        # These stages subtract nearly equal levels, for which 16 bits are too few.
        with torch.autocast(picture.device.type, enabled=False):
            with torch.no_grad():
                scene = self.finder(picture.permute(0, 3, 1, 2))
            relit = self.lighting(scene.picture, scene.visible)
            seen = relit.picture.clamp(0, 1)
            grid = predict(seen.permute(0, 2, 3, 1), rough_quantiles(seen.detach()), self._hint(relit.features))
            grid = self.finish(scene, relit, grid)
        filled, visible, daylight = (x.permute(0, 2, 3, 1) for x in (scene.picture, scene.visible, relit.picture))
        return Correction(grid, filled, scene.black, visible, daylight)

    def _hint(self, features: Tensor) -> Tensor:
        """Tells each token what the lighting stage saw. A relit picture needs a gentler hand than a sunlit one."""
        local = self.hint(F.interpolate(features, self.cells, mode="area"))
        return (local + self.overall_hint(F.avg_pool2d(features, COARSE))).permute(0, 2, 3, 1)
