"""MambaRA-GAN's training (its section 3.4): murky pictures X and unrelated clear pictures Y."""

from __future__ import annotations

import logging
import math
from collections.abc import Iterable, Sequence
from typing import cast

import numpy as np
import torch
from msgspec.structs import replace
from torch import Tensor, nn
from torch.nn import functional as F

from uie_ros.models.levels import channel_quantiles
from uie_ros.models.mambara import Mambara, MambaraConfig, PatchGAN
from uie_ros.models.network import Network, shrink
from uie_ros.training.batches import Batches, stacked
from uie_ros.training.data import Data
from uie_ros.training.framing import frame
from uie_ros.training.labels import PseudoLabels
from uie_ros.training.learner import Learner
from uie_ros.training.method import Losses, Method, enhance, on_scene
from uie_ros.training.penalties import detail_error
from uie_ros.training.recipe import MambaraRecipe
from uie_ros.training.sampling import Example
from uie_ros.training.scenes import stage
from uie_ros.training.team import Team

DETAIL = 0.1  # The weight of faint detail in the pull towards the pseudo-labels.
HALVINGS = 150 / 20  # of the autoencoders' learning rate, over their training

log = logging.getLogger(__name__)


def least_squares(scores: Tensor, goal: float) -> Tensor:
    return (scores.float() - goal).square().mean()


def structural_difference(ours: Sequence[Tensor], theirs: Sequence[Tensor]) -> Tensor:
    """Equation 7, between two pictures' feature maps, as the mean over the batch."""
    differences = [
        F.normalize(a.float(), dim=3) - F.normalize(b.float(), dim=3) for a, b in zip(ours, theirs, strict=True)
    ]
    return torch.stack([d.flatten(1).norm(dim=1).mean() / (d.shape[1] * d.shape[2]) for d in differences]).sum()


def colour_profile(batches: Iterable[Tensor]) -> Tensor:
    """How each channel's quantiles are distributed over a set of pictures."""
    levels = torch.cat([channel_quantiles(pictures) for pictures in batches])
    return levels.quantile(torch.linspace(0.05, 0.95, 10, device=levels.device), 0)


