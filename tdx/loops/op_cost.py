"""The instructions and registers that one op of a body takes, for one vector of `f32` lanes."""

from functools import cache
from typing import NamedTuple

from xdsl.dialects import arith
from xdsl.dialects.builtin import f64, i64
from xdsl.ir import Operation, SSAValue

from tdx.loops.functions import formula_for
from tdx.loops.functions.formula import Formula

_INSTRUCTIONS = {
    "arith.bitcast": 0,
    "arith.constant": 0,
    "arith.divf": 8,
    "math.absf": 1,
    "math.absi": 1,
    "math.copysign": 1,
    "math.fma": 1,
    "math.rsqrt": 16,
    "math.sqrt": 8,
}
"""Where an op is not one instruction. A slow one counts as several."""
_EXTREMES = (arith.MinnumfOp, arith.MaxnumfOp, arith.MinimumfOp, arith.MaximumfOp)
_LIBRARY_CALL_INSTRUCTIONS = 40


class OpCost(NamedTuple):
    instructions: int
    temporaries: int = 0
    """The most registers that hold its intermediate values at once."""
    constants: frozenset[SSAValue] = frozenset()
    """Its own constants, which take a register each."""


def op_cost(op: Operation, strict_fp: bool) -> OpCost:
    formula = formula_for(op, strict_fp)
    return OpCost(_instructions(op)) if formula is None else _formula_cost(formula)


def _instructions(op: Operation) -> int:
    if isinstance(op, _EXTREMES):
        # x86 needs two more for NaNs and zeros, unless one side is known.
        return 1 if any(isinstance(value.owner, arith.ConstantOp) for value in op.operands) else 3
    slow = op.dialect_name() == "math" or op.name.startswith(("arith.div", "arith.rem"))
    return _INSTRUCTIONS.get(op.name, _LIBRARY_CALL_INSTRUCTIONS if slow else 1)


@cache
def _formula_cost(formula: Formula) -> OpCost:
    ops = list(formula.block.ops)
    constants = frozenset(op.result for op in ops if isinstance(op, arith.ConstantOp))
    live, most = {formula.result}, 0
    for op in reversed(ops):
        live = (live - set(op.results)) | (set(op.operands) - constants)
        most = max(most, sum(map(_registers, live)))
    instructions = sum(
        _instructions(op) * max(map(_registers, (*op.operands, *op.results))) for op in ops
    )
    return OpCost(instructions, most, constants)


def _registers(value: SSAValue) -> int:
    return 2 if value.type in (f64, i64) else 1
