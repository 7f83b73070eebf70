# SARM's training without references, at vehicle size and from scratch. docs/recipes.md describes each key.
method: sarm
model: vehicle
steps: 2000
batch: 32
crop: 64
learning_rate: 0.0015
weight_decay: 0.1
jitter: 0.1
scene_weight: 0.02
converged: [0.004, 0.002]
highlight_weight: 0.05
detail_weight: 0.01
shadow_weight: 0.5
daylight_weight: 0.001
labels: vehicle
overlays: 0.15
scenes:
  hazier: 0.03
  clear: 0.04
  lamp: 0.02
  empty: 0.04
  lamplit: 0.1
  murky: 0.1
  lamplit_murky: 0.06
  markers: 0.02
