"""Branches that vector code takes only when some lane needs them."""

from collections.abc import Callable

from xdsl.dialects import arith, scf, vector
from xdsl.dialects.builtin import VectorType, i1
from xdsl.ir import Block, Region, SSAValue

from tdx.codegen.emitter import Carried, Emitter
from tdx.xdsl_gaps.vector_arithmetic import intrinsic


def any_lane(emitter: Emitter, mask: SSAValue) -> SSAValue:
    if not isinstance(mask.type, VectorType):
        return mask
    properties = {
        "kind": vector.CombiningKindAttr(vector.CombiningKindFlag.OR),
        "fastmath": arith.FastMathFlagsAttr("none"),
    }
    return emitter.result(
        vector.ReductionOp.create(operands=[mask], result_types=[i1], properties=properties)
    )


def rarely(
    emitter: Emitter, condition: SSAValue, build: Callable[[], Carried], usual: Carried
) -> Carried:
    """`build()` if `condition` holds. The hint keeps LLVM's spills inside that branch."""
    unlikely = intrinsic(emitter, "llvm.expect.i1", [condition, emitter.number(0, i1)], i1)
    taken, skipped = Block(), Block([scf.YieldOp(*usual)])
    with emitter.inside(taken):
        emitter.insert(scf.YieldOp(*build()))
    branch = scf.IfOp(unlikely, [value.type for value in usual], Region(taken), Region(skipped))
    emitter.insert(branch)
    return list(branch.results)
