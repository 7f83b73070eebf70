# MambaRA-GAN as published, with CycleGAN's settings where the paper gives none. It needs a GPU.
method: mambara
model: paper
epochs: 300
batch: 1
crop: 256
augment: false
learning_rate: 0.0002
schedule: linear
betas: [0.5, 0.999]
clip: null
averaging: 0
cycle_weight: 10
structure_weight: 5
discriminator_width: 64
autoencoder_share: 0.5  # 150 epochs
autoencoder_batch: 8
