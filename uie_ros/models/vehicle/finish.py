"""The finishing stage, which composes the grid and doses local contrast in it."""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from uie_ros.models.vehicle.finder import Scene
from uie_ros.models.vehicle.layers import CELLS, COARSE, SIDE, Blur, Luma, brightest_channel, convolution, silent
from uie_ros.models.vehicle.lighting import WIDTHS, Relit

WIDTH = 16


class Finish(nn.Module):
    """Contrast in brightness and in colour have separate gains, so that faint detail rises without colour noise."""

    widen: Tensor
    identity: Tensor

    def __init__(self, cells: int) -> None:
        """`cells` is the side of the architecture's own grid."""
        super().__init__()
        self.luma = Luma()
        self.near = Blur(CELLS, CELLS, 1.3)
        self.far = Blur(CELLS, CELLS, 4.0)
        self.soften = Blur(CELLS, CELLS, 0.8)
        self.context = nn.Conv2d(WIDTHS[0], WIDTH, 1)
        self.local = convolution(12, WIDTH, 1)
        self.head = nn.Sequential(nn.ReLU(), convolution(WIDTH, WIDTH, 1), nn.ReLU(), silent(WIDTH, 6))
        bilinear = F.interpolate(torch.eye(cells)[None], CELLS, mode="linear")[0]
        self.register_buffer("widen", bilinear, persistent=False)
        self.register_buffer("identity", torch.eye(3, 4)[..., None, None], persistent=False)

    def forward(self, scene: Scene, relit: Relit, grid: Tensor) -> Tensor:
        """Returns the frame's grid, given the architecture's `grid` for the relit thumbnail."""
        planes = self.widen.T @ (grid.permute(0, 3, 4, 1, 2) @ self.widen)
        matrix, offset = planes[:, :, :3], planes[:, :, 3]
        colours = (matrix * relit.colours.unsqueeze(1)).sum(2) + offset
        offset = (matrix * relit.offset.unsqueeze(1)).sum(2) + offset
        matrix = matrix * relit.slope.unsqueeze(1)

        pivot = self.near(colours)
        brightness = self.luma(pivot)
        hue = pivot - brightness
        relief = brightness - self.far(brightness)
        gain = self.luma(matrix.sum(2))
        described = [4 * brightness - 2, 4 * hue, 8 * relief, (12 * (colours - pivot)).tanh().abs(), relit.contrast]
        described += [(gain.abs() + 0.1).log(), F.avg_pool2d(brightest_channel(scene.picture), SIDE // CELLS)]
        context = F.interpolate(self.context(relit.features), scale_factor=CELLS // COARSE)
        doses = self.soften(self.head(self.local(torch.cat(described, 1)) + context).tanh())
        luma_gain, chroma_gain, relief_gain, saturation, exposure, lift = doses.split(1, 1)

        base = (brightness + relief_gain * relief) * (1 + 0.3 * exposure) + 0.05 * lift + (1 + 0.7 * saturation) * hue
        detail = torch.cat([matrix, (offset - pivot).unsqueeze(2)], 2)
        luma_gain, chroma_gain = (1.4 * luma_gain).exp().unsqueeze(1), (1.8 * chroma_gain).exp().unsqueeze(1)
        detail = chroma_gain * detail + (luma_gain - chroma_gain) * self.luma(detail)
        transforms = detail + F.pad(base.unsqueeze(2), (0, 0, 0, 0, 3, 0))
        return self._sparing(transforms, scene.solid).permute(0, 3, 4, 1, 2)

    def _sparing(self, transforms: Tensor, solid: Tensor) -> Tensor:
        """Makes the identity of each transform that reaches no pixel of the scene, so that banners stay legible."""
        reaches = F.max_pool2d(1 - solid, 2 * SIDE // CELLS, SIDE // CELLS, 1).unsqueeze(1)
        return self.identity + reaches * (transforms - self.identity)