class Unpaired(Method):
    """Lists of two go by domain, X then Y: the generator from it, and its discriminator and autoencoder."""

    METRIC, SIGN = "colour_distance", -1
    UNIT = "levels between the held-out results' colours and the clear pictures'"
    recipe: MambaraRecipe

    def __init__(self, network: Network, data: Data, recipe: MambaraRecipe, team: Team) -> None:
        super().__init__(network, data, recipe, team)
        label, murky = PseudoLabels(recipe.labels), self.batches
        if not (clear := data.clear):
            log.info("no clear pictures were given, so the training pictures' pseudo-labels stand in for them")
            clear = [(label(raw),) for (raw,) in self.batches.examples]
        if recipe.label_weight:
            murky = Batches([[(raw, label(raw)) for (raw,) in source] for source in data.training], recipe)
        self._domains = murky, Batches([clear], replace(recipe, jitter=0))
        self._clear_profile = colour_profile(stacked([example], team.device)[0] for example in clear)
        config = replace(
            cast(MambaraConfig, network.config), vehicle=False
        )  # Only the enhancer meets lamps and borders.
        self.generators = [network, Mambara(config)]
        self.discriminators = [PatchGAN(recipe.discriminator_width, colours=network.predicts_transforms) for _ in "XY"]
        self.autoencoders = [] if "structure" in recipe.without else [Mambara(config, autoencoder=True) for _ in "XY"]
        self.learners["generators"] = Learner(nn.ModuleList(self.generators), recipe, team)
        self.learners["discriminators"] = Learner(nn.ModuleList(self.discriminators), recipe, team)
        for domain, autoencoder in zip("XY", self.autoencoders, strict=False):
            self.learners[f"autoencoder_{domain}"] = Learner(autoencoder, recipe, team)
            self.prelude = math.ceil(recipe.autoencoder_share * self.steps * recipe.batch / recipe.autoencoder_batch)

    def draw(self, done: int, random: np.random.Generator) -> Sequence[Tensor]:
        count = self.recipe.autoencoder_batch if done < 0 else self.recipe.batch
        (murky, *labels), (clear,) = (domain.draw(count, random)[1] for domain in self._domains)
        target = labels[0] if labels else clear
        matched = stage(murky, target, self.recipe.scenes).matched
        return murky, clear, target, matched, frame(murky, self.recipe.overlays, random)

    def learn(self, done: int, *batch: Tensor) -> Losses:
        *reals, target, matched, bare = batch
        if done < 0:
            return self._reconstruct(0.5 ** int(HALVINGS * (1 + done / self.prelude)), reals)
        with self.mixed_precision():
            (result, correction), (degraded, _) = map(enhance, self.generators, reals)
            fakes = [result, degraded]
            losses = self._generators_losses(reals, fakes)
            if self.recipe.prior_weight:
                losses["prior"] = self._prior(result, target, matched)
                losses["loss"] = losses["loss"] + self.recipe.prior_weight * losses["prior"]
            if self.recipe.label_weight:
                shown = on_scene(result, reals[0], target, bare, correction)
                losses["label"] = F.l1_loss(shown, target) + DETAIL * detail_error(shown, target).mean()
                losses["loss"] = losses["loss"] + self.recipe.label_weight * losses["label"]
        self.learners["generators"].learn(losses["loss"], self.rate(done))
        with self.mixed_precision():  # equations 3 to 5
            sides = zip(self.discriminators, reals, fakes[::-1], strict=True)
            scores = [judge(torch.cat([real, fake.detach()])).chunk(2) for judge, real, fake in sides]
        judged = torch.stack([least_squares(real, 1) + least_squares(fake, 0) for real, fake in scores]).sum()
        self.learners["discriminators"].learn(judged, self.recipe.discriminator_pace * self.rate(done))
        return losses | {"discriminators": judged}

    def _small(self, picture: Tensor) -> Tensor:
        return shrink(picture, self.recipe.crop // self.network.thumbnail)

    def _reconstruct(self, rate: float, batch: Sequence[Tensor]) -> Losses:
        losses = {}
        for domain, autoencoder, picture in zip("XY", self.autoencoders, map(self._small, batch), strict=True):
            with self.mixed_precision():
                losses[name := f"autoencoder_{domain}"] = F.l1_loss(autoencoder(picture), picture)
            self.learners[name].learn(losses[name], rate)
        return losses

    def _generators_losses(self, reals: Sequence[Tensor], fakes: Sequence[Tensor]) -> Losses:
        """Equations 6, 9 and 10."""
        adversarial = cycle = structure = reals[0].new_zeros(())
        for domain, (real, fake) in enumerate(zip(reals, fakes, strict=True)):
            back = self.generators[1 - domain]
            returned = enhance(back, fake if back.vehicle is None else fake.clamp(0, 1))[0]  # It takes logarithms.
            adversarial = adversarial + least_squares(self.discriminators[1 - domain](fake), 1)
            cycle = cycle + F.l1_loss(returned, real)
            if self.autoencoders:
                features = self.autoencoders[domain].features
                with torch.no_grad():
                    expected = features(self._small(real))
                structure = structure + structural_difference(features(self._small(returned)), expected)
        loss = adversarial + self.recipe.cycle_weight * cycle + self.recipe.structure_weight * structure
        return {"loss": loss, "adversarial": adversarial, "cycle": cycle, "structure": structure}

    def _prior(self, result: Tensor, target: Tensor, matched: Tensor) -> Tensor:
        """Ours: results tend to the clear pictures' average colours, and simulated scenes to their own targets.

        A discriminator alone is content with any clear picture's colours, however rare.
        """
        unusual = channel_quantiles(result[:, ::2, ::2]) - self._clear_profile.mean(0)
        return torch.where(matched, (result - target).abs().mean((1, 2, 3)), unusual.square().mean((1, 2))).mean()

    def score(self, examples: Sequence[Example]) -> float:
        profile = colour_profile(result for _, result in self.shown(examples))
        return 255 * (profile - self._clear_profile).abs().mean().item()
