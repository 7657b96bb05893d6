"""The training loop, hooks and scripts."""
