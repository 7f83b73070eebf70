model: edge
steps: 3000
batch: 32
crop: 64
learning_rate: 0.003
weight_decay: 0.05
ssim_weight: 2
smoothness_weight: 1
jitter: 0.05
first_share: 0.75
scenes: {blended: 0.1, clear: 0.08, simulated: 0.06, lamp: 0.06, empty: 0.04, grey: 0.03}
