#!/usr/bin/env bash
# Every check and benchmark that needs an NVIDIA GPU. It runs from the checkout, without ROS or installation, and goes
# on after a step that fails. Checking and timing need only torch, triton, numba, opencv, safetensors, msgspec, typer,
# rich, pytest and hypothesis; the trainer's tests also need the rest of setup.py's libraries, and skip without.
#
#   scripts/gpu.sh                                   check, then time
#   scripts/gpu.sh --data A --data B -o runs/sarm    and then train the default model's recipe
set -uo pipefail
cd "$(dirname "$0")/.." || exit
status=0
run() { python3 -m "$@" || status=1; }

python3 -c 'import torch; print(torch.__version__, torch.cuda.get_device_name())' || exit
run pytest -q -k 'cuda or triton' test/test_{scan,frame_kernels,models,engines,enhancer}.py
run uie_ros bench --device cuda --model sarm --model mambara
run uie_ros bench --device cuda --model sarm:paper --model mambara:paper --size 256x256 --no-scans
run benchmarks.scan cuda
if python3 -c 'import uie_ros.training.trainer'; then
  run pytest -q -k cuda test/test_{training,vehicle_training}.py
fi
if (($#)); then
  run uie_ros train supervised --device cuda "$@"
fi
run benchmarks.fusing cuda sarm:paper mambara:paper sarm
exit $status
