# For pairs of raw and reference pictures; a few minutes on two cores. docs/training.md describes each key.
model: edge
steps: 4000
batch: 32
crop: 64
learning_rate: 0.003
weight_decay: 0.15
ssim_weight: 6
smoothness_weight: 1
highlight_weight: 150
jitter: 0.1
first_share: 0.85
scenes:
  clear: 0.06
  simulated: 0.04
  lamp: 0.06
  empty: 0.04
  grey: 0.03
