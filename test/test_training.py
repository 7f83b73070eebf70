import json

import cv2
import numpy as np
import pytest
import torch
from msgspec.structs import replace
from typer.testing import CliRunner

from uie_ros import Enhancer, InputError
from uie_ros.cli import app
from uie_ros.training.pairs import read_pairs
from uie_ros.training.recipe import RECIPES, Scenes, load_recipe
from uie_ros.training.scenes import Batches
from uie_ros.training.trainer import train

QUICK = "model: edge\nsteps: 60\nbatch: 4\ncrop: 64\nlearning_rate: 3e-3\n"
CPU = torch.device("cpu")


def pair(seed):
    reference = cv2.resize(np.random.default_rng(seed).integers(0, 256, (6, 6, 3), np.uint8), (80, 60))
    return (reference * (0.5, 0.6, 0.3) + (60, 80, 0)).astype(np.uint8), reference


@pytest.fixture
def folder(tmp_path):
    for side, name in enumerate(("raw", "reference")):
        (tmp_path / "data" / name).mkdir(parents=True)
        for number in range(10):
            cv2.imwrite(str(tmp_path / "data" / name / f"{number}.png"), pair(number)[side])
    return tmp_path / "data"


@pytest.fixture
def recipe_file(tmp_path):
    (tmp_path / "recipe.yaml").write_text(QUICK)
    return tmp_path / "recipe.yaml"


def run(recipe_file, folder, output, **changes):
    return train(replace(load_recipe(str(recipe_file)), **changes), [folder], output, CPU, lambda *_: None)


def test_the_command_learns_and_keeps_the_best_model(recipe_file, folder, tmp_path, device):
    out = tmp_path / "run"
    arguments = ["train", recipe_file, "--data", folder, "-o", out, "--steps", 80, "--device", device]
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    log = [json.loads(line) for line in (out / "log.jsonl").read_text().splitlines()]
    assert f"{max(entry['validation_psnr'][0] for entry in log):.2f} dB" in result.output
    assert load_recipe(str(out / "recipe.yaml")).steps == log[-1]["step"] == 80
    raw, reference = pair(99)
    assert cv2.PSNR(Enhancer(out / "model.safetensors").enhance(raw), reference) > cv2.PSNR(raw, reference) + 6


def test_a_seed_repeats_a_run(recipe_file, folder, tmp_path):
    scores = [run(recipe_file, folder, tmp_path / str(i), steps=4, seed=seed) for i, seed in enumerate((1, 1, 2))]
    assert scores[0] == scores[1] != scores[2]


def test_an_existing_output_is_left_alone(recipe_file, folder):
    with pytest.raises(InputError, match="already exists"):
        run(recipe_file, folder, folder)
    assert sorted(path.name for path in folder.iterdir()) == ["raw", "reference"]


def test_divergence_is_an_error(recipe_file, folder, tmp_path):
    with pytest.raises(InputError, match="not finite"):
        run(recipe_file, folder, tmp_path / "run", learning_rate=1e30)


@pytest.mark.parametrize("kind", Scenes.__struct_fields__)
def test_each_kind_of_scene_changes_only_its_share(recipe_file, folder, kind):
    def draw(scenes):
        torch.manual_seed(0)
        return torch.cat(Batches(pairs, torch.ones(9) / 9, replace(load_recipe(str(recipe_file)), scenes=scenes))(), 3)

    pairs = read_pairs(folder, 0.1).training
    real, made = draw(Scenes()), draw(Scenes(**{kind: 0.5}))
    assert made.shape == (4, 64, 64, 6) and made.min() >= 0 and made.max() <= 1
    assert (made != real).flatten(1).any(1).tolist() == [True, True, False, False]


def test_folders_as_users_leave_them(folder, caplog):
    clean = read_pairs(folder, 0.2)
    (folder / "raw/0.png").rename(folder / "raw/0.JPG")
    for junk in ("raw/._1.png", "raw/Thumbs.db", "raw/bad.png", "reference/bad.png"):
        (folder / junk).touch()
    torch.testing.assert_close(read_pairs(folder, 0.2), clean)
    assert (len(clean.training), len(clean.validation)) == (8, 2)
    assert "bad.png cannot be read" in caplog.text


def test_bad_folders(folder):
    with pytest.raises(InputError, match="needs raw/ and reference/"):
        read_pairs(folder / "raw", 0.1)
    (folder / "reference/3.png").rename(folder / "raw/3.jpg")
    with pytest.raises(InputError, match="ambiguous"):
        read_pairs(folder, 0.1)
    (folder / "raw/3.jpg").unlink()
    with pytest.raises(InputError, match=r"no partner.*3\.png"):
        read_pairs(folder, 0.1)


@pytest.mark.parametrize("file", sorted(RECIPES.glob("*.yaml")), ids=lambda file: file.stem)
def test_shipped_recipes_load_by_name_and_as_windows_saves_them(file, tmp_path):
    for encoding in ("utf-8-sig", "utf-16"):
        (tmp_path / "copy.yaml").write_text(file.read_text(), encoding, newline="\r\n")
        assert load_recipe(str(tmp_path / "copy.yaml")) == load_recipe(file.stem)


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (QUICK + "seeed: 1", "unknown field `seeed`"),
        (QUICK + "steps: 5", "`steps` is given twice"),
        (QUICK + "scenes: {clear: 0.7, lamp: 0.7}", "more than 1"),
        (QUICK.replace("64", "100"), "multiple of the model's thumbnail"),
        (QUICK.replace("3e-3", "0,003"), "learning_rate"),
        ("", "Expected `object`"),
    ],
)
def test_bad_recipes(recipe_file, text, reason):
    recipe_file.write_text(text)
    with pytest.raises(InputError, match=reason):
        load_recipe(str(recipe_file))
