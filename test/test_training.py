import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import cv2
import msgspec
import pytest
import torch
from safetensors.torch import load_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from training_kit import CPU, TINY, TINY_MAMBARA, TINY_SARM, log_of, pair, paired_folder, run, tiny
from typer.testing import CliRunner

from uie_ros import Enhancer, InputError
from uie_ros.cli import app
from uie_ros.models.store import load_model
from uie_ros.training import trainer
from uie_ros.training.data import Sources
from uie_ros.training.learner import schedule
from uie_ros.training.recipe import load_recipe
from uie_ros.training.team import Team

RELEASED = Path(__file__).parent / "released"


@pytest.fixture
def folder(tmp_path):
    return paired_folder(tmp_path / "data")


def uie(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).output


def gain(output):
    """In dB, on a picture that training has not seen."""
    raw, reference = pair(99)
    return cv2.PSNR(Enhancer(output / "model.safetensors").enhance(raw), reference) - cv2.PSNR(raw, reference)


def assert_same_run(ours, theirs):
    for name in ("model", "checkpoint"):
        torch.testing.assert_close(*(load_file(o / f"{name}.safetensors") for o in (ours, theirs)), rtol=0, atol=0)
    assert log_of(ours) == log_of(theirs)


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def interrupt_after(step):
    def report(done, _):
        if done == step:
            raise KeyboardInterrupt

    return report


def test_the_command_learns_and_keeps_the_best_model(folder, tmp_path, device):
    out, recipe = tmp_path / "run [1]", tmp_path / "recipe.yaml"
    recipe.write_text("model: edge\nsteps: 60\nbatch: 4\ncrop: 64\nlearning_rate: 3e-3\n")
    printed = uie("train", recipe, "--data", folder, "-o", out, "--steps", 80, "--set", "seed=3", "--device", device)
    best = max(entry["validation_psnr"][0] for entry in log_of(out))
    assert f"{out / 'model.safetensors'}: {best:.2f} dB" in printed
    saved = load_recipe(str(out / "recipe.yaml"))
    assert (saved.steps, log_of(out)[-1]["step"], saved.seed) == (80, 80, 3)
    assert gain(out) > 6
    board = EventAccumulator(str(out / "tensorboard")).Reload()
    assert max(event.value for event in board.Scalars("validation/psnr")) == pytest.approx(best)
    assert len(board.Scalars("training/loss")) == 80
    assert board.Images("validation/pictures")[-1].height == 3 * 128


@pytest.mark.parametrize("name", ["supervised_mambara", "sarm", "mambara"])
def test_each_method_learns(name, folder, tmp_path):
    if name == "sarm":
        shutil.rmtree(folder / "reference")
    run(tiny(name, steps=60, learning_rate=0.005), folder, tmp_path / "run")
    assert gain(tmp_path / "run") > 3


def test_unpaired_training_needs_no_partners_and_can_do_without_clear_pictures(folder, tmp_path):
    (folder / "reference/3.png").unlink()
    found = run(tiny("mambara"), folder, tmp_path / "found")
    trainer.train(tiny("mambara"), Sources([folder / "raw"], [folder / "reference"]), tmp_path / "given", CPU)
    run(tiny("mambara"), folder / "raw", tmp_path / "labelled")
    assert log_of(tmp_path / "found") == log_of(tmp_path / "given") != log_of(tmp_path / "labelled")
    assert log_of(tmp_path / "found")[-1]["step"] == found.prelude + 4 > 4


def test_the_autoencoders_learn_first_and_then_stand_still(folder):
    method, _ = trainer.prepare(
        tiny("mambara", steps=20, autoencoder_share=4, learning_rate=0.005), Sources([folder]), CPU
    )

    def changed_by(steps):
        before = {name: tensor.clone() for name, tensor in method.state_dict().items()}
        losses = [method.step(step, method.load(step)) for step in steps]
        after = method.state_dict()
        return {name.split("/")[0] for name, tensor in before.items() if not tensor.equal(after[name])}, losses

    changed, losses = changed_by(range(method.prelude))
    assert changed == {"autoencoder_X", "autoencoder_Y"}
    assert losses[-1]["autoencoder_X"] < 0.7 * losses[0]["autoencoder_X"]
    assert changed_by([method.prelude])[0] == {"average", "generators", "discriminators"}


def test_adapting_starts_from_the_shipped_model_and_never_ends_worse(folder, tmp_path):
    uie("train", "adapt", "--data", folder / "raw", "-o", tmp_path / "good", "--steps", 20, "--set", "batch=4")
    scores = [entry["validation_psnr"][0] for entry in log_of(tmp_path / "good")]
    assert log_of(tmp_path / "good")[0]["step"] == 0 and max(scores) > scores[0] + 1
    run(load_recipe("adapt", {"steps": 1, "batch": 2, "learning_rate": 0.3}), folder, tmp_path / "wild")
    torch.testing.assert_close(*(load_model(m).state_dict() for m in ("sarm", tmp_path / "wild/model.safetensors")))


