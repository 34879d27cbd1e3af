# For images when no recipe is given. The network, the schedule's length, the augmentations,
# the head and FC_Reg are then chosen from the data, and laid over these settings.
optimiser: muon
nesterov: true
whiten: 0.002
warm-up: 0.05
weight-decay: 0.005
label-smoothing: 0.1
dropout: 0.3
fill: edge
ensemble: true
