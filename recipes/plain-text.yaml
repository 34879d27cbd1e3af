# For texts, with settings of the training loop: logistic regression on TF-IDF n-grams.
network: []
balance: true # A rare class has few n-grams, which would otherwise lose to the bias.
lr: 4
batch-size: 64
epochs: 20
min-steps: 200
max-steps: 3000
