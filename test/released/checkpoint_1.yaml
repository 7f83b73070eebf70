# The recipe of checkpoint_1.safetensors, which was stopped after step 60 on training_kit.paired_folder's pictures.
model: {thumbnail: 32, patch: 8, widths: [4], blocks: [1], blocks_up: [], states: 2, expansion: 1}
steps: 120
validations: 2
batch: 4
crop: 32
learning_rate: 0.01
