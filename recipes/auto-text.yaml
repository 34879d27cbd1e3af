# For texts: a blend of a linear model and naive Bayes, on TF-IDF n-grams.
solve: auto
