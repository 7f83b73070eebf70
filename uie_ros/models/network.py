"""What the enhancer and the trainer need from an architecture."""

from __future__ import annotations

from typing import Annotated

import msgspec
import torch
from msgspec import Meta
from torch import Tensor, nn
from torch.nn import functional as F

from uie_ros.kernels.frame import BRIGHT, DIMMEST, GLARE, KNEE, RAMP, RED_LEAD, SHADOW, SLOPE, TOE
from uie_ros.models.layers import SS2D
from uie_ros.models.vehicle.layers import SIDE
from uie_ros.models.vehicle.stages import Correction, VehicleStages

FIT_CELL = 8  # thumbnail pixels to a fitted cell's side
FIT_RIDGE = 1e-4  # pulls a flat cell's fit towards a plain shift, so that it cannot amplify noise


class Config(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True, tag_field="architecture"):
    thumbnail: Annotated[int, Meta(ge=16, le=1024, multiple_of=8)]  # the side of the pictures that it is trained on
    patch: Annotated[int, Meta(ge=1, le=16)]  # pixels to a token's side; above 1, tokens predict colour transforms

    def __post_init__(self) -> None:
        if self.thumbnail % self.multiple:
            raise ValueError(f"thumbnail must be a multiple of {self.multiple}")
        if self.for_vehicles and (self.thumbnail != SIDE or self.patch == 1):
            raise ValueError(f"vehicle needs a thumbnail of {SIDE}, and a patch above 1")

    @property
    def for_vehicles(self) -> bool:
        return getattr(self, "vehicle", False)

    @property
    def multiple(self) -> int:
        return self.patch


class Network(nn.Module):
    """`forward` enhances pictures whose sides are multiples of `multiple`; its result is not clipped."""

    identity: Tensor

    def __init__(self, config: Config, predicts_transforms: bool, width: int) -> None:
        """`width` is the number of features that each token starts with."""
        super().__init__()
        self.config, self.predicts_transforms = config, predicts_transforms
        self.thumbnail, self.multiple = config.thumbnail, config.multiple
        self.max_pixels = 1920 * 1080 * config.patch**2  # the largest picture that `forward` is asked to take
        self.register_buffer("identity", torch.eye(3, 4), persistent=False)
        self.vehicle = None
        if config.for_vehicles and predicts_transforms:
            self.vehicle = VehicleStages(SIDE // config.patch, width)

    @property
    def scans(self) -> bool:
        return any(isinstance(module, SS2D) for module in self.modules())

    def predict(self, picture: Tensor, quantiles: Tensor | None = None, hint: Tensor | float = 0) -> Tensor:
        """The enhanced picture or, if the network `predicts_transforms`, its grid.

        An export supplies the picture's `channel_quantiles`, since ONNX sorts badly. The `vehicle` stages supply a
        `hint`, which is added to the tokens' features.
        """
        raise NotImplementedError

    def forward(self, picture: Tensor) -> Tensor:
        return apply_grid(self.grid(picture), picture) if self.predicts_transforms else self.predict(picture)

    def correction(self, picture: Tensor, quantiles: Tensor | None = None) -> Correction:
        """The `grid`, and what else the network has found in `picture`. A `vehicle` network sorts for itself."""
        if self.vehicle is not None:
            return self.vehicle(picture, self.predict)
        result = self.predict(picture, quantiles)
        return Correction(result if self.predicts_transforms else fit_grid(picture, result.clamp(0, 1)), picture)

    def grid(self, picture: Tensor) -> Tensor:
        """Colour transforms (batch, rows, columns, 3, 4) that do to `picture`, at any size, what `forward` does."""
        return self.correction(picture).grid

    def exact_grid(self, picture: Tensor) -> Tensor:
        """Transforms that give `forward`'s very result on `picture`: for predicted pixels, a shift for each."""
        if self.predicts_transforms:
            return self.grid(picture)
        return self.identity + F.pad((self.predict(picture) - picture).unsqueeze(4), (3, 0))


def resample(x: Tensor, height: int, width: int) -> Tensor:
    """Bilinear interpolation of (batch, rows, columns, channels), between cell centres."""
    return F.interpolate(x.permute(0, 3, 1, 2), (height, width), mode="bilinear").permute(0, 2, 3, 1)


def shrink(x: Tensor, factor: int) -> Tensor:
    return F.avg_pool2d(x.permute(0, 3, 1, 2), factor).permute(0, 2, 3, 1)


def apply_grid(grid: Tensor, picture: Tensor) -> Tensor:
    """Each pixel through the transform at its place. With `displayable`, this defines `kernels.frame.recolour`."""
    red, green, blue, offset = (resample(column, *picture.shape[1:3]) for column in grid.unbind(4))
    return offset + red * picture[..., :1] + green * picture[..., 1:2] + blue * picture[..., 2:]


def displayable(result: Tensor, picture: Tensor, black: Tensor | float | None = None) -> Tensor:
    """Returns `result` within 0..1, with a shoulder on whatever it has brightened beyond the knee.

    Without a `black` level, each channel has its own shoulder. With one, as `vehicle` networks give:

    - The three channels are scaled together, so that a highlight does not turn white.
    - A visible pixel does not turn black, and a burnt-out one does not turn grey.
    - A pixel that is no brighter than `black` is not brightened.
    - A bright pixel whose red has survived the water keeps the hue and saturation that it has in `picture`.
    """
    if black is None:
        return result.minimum(picture.maximum(_shoulder(result))).clamp(0, 1)
    glare = 1 - GLARE * (1 - picture.amin(-1, keepdim=True))
    result = result.maximum(glare).maximum((DIMMEST * picture).clamp_max(SHADOW / 255))
    peak, own_peak = result.amax(-1, keepdim=True), picture.amax(-1, keepdim=True)
    ceiling = _shoulder(peak).minimum(black + TOE * (own_peak - black)).maximum(own_peak).clamp_max(1)
    kept = ((peak.minimum(picture[..., :1] + RED_LEAD / 255) * 255 - BRIGHT) / RAMP).clamp(0, 1)
    return peak.minimum(ceiling) * torch.lerp(result / peak.clamp_min(1e-6), picture / own_peak.clamp_min(1e-6), kept)


def _shoulder(level: Tensor) -> Tensor:
    return SLOPE * level + (1 - SLOPE) * KNEE / 255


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
