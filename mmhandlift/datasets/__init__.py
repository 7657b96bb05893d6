"""Datasets, and the transforms from their samples to a network's input."""
