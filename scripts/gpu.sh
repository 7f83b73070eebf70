#!/usr/bin/env bash
# Every check and benchmark that needs an NVIDIA GPU. It runs from the checkout, without ROS or installation, given
# triton, pytest, hypothesis and the libraries in setup.py.
#
#   scripts/gpu.sh                                   check, then time
#   scripts/gpu.sh --data A --data B -o runs/sarm    and then train the shipped model's recipe
set -euo pipefail
cd "$(dirname "$0")/.."
python3 -c 'import torch; print(torch.__version__, torch.cuda.get_device_name())'
python3 -m pytest -q -k 'cuda or triton' test/test_{scan,models,enhancer,training}.py
python3 -m benchmarks.scan cuda
if (($#)); then
  python3 -m uie_ros train supervised --device cuda "$@"
fi
