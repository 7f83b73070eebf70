"""Training towards a target for each picture."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence

import numpy as np
import torch
from msgspec.structs import replace
from torch import Tensor

from uie_ros.models.network import Network, shrink
from uie_ros.training import penalties
from uie_ros.training.batches import Batches, stacked
from uie_ros.training.data import Data
from uie_ros.training.framing import frame
from uie_ros.training.labels import PseudoLabels
from uie_ros.training.learner import Learner
from uie_ros.training.method import Losses, Method, enhance, on_scene
from uie_ros.training.recipe import Scenes, SupervisedRecipe, TargetRecipe
from uie_ros.training.sampling import Example
from uie_ros.training.scenes import KINDS, LIGHTING, stage
from uie_ros.training.teachers import open_teacher, tempered
from uie_ros.training.team import Team

FLOOR = 5e-4  # a squared error, 33 dB, below which a picture stops pulling harder than the others


def squared_error(result: Tensor, target: Tensor) -> Tensor:
    return (result - target).square().mean((1, 2, 3))


def block_ssim(result: Tensor, target: Tensor) -> Tensor:
    """SSIM over 4x4 blocks: far cheaper than a sliding window, and random crops move the blocks."""
    x, y = shrink(result, 4), shrink(target, 4)
    power, product = shrink(result * result + target * target, 4), shrink(result * target, 4)
    luminance = (2 * x * y + 1e-4) / (x * x + y * y + 1e-4)
    return (luminance * (2 * (product - x * y) + 9e-4) / (power - x * x - y * y + 9e-4)).mean()


class TargetMethod(Method):
    """Adds penalties on halos, red casts, lost detail and clipping to a subclass's `fidelity`."""

    recipe: TargetRecipe

    def __init__(self, network: Network, data: Data, recipe: TargetRecipe, team: Team) -> None:
        super().__init__(network, data, recipe, team)
        self.learners["network"] = Learner(network, recipe, team)
        self.paired = 0  # How many of a batch's first pictures have references. The rest have pseudo-labels.

    @abstractmethod
    def fidelity(self, result: Tensor, target: Tensor, chosen: Tensor) -> Losses:
        """`chosen` has each picture's place among the examples."""

    def views(self, random: np.random.Generator) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Returns a batch's pictures, their targets, `chosen`, and the pictures without simulated lamps and murk."""
        chosen, pair = self.batches.draw(self.paired or self.recipe.batch, random)
        raw, target = (part.to(self.team.device) for part in pair)
        return raw, target, torch.from_numpy(chosen), stage(raw, target, self.recipe.scenes).daylight

    def draw(self, done: int, random: np.random.Generator) -> Sequence[Tensor]:
        raw, *rest = self.views(random)
        return raw, *rest, frame(raw, self.recipe.overlays, random)

    def learn(self, done: int, *batch: Tensor) -> Losses:
        losses = self.losses(*batch)
        self.learners["network"].learn(losses["loss"], self.rate(done))
        return losses

    def losses(self, *batch: Tensor) -> Losses:
        raw, target, chosen, daylight, bare = batch
        recipe = self.recipe
        with self.mixed_precision():
            result, correction = enhance(self.network, raw)
            shown = on_scene(result, raw, target, bare, correction)
            losses = self.fidelity(shown, target, chosen)
        loss = losses["loss"]
        if recipe.highlight_weight:
            loss = loss + recipe.highlight_weight * penalties.new_highlights(bare * result, raw)
        if recipe.redness_weight:
            loss = loss + recipe.redness_weight * penalties.new_redness(bare * result, raw)
        labelled = slice(self.paired, None)
        if recipe.detail_weight and self.paired < len(raw):
            losses["detail"] = penalties.detail_error(shown[labelled], target[labelled]).sum() / len(raw)
            loss = loss + recipe.detail_weight * losses["detail"]
        if recipe.shadow_weight and self.paired < len(raw):
            crushed = penalties.crushed_shadows(result[labelled], (bare * raw)[labelled])
            loss = loss + recipe.shadow_weight * crushed.sum() / len(raw)
        if correction is not None and correction.grid.shape[1] > 1:
            roughness = sum(correction.grid.diff(dim=axis).square().mean() for axis in (1, 2))
            loss = loss + recipe.smoothness_weight * roughness
        if recipe.daylight_weight and correction is not None and correction.daylight is not None:
            losses["daylight"] = penalties.daylight_error(correction.daylight[: len(daylight)], daylight)
            loss = loss + recipe.daylight_weight * losses["daylight"]
        return losses | {"loss": loss}

    def score(self, examples: Sequence[Example]) -> float:
        """The PSNR of the pictures as they are and under each lighting, weighted by those scenes' shares."""
        shares = {kind: getattr(self.recipe.scenes, kind) for kind in LIGHTING}
        score = (1 - sum(shares.values())) * self._psnr(examples, None)
        return score + sum(share * self._psnr(examples, kind) for kind, share in shares.items() if share)

    def _psnr(self, examples: Sequence[Example], kind: str | None) -> float:
        torch.manual_seed(self.recipe.seed)  # Every validation sees the same lamps and murk.
        errors = []
        for start in range(0, len(examples), self.recipe.batch):
            raw, target = stacked(examples[start : start + self.recipe.batch], self.team.device)
            if kind is not None:
                raw, target = (picture.clamp(0, 1) for picture in KINDS[kind](raw, target))
            errors.append(squared_error(self.displayed(raw), target))
        return -10 * torch.cat(errors).clamp_min(1e-6).log10().mean().item()


class Supervised(TargetMethod):
    """Footage without references fills the end of each batch, with pseudo-labels as its targets."""

    UNIT = "dB on the held-out pairs"
    recipe: SupervisedRecipe

    def __init__(self, network: Network, data: Data, recipe: SupervisedRecipe, team: Team) -> None:
        if recipe.teacher_share:
            teachers = [open_teacher(name) for name in recipe.teachers]
            data = data._replace(training=[tempered(pairs, teachers, recipe.teacher_share) for pairs in data.training])
        super().__init__(network, data, recipe, team)
        self.paired = recipe.batch
        if data.footage:
            self.paired -= min(round(recipe.footage_share * recipe.batch), recipe.batch - 1)
            label = PseudoLabels(recipe.labels)
            labelled = [[(raw, label(raw)) for (raw,) in source] for source in data.footage]
            self._footage = Batches(labelled, replace(recipe, first_share=None), evenly=True)

    def views(self, random: np.random.Generator) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        raw, target, chosen, daylight = super().views(random)
        if self.paired < self.recipe.batch:
            _, pair = self._footage.draw(self.recipe.batch - self.paired, random)
            footage, labels = (part.to(self.team.device) for part in pair)
            stage(footage, labels, Scenes(markers=self.recipe.scenes.markers))  # It has its own lamps and murk.
            raw, target = torch.cat([raw, footage]), torch.cat([target, labels])
        return raw, target, chosen, daylight

    def fidelity(self, result: Tensor, target: Tensor, chosen: Tensor) -> Losses:
        """The mean log squared error, as PSNR is, and SSIM."""
        error, dissimilarity = (squared_error(result, target) + FLOOR).log().mean(), 1 - block_ssim(result, target)
        return {"loss": error + self.recipe.ssim_weight * dissimilarity, "log_error": error, "ssim": dissimilarity}
