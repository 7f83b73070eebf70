# For pairs of raw and reference pictures, and the default model's recipe. docs/recipes.md describes each key.
model: edge
steps: 3200
batch: 32
crop: 64
learning_rate: 0.003
weight_decay: 0.4
ssim_weight: 6
smoothness_weight: 1
redness_weight: 20
jitter: 0.05
first_share: 0.62
validation_share: 0.03
scenes:
  hazier: 0.125
  elsewhere: 0.031
  clear: 0.037
  lamp: 0.031
  empty: 0.031
