"""Timing calls where they stand in a program, so with the caches as the program leaves them."""

import ctypes
from collections.abc import Mapping
from pathlib import Path

from xdsl.dialects import arith, func
from xdsl.dialects.builtin import IntegerAttr, ModuleOp, i64
from xdsl.rewriter import InsertPoint, Rewriter

from tdx.native.codegen import RUNTIME
from tdx.native.library import Library

_START, _END, _TIMES = "tdx_start_lap", "tdx_end_lap", "tdx_lap_nanoseconds"


def add_laps(module: ModuleOp, runs: Mapping[func.CallOp, int]) -> list[str | Path]:
    """Put a stopwatch around each call, which runs so many times in one call of the program.

    Returns the `clang_arguments` that the module now needs.
    """
    declared = [func.FuncOp.external(_START, [], []), func.FuncOp.external(_END, [i64] * 2, [])]
    module.body.block.add_ops(declared)
    for place, (call, count) in enumerate(runs.items()):
        numbers = [arith.ConstantOp(IntegerAttr(number, i64)) for number in (place, count)]
        Rewriter.insert_op(func.CallOp(_START, [], []), InsertPoint.before(call))
        Rewriter.insert_op([*numbers, func.CallOp(_END, numbers, [])], InsertPoint.after(call))
    return [f"-DTDX_LAPS={len(runs)}", RUNTIME / "laps.c"]


def lap_seconds(library: Library, count: int) -> list[float]:
    """The best time of each of those calls so far, or 0 for one that has not run."""
    times = (ctypes.c_int64 * count).in_dll(library.handle, _TIMES) if count else ()
    return [nanoseconds / 1e9 for nanoseconds in times]
