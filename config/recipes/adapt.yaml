# Fits the default model to your own water, from a bag, video or folder without references.
# docs/recipes.md describes each key.
method: sarm
start: sarm
steps: 1500
batch: 32
crop: 64
learning_rate: 0.0005
jitter: 0.1
scene_weight: 0.02
converged: [0.004, 0.002]
smoothness_weight: 0.002
highlight_weight: 0.05
redness_weight: 0.3
scenes:
  hazier: 0.06
  elsewhere: 0.2
  clear: 0.06
  lamp: 0.06
  empty: 0.06
