# SARM as published: its size, optimiser, thresholds and perceptual loss. It needs a GPU, and downloads VGG-19.
# The paper gives no loss weights; docs/model.md lists ours.
method: sarm
model: paper
epochs: 300
validations: 150
batch: 8
crop: 256
augment: false
learning_rate: 0.0001
schedule: constant
betas: [0.9, 0.999]
clip: null
averaging: 0
vgg: timm/vgg19.tv_in1k
vgg_weight: 0.1
scene_weight: 0.1
severity: 1
thresholds: [0.4, 0.3, 0.3]
converged: [0.1, 0.05]
