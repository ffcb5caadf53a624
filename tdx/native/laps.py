"""Timing calls where they stand in a program, so with the caches as the program leaves them."""

import ctypes
from collections.abc import Sequence
from pathlib import Path

from xdsl.dialects import arith, func
from xdsl.dialects.builtin import IntegerAttr, ModuleOp, i32
from xdsl.rewriter import InsertPoint, Rewriter

from tdx.native.codegen import RUNTIME
from tdx.native.library import Library

_START, _END, _SECONDS = "tdx_start_lap", "tdx_end_lap", "tdx_lap_seconds"


def add_laps(module: ModuleOp, calls: Sequence[func.CallOp]) -> list[str | Path]:
    """Put a stopwatch around each call. Returns the `clang_arguments` that the module now needs."""
    declarations = [func.FuncOp.external(_START, [], []), func.FuncOp.external(_END, [i32], [])]
    module.body.block.add_ops(declarations)
    for number, call in enumerate(calls):
        place = arith.ConstantOp(IntegerAttr(number, i32))
        Rewriter.insert_op(func.CallOp(_START, [], []), InsertPoint.before(call))
        Rewriter.insert_op([place, func.CallOp(_END, [place], [])], InsertPoint.after(call))
    return [f"-DTDX_LAPS={len(calls)}", RUNTIME / "laps.c"]


def lap_seconds(library: Library, count: int) -> list[float]:
    """The best time of each of those calls so far, or 0 for one that has not run."""
    return list((ctypes.c_double * count).in_dll(library.handle, _SECONDS)) if count else []
