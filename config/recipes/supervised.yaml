# For pairs of raw and reference pictures, and the default model's recipe. docs/recipes.md describes each key.
model: vehicle
steps: 3200
batch: 32
crop: 64
learning_rate: 0.002
weight_decay: 0.4
ssim_weight: 6
redness_weight: 20
detail_weight: 2
shadow_weight: 100
daylight_weight: 0.3
jitter: 0.05
first_share: 0.7
footage_share: 0.2
labels: vehicle
overlays: 0.2
validation_share: 0.03
scenes:
  hazier: 0.04
  elsewhere: 0.025
  clear: 0.03
  lamp: 0.015
  empty: 0.025
  lamplit: 0.19
  murky: 0.19
  lamplit_murky: 0.13
  markers: 0.025
