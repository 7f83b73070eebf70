# SARM's training without references, at edge size and from scratch. docs/recipes.md describes each key.
method: sarm
model: edge
steps: 3000
batch: 32
crop: 64
learning_rate: 0.003
weight_decay: 0.1
jitter: 0.1
scene_weight: 0.02
converged: [0.004, 0.002]
smoothness_weight: 0.002
highlight_weight: 0.05
scenes:
  hazier: 0.06
  clear: 0.06
  lamp: 0.06
  empty: 0.06
