"""Small random neural networks on tensors, written as torch-mlir writes them."""
