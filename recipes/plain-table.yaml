# A network for tables and feature vectors, for settings of the training loop.
network:
  - dense: {units: 128}
  - leaky-relu
  - dropout: {rate: 0.5}
  - dense: {units: 128}
  - leaky-relu
optimiser: adamw
lr: 0.01
weight-decay: 0.5 # Also erases the random initial weights, which are noise in a wide table.
label-smoothing: 0.05
batch-size: 128
epochs: 50
min-steps: 300
max-steps: 5000
