# Fits the default model to your own water, from a bag, video or folder without references.
# docs/recipes.md describes each key.
method: sarm
start: sarm
steps: 1000
batch: 32
crop: 64
learning_rate: 0.0005
jitter: 0.1
scene_weight: 0.02
converged: [0.004, 0.002]
highlight_weight: 0.05
redness_weight: 0.3
detail_weight: 0.01
shadow_weight: 0.5
labels: vehicle
overlays: 0.15
scenes:
  elsewhere: 0.15
  clear: 0.06
  lamp: 0.03
  empty: 0.06
  lamplit: 0.08
  murky: 0.08
  markers: 0.02
