"""A function as a dataflow of linalg ops: constants, kernels, and where each tensor lives."""
