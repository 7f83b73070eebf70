import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from uie_ros.models.mambara import SIZES, InstanceNorm, Mambara, PatchGAN
from uie_ros.models.tg_mamba import HiddenStateMixer, TGMamba

seeds = st.integers(0, 999)


@given(st.integers(1, 6), st.integers(1, 6), seeds)
def test_the_mixer_follows_efficientvim_s_equations_at_any_shape(height, width, seed):
    torch.manual_seed(seed)
    mixer, x = HiddenStateMixer(5, 3).requires_grad_(False), torch.randn(1, height, width, 5)
    X, (B, C, step) = x.reshape(-1, 5).T.numpy(), np.split(mixer.select(x).reshape(-1, 9).T.numpy(), 3)
    H = X @ (np.exp(step) / np.exp(step).sum(1, keepdims=True) * B).T
    P, Z = np.split(mixer.project_in(torch.from_numpy(H.T)).numpy().T, 2)
    mixed = P * Z / (1 + np.exp(-Z)) + mixer.skip.item() * P
    Y = mixer.project_out(torch.from_numpy(mixed.T)).numpy().T @ C
    np.testing.assert_allclose(mixer(x).reshape(-1, 5).T, Y, atol=1e-5)


@given(st.lists(st.floats(-0.7, 0.7), min_size=3, max_size=3))
def test_the_branches_get_their_shares_of_the_channels(logits):
    module = TGMamba(128, 4).requires_grad_(False)
    module.share_logits.copy_(torch.tensor(logits))
    masks = torch.stack(module.masks())
    torch.testing.assert_close(masks.sum(0), torch.ones(128))
    torch.testing.assert_close(masks.mean(1), module.share_logits.softmax(0), atol=1e-3, rtol=0)
    assert masks.min() >= 0 and (masks.amax(0) > 0.9).float().mean() > 0.8


def test_the_shares_move_in_training_and_no_shape_does():
    torch.manual_seed(0)
    module, x = TGMamba(16, 4), torch.randn(2, 5, 7, 16)
    shapes, optimiser = [p.shape for p in module.parameters()], torch.optim.Adam([module.share_logits], 0.1)
    for _ in range(30):  # only the identity branch can fit this
        optimiser.zero_grad()
        (module(x) - x).square().mean().backward()
        optimiser.step()
    assert module.share_logits.softmax(0)[2] > 0.5
    assert [p.shape for p in module.parameters()] == shapes and module(x).shape == x.shape


@pytest.mark.parametrize("size", SIZES)
def test_each_size_has_the_published_parts(size):
    with torch.device("meta"):
        network = Mambara(SIZES[size])
    mixers = [module for module in network.modules() if isinstance(module, HiddenStateMixer)]
    assert [mixer.select[0].out_features for mixer in mixers] == [3 * 64] * 4 and len(network.blocks) == 6


def test_a_discriminator_judges_70_pixel_patches():
    torch.manual_seed(0)
    picture = torch.rand(1, 256, 256, 3, requires_grad=True)
    scores = PatchGAN(4, colours=True).layers(picture)  # no instance norm, which would see everything
    scores[0, 15, 15].backward()
    assert scores.shape == (1, 30, 30, 1) and picture.grad.abs().sum((0, 1, 3)).count_nonzero() == 70


@given(seeds)
def test_instance_norm_equals_pytorch_s(seed):
    x = torch.randn(2, 3, 4, 5, generator=torch.Generator().manual_seed(seed))
    expected = torch.nn.functional.instance_norm(x.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)
    torch.testing.assert_close(InstanceNorm(5)(x), expected)
