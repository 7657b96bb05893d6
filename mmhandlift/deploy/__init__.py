"""Networks as functions of arrays: export, quantisation and the runtimes that run them."""
