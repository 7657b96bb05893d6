"""`HandInferencer`, and the steps between a picture and its results."""
