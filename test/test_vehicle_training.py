"""Simulated lamps, murk and overlays, the relit pseudo-labels, and training with them."""

import shutil

import cv2
import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from training_kit import CPU, log_of, pair, paired_folder, run, tiny
from typer.testing import CliRunner

from uie_ros import Enhancer, InputError
from uie_ros.cli import app
from uie_ros.kernels.frame import checked, thumbnail
from uie_ros.models.architectures import SIZES, build
from uie_ros.models.store import load_model, new_model
from uie_ros.simulation.dive import dive
from uie_ros.simulation.overlays import overlay
from uie_ros.training import lamps, penalties, pretraining, trainer
from uie_ros.training.data import Sources
from uie_ros.training.framing import frame
from uie_ros.training.labels import PseudoLabels
from uie_ros.training.recipe import load_recipe

seeds = st.integers(0, 999)


@pytest.fixture
def folder(tmp_path):
    return paired_folder(tmp_path / "data")


def pictures(seed, count=4):
    torch.manual_seed(seed)
    return 0.2 + 0.6 * torch.rand(count, 64, 64, 3)


@given(seeds, st.sampled_from([32, 64, 128]))
def test_an_overlay_covers_something_and_keeps_pictures_in_range(seed, side):
    layer = overlay(np.random.default_rng(seed), side)
    ink, opacity = layer[..., :3], layer[..., 3:]
    assert layer.shape == (side, side, 4) and 0 < opacity.mean() < 0.9
    assert ink.min() >= -1e-6 and (ink <= opacity + 1e-5).all()


@given(seeds)
@settings(max_examples=10)
def test_framing_reports_the_pixels_that_it_leaves_bare(seed):
    framed = pictures(seed)
    bare = frame(framed, 1, np.random.default_rng(seed))
    assert (bare * framed).equal(bare * pictures(seed)) and not framed.equal(pictures(seed))


@given(seeds)
def test_a_pool_peaks_at_one_and_murk_takes_contrast_away(seed):
    clear = pictures(seed)
    torch.testing.assert_close(lamps.pool(clear, 0.5).amax((1, 2, 3)), torch.ones(4))
    before, after = (x.diff(dim=1).abs().mean((1, 2, 3)) for x in (clear, lamps.in_murk(clear)))
    assert (after < before).all()


@given(seeds)
def test_a_lamp_s_target_is_lit_only_where_light_reaches(seed):
    white = torch.ones_like(pictures(seed, 16))
    seen, target = lamps.under_lamps(white, white)
    assert (target[seen.amax(3) < 0.02] < 0.03).all() and (target[seen.amin(3) > 0.4] > 0.99).all()


def test_faint_detail_counts_as_much_as_bold_detail():
    texture = pictures(0) - 0.5
    faint, bold = (penalties.detail_error(0.5 + gain / 2 * texture, 0.5 + gain * texture) for gain in (0.15, 1))
    torch.testing.assert_close(faint, bold, rtol=0.15, atol=0)
    assert penalties.detail_error(texture + 0.2, texture).max() < 1e-4


@pytest.mark.parametrize(("raw", "result", "crushed"), [(0.4, 0.03, True), (0.4, 0.2, False), (0.03, 0.03, False)])
def test_only_visible_pixels_that_turn_black_are_crushed(raw, result, crushed):
    assert (penalties.crushed_shadows(*(torch.full((1, 8, 8, 3), x) for x in (result, raw))) > 0) == crushed


def test_relit_labels_even_the_light_and_leave_empty_water_alone():
    label, rgb = PseudoLabels("vehicle"), next(dive(1, (128, 128)))[..., ::-1].copy()
    before, after = (cv2.GaussianBlur(x.mean(2), (0, 0), 12) for x in (rgb, label(rgb)))
    assert after.std() < 0.5 * before.std()
    water = np.random.default_rng(0).normal((20, 110, 150), 0.7, (128, 128, 3)).round().astype(np.uint8)
    assert np.abs(label(water).astype(int) - water).max() <= 1


