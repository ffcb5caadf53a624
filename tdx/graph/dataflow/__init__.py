"""A block of ops on static tensors as loop nests over flat arrays, and the rewrites on that."""
