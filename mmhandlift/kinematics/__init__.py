"""An anatomical hand: its fit to a network's joints, and its motion as files. NumPy only."""
