"""Link compiled code against the checking heap of heap.c, and read its counters."""

import ctypes
from pathlib import Path

CHECKED_HEAP = (Path(__file__).with_suffix(".c"), "-Wl,--wrap=malloc,--wrap=free,--wrap=calloc")
_M_PERTURB = -6


def fill_new_memory():
    """From now on glibc's own heap, too, fills each block with a pattern."""
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_M_PERTURB, 0x84)


def live_blocks(library):
    return ctypes.c_long.in_dll(ctypes.CDLL(str(library.path)), "live_blocks").value


def allocated_blocks(library):
    return ctypes.c_long.in_dll(ctypes.CDLL(str(library.path)), "allocated_blocks").value
