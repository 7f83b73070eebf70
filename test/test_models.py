import cv2
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional as F
from torch.utils.flop_counter import FlopCounterMode

from uie_ros.models.architectures import SIZES, build
from uie_ros.models.colour import ColourSpaces
from uie_ros.models.layers import SS2D, Depthwise, Down, Up
from uie_ros.models.mambara import MambaraConfig
from uie_ros.models.network import apply_grid, fit_grid
from uie_ros.models.sarm import SarmConfig
from uie_ros.models.stretch import Stretch, with_contrast

seeds = st.integers(0, 999)
CONFIGS = {
    "sarm edge": SIZES["sarm"]["edge"],
    "sarm per pixel": SarmConfig(32, 1, widths=(8, 16), blocks=(1, 1), blocks_up=(1,), states=2, expansion=2),
    "mambara edge": SIZES["mambara"]["edge"],
    "mambara per pixel": MambaraConfig(32, 1, widths=(8, 12, 16), states=4),
}


@given(seeds)
def test_lab_agrees_with_opencv_away_from_black(seed):
    rgb = np.random.default_rng(seed).uniform(0.1, 1, (8, 8, 3)).astype(np.float32)
    lab = ColourSpaces()(torch.from_numpy(rgb))[0].numpy() * 25 - (16, 0, 0)
    np.testing.assert_allclose(lab, cv2.cvtColor(rgb, cv2.COLOR_RGB2Lab), atol=0.6)


@given(seeds)
def test_the_cone_has_opencv_s_hue_and_value(seed):
    rgb = np.random.default_rng(seed).random((8, 8, 3), np.float32)
    x, y, value = ColourSpaces()(torch.from_numpy(rgb))[1].numpy().T
    hue, _, expected = cv2.cvtColor(rgb, cv2.COLOR_RGB2HSV).T
    assert np.abs((np.degrees(np.arctan2(y, x)) - hue + 180) % 360 - 180).max() < 1.2  # a hexagon against a circle
    np.testing.assert_allclose(value, expected)


@given(st.integers(1, 5), st.integers(1, 5), seeds)
def test_layers_equal_pytorch_s_convolutions(rows, columns, seed):
    torch.manual_seed(seed)
    x, down, up = torch.randn(2, 2 * rows, 2 * columns, 3), Down(3, 5), Up(3, 5)
    planes = x.permute(0, 3, 1, 2)
    expected = F.conv2d(planes, down.weight.view(5, 4, 4, 3).permute(0, 3, 1, 2), down.bias, 2, 1)
    torch.testing.assert_close(down(x), expected.permute(0, 2, 3, 1))
    local = Depthwise(3)
    torch.testing.assert_close(local(x), F.conv2d(planes, local.weight, local.bias, 1, 1, 1, 3).permute(0, 2, 3, 1))
    expected = F.conv_transpose2d(planes, up.weight.view(2, 2, 5, 3).permute(3, 2, 0, 1), stride=2)
    torch.testing.assert_close(up(x) - up(0 * x), expected.permute(0, 2, 3, 1))


def test_ss2d_lets_every_position_see_every_other():
    torch.manual_seed(0)
    x = torch.randn(1, 7, 9, 8, requires_grad=True)
    SS2D(8, 8, 4)(x)[0, 3, 4].sum().backward()
    assert (x.grad.abs().sum(3) > 0).all()


@pytest.mark.parametrize(("name", "parameters", "operations"), [("sarm", 8.10e6, 37.85e9), ("mambara", 12.1e6, 60.5e9)])
def test_the_paper_sizes_are_the_published_ones(name, parameters, operations):
    network = build(SIZES[name]["paper"])
    with torch.no_grad(), FlopCounterMode(display=False) as counter:
        network(torch.rand(1, 32, 32, 3))
    assert sum(p.numel() for p in network.parameters()) == pytest.approx(parameters, rel=0.1)
    assert counter.get_total_flops() / 2 * (256 / 32) ** 2 == pytest.approx(operations, rel=0.25)


@pytest.mark.parametrize("config", CONFIGS.values(), ids=CONFIGS)
def test_every_parameter_learns_and_pictures_are_independent(config, device):
    torch.manual_seed(0)
    network, pictures = build(config).to(device), torch.rand(2, 32, 48, 3, device=device)
    for weight in network.parameters():
        if not weight.any():
            torch.nn.init.normal_(weight, std=0.1)
    result = network(pictures)
    result.square().sum().backward()
    assert result.shape == pictures.shape
    assert [name for name, p in network.named_parameters() if not p.grad.abs().sum() > 0] == []
    torch.testing.assert_close(apply_grid(network.exact_grid(pictures), pictures), result, atol=1e-4, rtol=0)
    torch.testing.assert_close(network(pictures[1:]), result[1:], atol=1e-3, rtol=0)


@given(seeds)
def test_a_fitted_grid_carries_a_colour_change_to_another_picture(seed):
    torch.manual_seed(seed)
    matrix, offset = torch.eye(3) + 0.3 * torch.randn(3, 3), 0.1 * torch.randn(3)
    small, large = torch.rand(1, 32, 32, 3), torch.rand(1, 70, 50, 3)
    grid = fit_grid(small, small @ matrix + offset)
    torch.testing.assert_close(apply_grid(grid, large), large @ matrix + offset, atol=5e-3, rtol=0)


@given(seeds)
def test_a_stretch_fills_the_range_however_the_channels_are_mixed(seed):
    torch.manual_seed(seed)
    picture, stretch = 0.2 + torch.rand(1, 32, 32, 3) * torch.tensor([0.3, 0.6, 0.5]), Stretch(4)
    torch.nn.init.normal_(stretch.mix.weight, std=0.05)
    result = apply_grid(stretch(picture, torch.randn(1, 4)), picture)[0, ::2, ::2].flatten(0, 1)
    assert result.amin(0).abs().max() < 0.15 and (result.amax(0) - 1).abs().max() < 0.15


@given(seeds)
def test_contrast_within_a_cell_keeps_its_mean_colour(seed):
    torch.manual_seed(seed)
    grid, picture, within = torch.randn(1, 1, 1, 3, 4), torch.rand(1, 8, 8, 3), torch.rand(1, 1, 1, 1, 1)
    changed = with_contrast(grid, picture.mean((1, 2), keepdim=True), within, 0 * within)
    before, after = (apply_grid(each, picture).flatten(0, 2) for each in (grid, changed))
    torch.testing.assert_close(after, before.mean(0) + (1 + within.item()) * (before - before.mean(0)))


def test_a_fitted_grid_does_not_amplify_a_flat_picture():
    flat = torch.full((1, 32, 32, 3), 0.3)
    torch.testing.assert_close(fit_grid(flat, 3 * flat)[0, 0, 0, :, :3], torch.eye(3), atol=0.02, rtol=0)
