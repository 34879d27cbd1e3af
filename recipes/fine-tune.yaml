# Trains the upper stages of a pretrained ResNet, which --backbone names. There is no flip or change
# of tone, since either may be what tells the classes apart.
fine-tune: true
frozen-stages: 2
frozen-statistics: true
optimiser: adamw
lr: 0.0015
warm-up: 0.1
batch-size: 16
epochs: 10
min-steps: 80
max-steps: 1500
label-smoothing: 0.1
zoom: 0.3
stretch: 0.15
shift: 0.1
rotate: 10
fill: edge