@pytest.mark.parametrize(
    ("name", "component"),
    [("sarm", part) for part in ("estimator", "adapter", "mamba", "pseudo_labels")]
    + [("mambara", part) for part in ("mamba", "structure")],
)
def test_components_switch_off(name, component, folder, tmp_path):
    whole, less = run(tiny(name), folder, tmp_path / "a"), run(tiny(name, without=[component]), folder, tmp_path / "b")
    assert log_of(tmp_path / "a") != log_of(tmp_path / "b")
    assert len(less.state_dict()) < len(whole.state_dict()) or component == "pseudo_labels"
    assert load_model(tmp_path / "b/model.safetensors").config == less.network.config


@pytest.mark.parametrize(("name", "model"), [("sarm", TINY_SARM), ("mambara", TINY_MAMBARA)])
@pytest.mark.parametrize("crop", [32, 64])
def test_networks_that_paint_pixels_train_too(name, model, crop, folder, tmp_path):
    run(tiny(name, model=model | {"patch": 1}, steps=2, batch=1, crop=crop), folder, tmp_path / "run")
    first, second = log_of(tmp_path / "run")
    assert first["loss"] != second["loss"]
    for direct in (False, True):
        assert Enhancer(tmp_path / "run/model.safetensors", direct=direct).enhance(pair(0)[0]).shape == (60, 80, 3)


@pytest.mark.parametrize("precision", ["bfloat16", "float16"])
@pytest.mark.parametrize("name", ["supervised", "sarm", "mambara"])
def test_mixed_precision_follows_full_precision(name, precision, folder, tmp_path, device):
    for output in ("float32", precision):
        recipe = tiny(name, precision=output, steps=2)
        trainer.train(recipe, Sources([folder]), tmp_path / output, Team(torch.device(device)))
    full, mixed = (log_of(tmp_path / output)[0]["loss"] for output in ("float32", precision))
    assert full != mixed == pytest.approx(full, rel=0.05, abs=0.05)
    assert {x.dtype for x in load_file(tmp_path / precision / "model.safetensors").values()} == {torch.float32}


def test_epochs_and_schedules(folder, tmp_path):
    assert run(tiny("supervised", steps=None, epochs=2), folder, tmp_path / "run").steps == 5  # 2 x 9 pictures, by 4
    assert [schedule("linear", done, 100) for done in (0, 50, 75)] == [1, 1, 0.5]
    assert [schedule("cosine", done, 100) for done in (0, 50)] == pytest.approx([0.2, 0.5])


def test_a_seed_repeats_a_run(folder, tmp_path):
    for name, seed in zip("abc", (1, 1, 2), strict=True):
        run(tiny("supervised", seed=seed), folder, tmp_path / name)
    assert_same_run(tmp_path / "a", tmp_path / "b")
    assert log_of(tmp_path / "a") != log_of(tmp_path / "c")


@pytest.mark.parametrize(
    ("name", "changes"), [*((name, {}) for name in TINY), ("supervised", {"precision": "float16"})], ids=str
)
def test_a_run_stopped_at_every_step_ends_as_an_unbroken_one(name, changes, folder, tmp_path, monkeypatch):
    recipe = tiny(name, **changes, **({"autoencoder_share": 1} if name == "mambara" else {}))
    whole = run(recipe, folder, tmp_path / "whole")
    monkeypatch.setattr(trainer, "CHECKPOINT_SECONDS", -1)
    for step in range(1, whole.prelude + whole.steps):
        with pytest.raises(KeyboardInterrupt):
            run(recipe, folder, tmp_path / "broken", resume=True, report=interrupt_after(step))
    for _ in range(2):  # resuming a finished run changes nothing
        run(recipe, folder, tmp_path / "broken", resume=True)
        assert_same_run(tmp_path / "whole", tmp_path / "broken")


def test_a_killed_process_resumes_to_the_same_result(folder, tmp_path):
    (tmp_path / "recipe.yaml").write_bytes(msgspec.yaml.encode(recipe := tiny("sarm", steps=60, validations=6)))
    command = ["train", tmp_path / "recipe.yaml", "--data", folder, "-o", tmp_path / "killed", "--device", "cpu"]
    with subprocess.Popen([sys.executable, "-m", "uie_ros", *command]) as process:
        while process.poll() is None and not ((tmp_path / "killed/log.jsonl").exists() and log_of(tmp_path / "killed")):
            time.sleep(0.005)
        process.send_signal(signal.SIGSTOP)
        try:
            with pytest.raises(InputError, match="another run is writing"):
                uie(*command, "--resume")
        finally:
            process.kill()
    (tmp_path / "killed/.checkpoint.safetensors.1.partial").write_text("cut")
    assert "resuming after step" in uie(*command, "--resume")
    run(recipe, folder, tmp_path / "whole")
    assert_same_run(tmp_path / "whole", tmp_path / "killed")
    assert not list((tmp_path / "killed").glob(".*"))


