"""Upstream MLIR's attributes as descriptions: DLTI system specs and LLVM targets."""
