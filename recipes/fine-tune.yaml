# Trains the upper stages of a pretrained ResNet, which --backbone names.
fine-tune: true
frozen-stages: 2
frozen-statistics: true
optimiser: adamw
lr: 0.0001
warm-up: 0.1
batch-size: 16
epochs: 6
min-steps: 60
max-steps: 1500
label-smoothing: 0.1
stretch: 0.15
shift: 0.1
rotate: 10
fill: edge
