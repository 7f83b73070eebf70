import pickle
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from safetensors.torch import save_file

from uie_ros import Enhancer, InputError
from uie_ros.models import store
from uie_ros.models.store import load_model, save_model


@pytest.fixture
def file(tmp_path):
    path = tmp_path / "модель 1.safetensors"
    save_model(load_model("sarm"), path)
    return path


def test_round_trip(file):
    shipped, loaded = load_model("sarm"), load_model(str(file))
    assert loaded.config == shipped.config
    torch.testing.assert_close(loaded.state_dict(), shipped.state_dict(), rtol=0, atol=0)
    assert list(file.parent.iterdir()) == [file]


def test_loading_leaves_the_random_state_alone():
    before = torch.get_rng_state()
    load_model("sarm")
    assert torch.equal(torch.get_rng_state(), before)


def test_a_missing_model_names_the_shipped_ones():
    with pytest.raises(InputError, match=r"'sram' is neither a file nor a shipped model \(mambara, sarm\)"):
        Enhancer("sram")


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[: len(data) // 2],
        lambda data: data[:-9] + bytes([data[-9] ^ 1]) + data[-8:],
        lambda data: data.replace(b'thumbnail\\":64', b'thumbnail\\":32', 1),
        lambda data: pickle.dumps({"weight": [1.0]}),
    ],
    ids=["empty", "cut", "one bit", "config", "pickle"],
)
def test_damage_is_named(file, damage):
    file.write_bytes(damage(file.read_bytes()))
    with pytest.raises(InputError, match=f"{file.name} is damaged"):
        load_model(file)


def test_a_newer_format_asks_for_an_upgrade(file, monkeypatch):
    with monkeypatch.context() as future:
        future.setattr(store, "MODEL", store.MODEL._replace(version=2))
        save_model(load_model("sarm"), file)
    with pytest.raises(InputError, match=r"format 2, newer than this release's 1: upgrade"):
        load_model(file)


def test_another_program_s_weights_are_refused(file):
    save_file({"weight": torch.zeros(3)}, file)
    with pytest.raises(InputError, match="not a uie_ros model"):
        load_model(file)


def test_weights_that_are_not_finite_are_refused(file):
    network = load_model("sarm")
    network.head.bias[0] = torch.nan
    save_model(network, file)
    with pytest.raises(InputError, match="not finite"):
        load_model(file)


def test_missing_weights_are_never_filled_with_random_ones(file):
    network = load_model("sarm")
    del network.gate
    save_model(network, file)
    with pytest.raises(InputError, match=r"gate\.weight"):
        load_model(file)


@pytest.mark.parametrize("name", ["model_1", "model_1_edge"], ids=["0.1.0", "0.2.0"])
def test_a_released_model_gives_the_picture_that_it_gave_then(name):
    released = Path(__file__).parent / "released"
    raw, then = np.hsplit(cv2.imread(str(released / f"{name}.png")), 2)
    assert np.abs(Enhancer(released / f"{name}.safetensors").enhance(raw) - then.astype(int)).max() <= 1
