# For tables and feature vectors: a blend of logistic regression, a forest and a kernel.
solve: auto
