"""Time whole networks under tdx, IREE, ONNX Runtime and PyTorch."""
