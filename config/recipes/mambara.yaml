# MambaRA-GAN's unpaired training, at vehicle size and from scratch. docs/recipes.md describes each key.
method: mambara
model: vehicle
steps: 1300
batch: 8
crop: 64
learning_rate: 0.0005
schedule: linear
betas: [0.5, 0.999]
averaging: 0.2
jitter: 0.1
cycle_weight: 0.5
structure_weight: 0.1
label_weight: 40
labels: vehicle
overlays: 0.15
discriminator_width: 8
discriminator_pace: 4
autoencoder_share: 0.2
scenes:
  hazier: 0.05
  clear: 0.04
  lamp: 0.02
  empty: 0.05
  lamplit: 0.1
  murky: 0.1
  lamplit_murky: 0.06
  markers: 0.02