@pytest.mark.parametrize("architecture", SIZES)
def test_all_but_the_finder_learns_and_pictures_are_independent(architecture, device):
    torch.manual_seed(0)
    small = torch.from_numpy(thumbnail(checked(next(dive(1, (320, 180)))), 64)).to(device)
    seen, network = torch.stack([small, small.flip(0)]), new_model(SIZES[architecture]["vehicle"]).to(device)
    for weight in network.parameters():
        if not weight.any():
            torch.nn.init.normal_(weight, std=0.02)
    result = network(seen)
    result.square().sum().backward()
    still = {name for name, weight in network.named_parameters() if weight.grad is None or not weight.grad.any()}
    assert still == {f"vehicle.finder.{name}" for name, _ in network.vehicle.finder.named_parameters()}
    torch.testing.assert_close(network(seen[1:]), result[1:], atol=5e-3, rtol=0)


@pytest.mark.parametrize("name", ["supervised", "supervised_mambara", "sarm", "mambara"])
def test_each_shipped_recipe_trains_a_vehicle_model(name, folder, tmp_path, device):
    recipe = load_recipe(name, {"steps": 5, "batch": 4, "validations": 1})
    trainer.train(recipe, Sources([folder]), tmp_path / "run", CPU._replace(device=torch.device(device)))
    trained, started = load_model(tmp_path / "run/model.safetensors").vehicle, new_model(recipe.config).vehicle
    torch.testing.assert_close(trained.finder.state_dict(), started.finder.state_dict())
    assert not trained.lighting.head.weight.equal(started.lighting.head.weight)
    assert "ONNX Runtime" in Enhancer(tmp_path / "run/model.safetensors", "cpu").engine


def test_supervised_training_takes_footage_beside_its_pairs(folder, tmp_path):
    footage = shutil.copytree(paired_folder(tmp_path / "more") / "reference", tmp_path / "footage")
    trainer.train(tiny("supervised", batch=10), Sources([footage, folder]), tmp_path / "run", CPU)
    assert log_of(tmp_path / "run")[-1]["detail"] > 0
    for recipe, data in ((tiny("supervised"), [footage]), (tiny("supervised", footage_share=0), [folder, footage])):
        with pytest.raises(InputError, match="not a paired folder"):
            trainer.train(recipe, Sources(data), tmp_path / "refused", CPU)


@pytest.mark.parametrize("stage", ["finder", "lighting"])
def test_pretraining_lowers_the_loss(stage, tmp_path):
    for number, (_, reference) in enumerate(map(pair, range(16))):
        cv2.imwrite(str(tmp_path / f"{number}.png"), reference // 3 + 100)
    layers = torch.from_numpy(np.stack([overlay(np.random.default_rng(seed), 64) for seed in range(16)]))

    def loss(steps):
        module = pretraining.pretrain(stage, [tmp_path], steps, 8, torch.device("cpu"))
        seen = torch.stack([torch.from_numpy(cv2.resize(cv2.imread(str(file)), (64, 64))) for file in files]) / 255
        torch.manual_seed(1)
        if stage == "finder":
            return pretraining.finder_loss(module, seen, layers)
        return pretraining.lighting_loss(module, seen)

    files = sorted(tmp_path.iterdir())
    assert loss(100) < loss(1) - 0.1


def test_a_run_of_an_earlier_adapt_recipe_and_model_resumes_by_the_same_command(folder, tmp_path, monkeypatch):
    def stop(done, _):
        if done == 3:
            raise KeyboardInterrupt

    earlier = load_recipe("adapt", {"steps": 4, "batch": 2, "validations": 2, "labels": "fusion", "overlays": 0})
    with monkeypatch.context() as then, pytest.raises(KeyboardInterrupt):
        then.setattr(trainer, "load_model", lambda _: build(SIZES["sarm"]["edge"]))
        run(earlier, folder, tmp_path / "run", report=stop)
    command = ["train", "adapt", "--data", str(folder), "-o", str(tmp_path / "run"), "--resume", "--steps"]
    with pytest.raises(InputError, match="steps: 4, not 5"):
        CliRunner().invoke(app, [*command, "5"], catch_exceptions=False)
    assert "resuming after step 2" in CliRunner().invoke(app, [*command, "4"], catch_exceptions=False).output
    assert log_of(tmp_path / "run")[-1]["step"] == 4
    assert load_model(tmp_path / "run/model.safetensors").config == SIZES["sarm"]["edge"]
    assert load_recipe(str(tmp_path / "run/recipe.yaml")) == earlier
