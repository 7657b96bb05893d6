"""The pose estimator, the hand finder and their parts."""
