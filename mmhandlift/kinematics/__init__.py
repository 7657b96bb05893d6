"""What follows from joints over time and in space, as plain NumPy."""
