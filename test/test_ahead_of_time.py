import os
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.parametrize(("capability", "dtype"), [("87", "float16"), ("90", "bfloat16")])
def test_the_triton_kernels_compile_for_orin_and_hopper(capability, dtype, tmp_path):
    pytest.importorskip("triton")
    environment = os.environ | {"TRITON_INTERPRET": "0", "TRITON_CACHE_DIR": str(tmp_path)}
    command = [sys.executable, Path(__file__).with_name("ahead_of_time.py"), capability, dtype]
    compiled = subprocess.run(command, env=environment, check=True, stdout=subprocess.PIPE, text=True).stdout.split()
    assert set(compiled) == {"_sweep", "_carry", "_gradients", "_thumbnail", "_recolour"}
