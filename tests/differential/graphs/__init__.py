"""Random functions of several ops on tensors, each built along with its meaning in NumPy."""
