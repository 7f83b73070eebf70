import cv2
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import save_file
from training_kit import log_of, paired_folder, run, tiny

from uie_ros import InputError
from uie_ros.training.adapter import convergence_decay, scene_weights
from uie_ros.training.penalties import new_redness
from uie_ros.training.recipe import ColourWeights, load_recipe
from uie_ros.training.sarm_losses import BINS, sobel_error, soft_histogram, specific_losses
from uie_ros.training.unpaired import colour_profile, least_squares, structural_difference
from uie_ros.training.vgg import Vgg, load_vgg

seeds = st.integers(0, 999)


def picture(seed):
    return torch.rand(1, 16, 16, 3, generator=torch.Generator().manual_seed(seed))


def losses(result, label, **weights):
    chosen = (
        ColourWeights(**dict.fromkeys(ColourWeights.__struct_fields__, 0) | weights) if weights else ColourWeights()
    )
    return specific_losses(result, label, label.mean((1, 2)), chosen)[0]


@given(seeds)
def test_sobel_agrees_with_opencv(seed):
    expected = sum(abs(cv2.Sobel(picture(seed)[0].numpy(), -1, dx, 1 - dx)[1:-1, 1:-1]).mean() for dx in (0, 1)) / 8
    assert sobel_error(picture(seed)).item() == pytest.approx(expected, rel=1e-4)


@given(st.floats(0.25, 0.75))
def test_a_soft_histogram_is_centred_on_its_values(level):
    histogram = soft_histogram(torch.full((1, 32, 32, 3), level))[0, 0]
    assert histogram.sum().item() == pytest.approx(1)
    assert (histogram @ (torch.arange(BINS) + 0.5)).item() / BINS == pytest.approx(level, abs=1e-3)


@given(seeds)
def test_each_loss_sees_its_own_fault(seed):
    label = picture(seed)
    cast, dim, flat = label + torch.tensor([-0.2, 0.1, 0.1]), label - 0.2, label.flip(1)
    assert losses(label, label).tolist() == [0, 0, 0]
    assert (losses(cast, label) > 1e-5).tolist() == [True, False, False]
    assert (losses(dim, label, temperature=1, consistency=1) > 1e-5).tolist() == [False, True, False]
    assert losses(flat, label, histogram=1, balance=1, temperature=1)[0] < 1e-5 < losses(flat, label)[2]
    for term in ("histogram", "balance", "temperature"):
        assert losses(cast, label, **{term: 1})[0] > 0.1
    assert losses(flat, label, consistency=1)[0] > 0.1


def test_the_adapter_follows_equation_31():
    indices = torch.tensor([[0.1, 0.2, 0.3], [0.6, 0.0, 0.3], [0.1, 0.5, 0.9], [0.6, 0.0, 0.9]])
    expected = [[0, 0.48, 0], [1.28, 0.5, 0], [0.55, 0.6, 1.52], [1.28, 0.5, 1.33]]
    recipe = load_recipe("sarm_paper")
    torch.testing.assert_close(scene_weights(indices, recipe), torch.tensor(expected))
    assert [convergence_decay(x, recipe) for x in (0.2, 0.07, 0.01)] == [(1, 1, 1), (0.8, 1, 0.5), (0.8, 1, 0.3)]
    fixed = load_recipe("sarm_paper", {"without": ["adapter"]})
    assert len(scene_weights(indices, fixed).unique(dim=0)) == 1 and convergence_decay(0.01, fixed) == (1, 1, 1)


@given(seeds)
def test_structural_consistency_follows_equation_7(seed):
    ours, theirs = ([np.random.default_rng([seed, n]).normal(size=(1, s, s, 5)) for s in (2, 4)] for n in (0, 1))
    unit = [[x / np.linalg.norm(x, axis=3, keepdims=True) for x in maps] for maps in (ours, theirs)]
    expected = sum(np.linalg.norm(a - b) / a.shape[1] ** 2 for a, b in zip(*unit, strict=True))
    result = structural_difference([3 * torch.tensor(x) for x in ours], [torch.tensor(x) for x in theirs])
    assert result.item() == pytest.approx(expected, rel=1e-4)


def test_the_gan_s_other_measures():
    assert least_squares(torch.tensor([0.0, 0.5]), 1).item() == 0.625
    pictures = [picture(seed) ** (1 + seed) for seed in range(4)]
    torch.testing.assert_close(colour_profile(x + 0.1 for x in pictures[::-1]), colour_profile(pictures) + 0.1)


def test_the_perceptual_loss_from_a_file(tmp_path):
    torch.manual_seed(0)
    vgg, data = Vgg(), paired_folder(tmp_path / "data")
    assert list(vgg.state_dict())[::2] == [
        f"features.{n}.weight" for n in (0, 2, 5, 7, 10, 12, 14, 16, 19, 21, 23, 25, 28)
    ]
    for weight in list(vgg.parameters())[::2]:
        torch.nn.init.kaiming_normal_(weight)
    save_file(vgg.state_dict() | {"head.fc.bias": torch.zeros(1000)}, file := tmp_path / "vgg 19.safetensors")
    torch.testing.assert_close(load_vgg(str(file))(picture(0)), vgg(picture(0)))
    for weight in (0, 1):
        run(tiny("sarm", vgg=str(file), vgg_weight=weight, steps=1, batch=1), data, tmp_path / str(weight))
    assert log_of(tmp_path / "1")[0]["base"] > 2 * log_of(tmp_path / "0")[0]["base"]
    save_file({"features.0.weight": torch.zeros(3)}, file)
    for source in (str(file), "weights/absent.safetensors"):
        with pytest.raises(InputError, match="not a safetensors file of VGG-19's weights"):
            load_vgg(source)


def test_a_failed_download_says_what_to_do(monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    with pytest.raises(InputError, match=r"could not be downloaded\. Set `vgg` to a copy"):
        load_vgg("nobody/vgg19")


@pytest.mark.parametrize(
    ("raw", "result", "penalised"),
    [
        ((0.2, 0.7, 0.4), (0.7, 0.5, 0.5), True),  # green water turned pink
        ((0.2, 0.7, 0.4), (0.5, 0.5, 0.5), False),  # turned grey
        ((0.2, 0.5, 0.7), (0.7, 0.5, 0.5), False),  # blue water, in which red is truly lost
        ((0.6, 0.5, 0.3), (0.7, 0.5, 0.3), False),  # red that was there
    ],
)
def test_only_new_redness_in_green_water_is_penalised(raw, result, penalised):
    assert (new_redness(*(torch.tensor(colour).expand(1, 16, 16, 3) for colour in (result, raw))) > 0) == penalised
