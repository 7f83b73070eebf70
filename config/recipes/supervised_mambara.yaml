# MambaRA-GAN's generator on pairs of raw and reference pictures: the shipped `mambara` model's recipe.
# docs/recipes.md describes each key.
architecture: mambara
model: vehicle
steps: 14000
batch: 32
crop: 64
learning_rate: 0.0013
weight_decay: 0.2
averaging: 0.1
ssim_weight: 8
redness_weight: 20
detail_weight: 6
shadow_weight: 300
daylight_weight: 0.5
jitter: 0.05
first_share: 0.75
teacher_share: 0.3
footage_share: 0.16
labels: vehicle
overlays: 0.25
validation_share: 0.03
scenes:
  hazier: 0.03
  elsewhere: 0.015
  clear: 0.03
  lamp: 0.01
  empty: 0.02
  lamplit: 0.15
  murky: 0.15
  lamplit_murky: 0.11
  markers: 0.015
