"""What the enhancer and the trainer need from an architecture."""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from uie_ros.kernels.frame import KNEE, SLOPE

FIT_CELL = 8  # thumbnail pixels to a fitted cell's side
FIT_RIDGE = 1e-4  # pulls a flat cell's fit towards a plain shift, so that it cannot amplify noise


class Network(nn.Module):
    """`forward` enhances pictures whose sides are multiples of `multiple`; its result is not clipped."""

    thumbnail: int  # the side of the pictures that it is trained on
    multiple: int
    max_pixels: int  # the largest picture that `forward` is asked to take

    def grid(self, picture: Tensor) -> Tensor:
        """Colour transforms (batch, rows, columns, 3, 4) that do to `picture`, at any size, what `forward` does."""
        return fit_grid(picture, self(picture).clamp(0, 1))

    def exact_grid(self, picture: Tensor) -> Tensor:
        """Transforms that give `forward`'s very result on `picture`: here, a shift for each pixel."""
        return torch.eye(3, 4, device=picture.device) + F.pad((self(picture) - picture).unsqueeze(4), (3, 0))


def resample(x: Tensor, height: int, width: int) -> Tensor:
    """Bilinear interpolation of (batch, rows, columns, channels), between cell centres."""
    return F.interpolate(x.permute(0, 3, 1, 2), (height, width), mode="bilinear").permute(0, 2, 3, 1)


def shrink(x: Tensor, factor: int) -> Tensor:
    return F.avg_pool2d(x.permute(0, 3, 1, 2), factor).permute(0, 2, 3, 1)


def apply_grid(grid: Tensor, picture: Tensor) -> Tensor:
    """Each pixel through the transform at its place. With `displayable`, this defines `kernels.frame.recolour`."""
    red, green, blue, offset = (resample(column, *picture.shape[1:3]) for column in grid.unbind(4))
    return offset + red * picture[..., :1] + green * picture[..., 1:2] + blue * picture[..., 2:]


def displayable(result: Tensor, picture: Tensor) -> Tensor:
    """`result` within 0..1, with a shoulder on whatever it has brightened beyond the knee."""
    return result.minimum(picture.maximum(SLOPE * result + (1 - SLOPE) * KNEE / 255)).clamp(0, 1)


def fit_grid(before: Tensor, after: Tensor) -> Tensor:
    """The grid that best turns `before` into `after`: ridge regression over each cell and its eight neighbours."""

    def mean_product(left: Tensor, right: Tensor) -> Tensor:
        cells = shrink((left.unsqueeze(4) * right.unsqueeze(3)).flatten(3), FIT_CELL).permute(0, 3, 1, 2)
        return F.avg_pool2d(cells, 3, 1, 1, count_include_pad=False).permute(0, 2, 3, 1).unflatten(3, (4, -1))

    inputs, identity = F.pad(before, (0, 1), value=1), torch.eye(3, 4, device=before.device)
    moments = mean_product(inputs, inputs) + FIT_RIDGE * identity.T @ identity
    return identity + torch.linalg.solve_ex(moments, mean_product(inputs, after - before))[0].mT
