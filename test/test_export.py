import numpy as np
import onnx
import pytest
import torch
from typer.testing import CliRunner

from uie_ros import Enhancer, InputError
from uie_ros.cli import app
from uie_ros.engines.choice import agreement
from uie_ros.export import writing
from uie_ros.export.tracing import counted_quantiles
from uie_ros.models.architectures import build
from uie_ros.models.levels import channel_quantiles
from uie_ros.models.mambara import MambaraConfig
from uie_ros.models.sarm import SarmConfig
from uie_ros.models.store import save_model
from uie_ros.onnx_sessions import open_session

pytestmark = pytest.mark.skipif(torch.__version__ < "2.9", reason="exporting needs PyTorch 2.9")
# The paper sizes' layers, fewer and narrower.
PAINTERS = {
    "sarm": SarmConfig(40, 1, widths=(8, 16), blocks=(1, 1), blocks_up=(0,), states=3, expansion=2),
    "mambara": MambaraConfig(32, 1, widths=(8, 12, 16), blocks=1, states=4),
}


def uie(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).output


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    file = tmp_path_factory.mktemp("export") / "naïve model.ONNX"
    assert "dB of PyTorch's result" in uie("export", "-o", file)
    return file


def assert_same_stream(model, file, murky):
    frames, stamps = [np.roll(murky, 5 * n, 1) for n in range(3)], [0, 0.03, 0.06]
    assert agreement(*(list(map(Enhancer(m, "cpu").enhance, frames, stamps)) for m in (model, file))) > 55


def assert_standard(file):
    model = onnx.load(file)
    onnx.checker.check_model(model, full_check=True)
    assert [(entry.domain, entry.version) for entry in model.opset_import] == [("", 18)] and not model.functions
    constants = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in model.graph.initializer}
    assert all(constants[node.input[1]] <= 3840 for node in model.graph.node if node.op_type == "TopK")  # TensorRT's
    assert b"site-packages" not in file.read_bytes()


def test_the_default_model_runs_from_standard_operators(exported, murky):
    assert_standard(exported)
    assert_same_stream("sarm", exported, murky)
    assert "ONNX Runtime" in Enhancer(exported).engine


def test_the_other_shipped_model(tmp_path, murky):
    (file := tmp_path / "m.onnx").write_text("old")
    uie("export", "--model", "mambara", "-o", file, "--overwrite")
    assert_standard(file)
    assert_same_stream("mambara", file, murky)


@pytest.mark.parametrize("name", PAINTERS)
def test_a_network_that_paints_pixels_gives_those_too(name, tmp_path, murky):
    torch.manual_seed(0)
    network, model, file = build(PAINTERS[name]), tmp_path / "m.safetensors", tmp_path / "m.onnx"
    torch.nn.init.normal_(network.head.weight, std=0.05)
    save_model(network, model)
    uie("export", "--model", model, "-o", file)
    assert_standard(file)
    assert_same_stream(model, file, murky)
    picture = torch.randint(256, (1, network.thumbnail, network.thumbnail, 3)) / 255
    (enhanced,) = open_session(file, "cpu", 1).run(["enhanced"], {"picture": picture.numpy()})
    np.testing.assert_allclose(enhanced, network(picture).clamp(0, 1).detach(), atol=1e-4)


def test_counting_finds_what_sorting_does():
    picture = torch.randint(4081, (2, 20, 25, 3), generator=torch.manual_seed(0)) / 4080
    torch.testing.assert_close(counted_quantiles(picture), channel_quantiles(picture))
    torch.testing.assert_close(counted_quantiles(picture), channel_quantiles(picture.clone().requires_grad_()))


def test_the_node_runs_it(exported, rig, murky):
    from rig import image

    rig.start("-p", f"model:={exported}", "-p", "smoothing:=0.0")
    rig.watch()
    assert agreement([rig.exchange(rig.camera(), image(murky, 1))], [Enhancer(device="cpu").enhance(murky)]) > 55
    rig.status(lambda _, facts: facts["engine"].startswith("ONNX Runtime"))
    assert "using ONNX Runtime" in rig.log


def test_a_file_that_differs_is_not_kept(tmp_path, monkeypatch):
    monkeypatch.setattr(writing, "AGREEMENT", 1000)
    with pytest.raises(InputError, match="was not written: its result differs"):
        writing.export(build(MambaraConfig(16, 1, (4, 4, 4), blocks=0, mamba=False)), tmp_path / "m.onnx")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("name", "message"), [("old.onnx", "exists"), ("m.engine", "must end in .onnx"), ("no/m.onnx", "no folder")]
)
def test_bad_outputs(name, message, tmp_path):
    (tmp_path / "old.onnx").write_text("old")
    with pytest.raises(InputError, match=message):
        uie("export", "-o", tmp_path / name)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_files_that_cannot_be_run(exported, tmp_path):
    (tmp_path / "cut.onnx").write_bytes(exported.read_bytes()[:9999])
    for name, metadata in (("foreign", {}), ("future", {"uie_ros_onnx": "2"})):
        onnx.helper.set_model_props(model := onnx.load(exported), metadata)
        onnx.save(model, tmp_path / f"{name}.onnx")
    faults = {"cut": "damaged", "foreign": "not written by `uie export`", "future": "upgrade", "absent": "no such file"}
    for name, message in faults.items():
        with pytest.raises(InputError, match=f"{name}.onnx.*{message}"):
            Enhancer(tmp_path / f"{name}.onnx")
    with pytest.raises(InputError, match="direct mode needs the model"):
        Enhancer(exported, direct=True)
    if Enhancer(exported).choice.endswith("no CUDA device for it"):
        with pytest.raises(InputError, match="onnxruntime-gpu"):
            Enhancer(exported, "cuda")