def test_a_released_checkpoint_resumes(folder, tmp_path):
    (tmp_path / "run").mkdir()
    shutil.copy(RELEASED / "checkpoint_1.safetensors", tmp_path / "run/checkpoint.safetensors")
    run(load_recipe(str(RELEASED / "checkpoint_1.yaml")), folder, tmp_path / "run", resume=True)
    assert [entry["step"] for entry in log_of(tmp_path / "run")] == [60, 120]
    assert gain(tmp_path / "run") > 3


def test_a_run_resumes_only_as_it_began(folder, tmp_path):
    out = tmp_path / "run"
    run(tiny("supervised"), folder, out)
    before = contents(out)
    with pytest.raises(InputError, match=r"already exists.*--resume"):
        run(tiny("supervised"), folder, out)
    with pytest.raises(InputError, match="steps: 4, not 9"):
        run(tiny("supervised", steps=9), folder, out, resume=True)
    with pytest.raises(InputError, match="other pictures"):
        run(tiny("supervised"), paired_folder(tmp_path / "more", 11), out, resume=True)
    assert contents(out) == before
    (out / "checkpoint.safetensors").write_bytes(before[out / "checkpoint.safetensors"][:-5])
    with pytest.raises(InputError, match=r"checkpoint\.safetensors is damaged"):
        run(tiny("supervised"), folder, out, resume=True)


@pytest.mark.parametrize("resume", [False, True])
def test_other_files_are_left_alone(folder, resume):
    before = contents(folder)
    for output in (folder, folder / "raw/0.png"):
        with pytest.raises(InputError, match="already exists"):
            run(tiny("supervised"), folder, output, resume=resume)
    assert contents(folder) == before


def test_divergence_is_an_error_that_keeps_the_best_model(folder, tmp_path):
    recipe = msgspec.structs.replace(tiny("supervised"), start="sarm", crop=64, learning_rate=1e30)
    with pytest.raises(InputError, match="not finite at step 2"):
        run(recipe, folder, tmp_path / "run")
    torch.testing.assert_close(*(load_model(m).state_dict() for m in ("sarm", tmp_path / "run/model.safetensors")))


WORKER = """
import sys, torch
from pathlib import Path
from safetensors.torch import save_file
from training_kit import Sources, tiny, train
from uie_ros.training.team import join_team

def stop(done, total):
    if done == total - 2:
        raise KeyboardInterrupt

root = Path(sys.argv[1])
with join_team("cpu") as team:
    means = [torch.tensor([1.0, 3.0]) * (1 + team.rank), torch.tensor(4.0 * team.rank)]
    team.average(means)
    assert (means[0].tolist(), means[1].item()) == ([1.5, 4.5], 2)
    for name in ("sarm", "mambara"):
        recipe, sources, disk = tiny(name), Sources([root / "data"]), root / f"disk{team.rank}"
        method = train(recipe, sources, disk / name, team)
        save_file(method.state_dict() | {"batch": method.load(0)[0].clone()}, root / f"{name}{team.rank}")
        try:
            train(recipe, sources, disk / f"{name}_resumed", team, report=stop)
        except KeyboardInterrupt:
            train(recipe, sources, disk / f"{name}_resumed", team, resume=True)
"""
TORCHRUN = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--local-addr=127.0.0.1"]
TORCHRUN += ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0"]


def test_two_processes_keep_one_network_and_resume_without_a_shared_disk(folder, tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    monkeypatch.syspath_prepend(Path(__file__).parent)
    (tmp_path / "worker.py").write_text(f"import sys; sys.path[:0] = {sys.path!r}\n{WORKER}")
    subprocess.run([*TORCHRUN, tmp_path / "worker.py", tmp_path], check=True, timeout=300)
    assert not (tmp_path / "disk1").exists()
    for name in ("sarm", "mambara"):
        first, second = (load_file(tmp_path / f"{name}{rank}") for rank in (0, 1))
        assert [key for key in first if not first[key].equal(second[key])] == ["batch"]
        assert_same_run(tmp_path / "disk0" / name, tmp_path / "disk0" / f"{name}_resumed")
    with pytest.raises(InputError, match="2 processes, not 1"):
        run(tiny("sarm"), folder, tmp_path / "disk0/sarm", resume=True)
