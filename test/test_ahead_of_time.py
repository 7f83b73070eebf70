import os
import subprocess
import sys
from pathlib import Path

import pytest

from uie_ros.kernels.scan import OLDEST_TRITON, installed


@pytest.mark.parametrize(("capability", "dtype"), [("87", "float16"), ("90", "bfloat16")])
def test_the_triton_kernels_compile_for_orin_and_hopper(capability, dtype, tmp_path):
    pytest.importorskip("triton", minversion=OLDEST_TRITON)
    environment = os.environ | {"TRITON_INTERPRET": "0", "TRITON_CACHE_DIR": str(tmp_path)}
    command = [sys.executable, Path(__file__).with_name("ahead_of_time.py"), capability, dtype]
    compiled = subprocess.run(command, env=environment, check=True, stdout=subprocess.PIPE, text=True).stdout.split()
    assert set(compiled) == {"_sweep", "_carry", "_gradients", "_thumbnail", "_recolour"}


@pytest.mark.parametrize(("version", "offered"), [("3.2.0", False), ("3.3.0+git96316ce5", True), ("3.10.1", True)])
def test_a_triton_that_cannot_compile_them_is_passed_over(version, offered, monkeypatch):
    monkeypatch.setattr(pytest.importorskip("triton"), "__version__", version)
    assert ("triton" in installed("cuda")) == offered
