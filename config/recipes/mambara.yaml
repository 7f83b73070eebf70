# MambaRA-GAN's unpaired training, at edge size and from scratch. docs/recipes.md describes each key.
method: mambara
model: edge
steps: 1500
batch: 8
crop: 64
learning_rate: 0.0002
schedule: linear
betas: [0.5, 0.999]
averaging: 0.2
jitter: 0.35
cycle_weight: 0.2
structure_weight: 0.1
discriminator_width: 8
discriminator_pace: 10
autoencoder_share: 0.2
scenes:
  hazier: 0.3
  clear: 0.05
  lamp: 0.05
  empty: 0.05
