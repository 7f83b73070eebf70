"""One parity suite for every scan kernel. Without a GPU, the Triton kernels run in Triton's interpreter."""

from functools import partial

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from uie_ros import InputError
from uie_ros.kernels import scan, scan_portable
from uie_ros.kernels.scan import four_directions, selective_scan

CUDA = torch.cuda.is_available()


def problem(batch, length, channels, states, directions=4, seed=0, device="cpu"):
    torch.manual_seed(seed)
    u, D = torch.randn(batch, length, channels), torch.randn(directions, channels)
    delta = torch.empty(batch, length, directions, channels).uniform_(-7, 1).exp()
    A = -torch.empty(directions, states, channels).uniform_(-3, 3).exp()
    B, C = torch.randn(2, batch, length, directions, states)
    order = torch.stack([torch.randperm(length) for _ in range(directions)])
    return [x.to(device) for x in (u, delta, A, B, C, D, order)]


def assert_parity(kernel, arguments, tolerance=2e-5):
    """Values and all six gradients agree with the definition in float64."""
    *inputs, order = arguments
    weights = torch.randn_like(inputs[0])

    def run(function, leaves):
        leaves = [x.detach().requires_grad_() for x in leaves]
        y = function(*leaves, order)
        assert y.dtype == leaves[0].dtype
        return y, *torch.autograd.grad(y, leaves, weights.to(y.dtype))

    results = zip(run(kernel, inputs), run(scan_portable.scan, [x.double() for x in inputs]), strict=True)
    for name, (got, expected) in zip(["y", "u", "delta", "A", "B", "C", "D"], results, strict=True):
        assert (got - expected).norm() <= tolerance * (expected.norm() + 1e-2), name


def triton_scan():
    pytest.importorskip("triton")
    from uie_ros.kernels import scan_triton

    return scan_triton


def test_the_definition_is_the_recurrence():
    arguments = problem(1, 11, 3, 2)
    u, delta, A, B, C, D, order = (x.numpy() for x in arguments)
    expected = np.zeros_like(u[0])
    for k, e in np.ndindex(4, 3):
        h = np.zeros(2)
        for p in order[k]:
            h = np.exp(delta[0, p, k, e] * A[k, :, e]) * h + delta[0, p, k, e] * B[0, p, k] * u[0, p, e]
            expected[p, e] += C[0, p, k] @ h + D[k, e] * u[0, p, e]
    np.testing.assert_allclose(scan_portable.scan(*arguments)[0], expected, rtol=1e-4, atol=1e-5)


def test_four_directions_run_on_across_row_ends():
    rows, columns = [0, 1, 2, 3, 4, 5], [0, 3, 1, 4, 2, 5]
    assert four_directions(2, 3, torch.device("cpu")).tolist() == [rows, columns, rows[::-1], columns[::-1]]


@given(st.integers(2, 70), st.integers(0, 99))
def test_halving_equals_the_loop(length, seed):
    assert_parity(partial(scan_portable.scan, solve=scan_portable.step_by_step), problem(2, length, 3, 2, seed=seed))


@given(
    st.integers(1, 3),
    st.integers(1, 200),
    st.integers(1, 40),
    st.integers(1, 17),
    st.integers(1, 4),
    st.integers(0, 99),
)
def test_cpu_kernel(batch, length, channels, states, directions, seed):
    assert_parity(selective_scan, problem(batch, length, channels, states, directions, seed))


@pytest.mark.parametrize("length", [64, 65, 4097])
def test_cpu_kernel_across_segments_and_threads(length):
    assert_parity(selective_scan, problem(1, length, 32, 8))


@pytest.mark.parametrize("shape", [(1, 1, 1, 1, 1), (2, 19, 5, 3, 2), (1, 35, 33, 4, 1)])
def test_triton_kernel(shape, monkeypatch):
    kernel = triton_scan()
    monkeypatch.setattr(kernel, "PROGRAMS", 5)
    assert_parity(kernel.scan, problem(*shape, device="cuda" if CUDA else "cpu"))


@pytest.fixture(params=["numba on cpu", "portable on cpu", "triton on cuda", "mamba-ssm on cuda", "portable on cuda"])
def place(request):
    """Makes each back end the operator in turn, and gives its device."""
    name, device = request.param.split(" on ")
    if (device == "cuda" and not CUDA) or name not in scan.installed(device):
        pytest.skip(f"no {request.param}")
    with scan.using(scan.back_end(name)):
        yield device


@pytest.mark.parametrize("length", [1, 77, 4097, 65_535, 65_536])
def test_every_back_end_at_odd_and_long_lengths(place, length):
    channels, states = (48, 16) if place == "cuda" else (3, 2)
    assert_parity(selective_scan, problem(3 if length < 5000 else 1, length, channels, states, device=place), 5e-5)


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float16, 2e-3), (torch.bfloat16, 1e-2)])
def test_half_precision_keeps_a_float32_state(place, dtype, tolerance):
    u, delta, A, B, C, D, order = problem(1, 2049, 16, 8, device=place)
    assert_parity(selective_scan, [u.to(dtype), delta.to(dtype), A, B.to(dtype), C.to(dtype), D, order], tolerance)


def test_triton_kernel_in_float16():
    u, delta, A, B, C, D, order = problem(1, 37, 4, 2, 1, device="cuda" if CUDA else "cpu")
    assert_parity(triton_scan().scan, [u.half(), delta.half(), A, B.half(), C.half(), D, order], 2e-3)


def test_huge_steps_forget_the_state(place):
    u, delta, *rest = problem(1, 50, 48, 16, device=place)
    arguments = u, delta * 1e6, *rest
    expected = scan_portable.scan(*arguments, solve=scan_portable.step_by_step)
    torch.testing.assert_close(selective_scan(*arguments), expected, rtol=1e-3, atol=5)


def test_the_portable_path_takes_many_states_a_few_channels_at_a_time(monkeypatch):
    arguments = problem(2, 9, 7, 3)
    expected = scan_portable.scan(*arguments)
    monkeypatch.setattr(scan_portable, "MOST_STATES", 2 * 9 * 4 * 3 * 2)
    torch.testing.assert_close(scan_portable.scan(*arguments), expected)


def test_the_user_names_the_back_end_for_gpus(monkeypatch):
    monkeypatch.setenv("UIE_SCAN", "portable")
    assert (scan.allowed("cuda"), scan.allowed("cpu")) == (["portable"], ["numba", "portable"])
    monkeypatch.setenv("UIE_SCAN", "mamba")
    with pytest.raises(InputError, match=r"UIE_SCAN is 'mamba', but the back ends installed for CUDA are .*portable"):
        scan.allowed("cuda")


def test_mismatched_shapes_are_refused():
    u, *rest = problem(1, 8, 4, 2)
    with pytest.raises(ValueError, match="do not fit u"):
        selective_scan(u[:, :7], *rest)
