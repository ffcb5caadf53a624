"""From a schedule to IR: tiling, packing and vectorizing. Decides nothing."""
