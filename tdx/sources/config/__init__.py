"""Files that hold a description itself: TOML, JSON and MLIR attributes."""
