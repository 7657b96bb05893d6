"""From PyTorch networks to ONNX graphs: export and quantisation."""
