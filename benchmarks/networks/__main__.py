"""`python -m benchmarks.networks`."""

import os
import sys

if __name__ == "__main__":
    # NumPy only compares results here. Idle threads of its BLAS would spin beside the contestants.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"

    from benchmarks.networks.command import main

    sys.exit(main(sys.argv[1:]))
