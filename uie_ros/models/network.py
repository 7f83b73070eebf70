"""What the enhancer and the trainer need from an architecture."""

from __future__ import annotations

from typing import Annotated

import msgspec
import torch
from msgspec import Meta
from torch import Tensor, nn
from torch.nn import functional as F

from uie_ros.kernels.frame import KNEE, SLOPE
from uie_ros.models.layers import SS2D

FIT_CELL = 8  # thumbnail pixels to a fitted cell's side
FIT_RIDGE = 1e-4  # pulls a flat cell's fit towards a plain shift, so that it cannot amplify noise


class Config(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True, tag_field="architecture"):
    thumbnail: Annotated[int, Meta(ge=16, le=1024, multiple_of=8)]  # the side of the pictures that it is trained on
    patch: Annotated[int, Meta(ge=1, le=16)]  # pixels to a token's side; above 1, tokens predict colour transforms

    def __post_init__(self) -> None:
        if self.thumbnail % self.multiple:
            raise ValueError(f"thumbnail must be a multiple of {self.multiple}")

    @property
    def multiple(self) -> int:
        return self.patch


class Network(nn.Module):
    """`forward` enhances pictures whose sides are multiples of `multiple`; its result is not clipped."""

    identity: Tensor

    def __init__(self, config: Config, predicts_transforms: bool) -> None:
        super().__init__()
        self.config, self.predicts_transforms = config, predicts_transforms
        self.thumbnail, self.multiple = config.thumbnail, config.multiple
        self.max_pixels = 1920 * 1080 * config.patch**2  # the largest picture that `forward` is asked to take
        self.register_buffer("identity", torch.eye(3, 4), persistent=False)

    @property
    def scans(self) -> bool:
        return any(isinstance(module, SS2D) for module in self.modules())

    def predict(self, picture: Tensor, quantiles: Tensor | None = None) -> Tensor:
        """The enhanced picture or, if the network `predicts_transforms`, its grid.

        An export supplies the picture's `channel_quantiles`, since ONNX sorts badly.
        """
        raise NotImplementedError

    def forward(self, picture: Tensor) -> Tensor:
        return apply_grid(self.predict(picture), picture) if self.predicts_transforms else self.predict(picture)

    def grid(self, picture: Tensor) -> Tensor:
        """Colour transforms (batch, rows, columns, 3, 4) that do to `picture`, at any size, what `forward` does."""
        result = self.predict(picture)
        return result if self.predicts_transforms else fit_grid(picture, result.clamp(0, 1))

    def exact_grid(self, picture: Tensor) -> Tensor:
        """Transforms that give `forward`'s very result on `picture`: for predicted pixels, a shift for each."""
        result = self.predict(picture)
        return result if self.predicts_transforms else self.identity + F.pad((result - picture).unsqueeze(4), (3, 0))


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
    return identity + _solve(moments, mean_product(inputs, after - before)).mT


def _solve(matrix: Tensor, right: Tensor) -> Tensor:
    """Gauss-Jordan elimination, since ONNX has no solver. A positive definite `matrix` needs no pivoting."""
    size, both = matrix.shape[-1], torch.cat([matrix, right], -1)
    for i, own in enumerate(torch.eye(size, device=both.device).unsqueeze(2)):
        column = both[..., i : i + 1]
        row = both[..., i : i + 1, :] / column[..., i : i + 1, :]
        both = (both - column * row) * (1 - own) + own * row
    return both[..., size:]
