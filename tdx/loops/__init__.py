"""Reading a linalg op: its loop nest, what its body means, and what is legal to do with it."""
