# MambaRA-GAN's unpaired training, at edge size and from scratch. docs/recipes.md describes each key.
method: mambara
model: edge
steps: 1300
batch: 8
crop: 64
learning_rate: 0.0002
schedule: linear
betas: [0.5, 0.999]
averaging: 0.2
jitter: 0.25
cycle_weight: 0.5
structure_weight: 0.1
prior_weight: 40
discriminator_width: 8
discriminator_pace: 10
autoencoder_share: 0.2
scenes:
  hazier: 0.3
  lamp: 0.02
  empty: 0.08
