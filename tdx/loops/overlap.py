"""Whether an op's operands may share memory, so that its iterations must keep their order.

Arguments of a function are taken not to overlap, unless a call in the module shows that they do.
"""

from collections.abc import Sequence
from functools import cached_property

from xdsl.dialects import func
from xdsl.dialects.builtin import MemRefType, SymbolRefAttr, UnrankedMemRefType
from xdsl.ir import Block, BlockArgument, Operation, Region, SSAValue

from tdx.loops.layout import shape_of, strides_of
from tdx.loops.nest import Nest
from tdx.loops.origins import Origin, Origins, name_of
from tdx.loops.refusal import Refusal


class Overlaps:
    """Answers for the ops under one root op. It looks at the calls there once, when first asked."""

    def __init__(self, root: Operation | Block | Region) -> None:
        self._root = root
        self._origins = Origins()

    def check(self, nest: Nest) -> None:
        """Refuse a nest in which one iteration may write what another reaches by another name."""
        for number, output in enumerate(nest.outputs, nest.body.inputs):
            if _overlaps_itself(output.value):
                raise Refusal(f"elements of operand {number} share memory")
            for other, access in enumerate(nest.accesses[:number]):
                is_input = other < nest.body.inputs
                if is_input and not nest.body.reads(other):
                    continue
                in_place = is_input and access == output and nest.writes_once(output)
                if not in_place and self.may_overlap(access.value, output.value):
                    raise Refusal(f"operands {other} and {number} may overlap")
            if any(self.may_overlap(value, output.value) for value in nest.body.loaded):
                raise Refusal(f"the body loads from memory that may overlap operand {number}")

    def may_overlap(self, first: SSAValue, second: SSAValue) -> bool:
        if not all(isinstance(v.type, MemRefType | UnrankedMemRefType) for v in (first, second)):
            return False
        pending = [(a, b) for a in self._origins.of(first) for b in self._origins.of(second)]
        seen = set(pending)
        while pending:
            a, b = pending.pop()
            if a is None or b is None or a == b:
                return True
            fresh = set(self._in_callers(a, b)) - seen
            seen |= fresh
            pending += fresh
        return False

    def _in_callers(self, a: Origin, b: Origin) -> list[tuple[Origin, Origin]]:
        """What two different origins stand for at each call of the function that they are in."""
        arguments = [origin for origin in (a, b) if isinstance(origin, BlockArgument)]
        # Memory that the function allocates is new to each of its callers.
        if not arguments or not all(isinstance(each, BlockArgument | str) for each in (a, b)):
            return []
        function = arguments[0].block.parent_op()
        assert isinstance(function, func.FuncOp)

        def passed(origin: Origin, operands: Sequence[SSAValue]) -> set[Origin]:
            if isinstance(origin, BlockArgument):
                return self._origins.of(operands[origin.index])
            return {origin}

        return [
            (x, y)
            for operands in self._calls.get(function.sym_name.data, [])
            if tuple(operand.type for operand in operands) == function.function_type.inputs.data
            for x in passed(a, operands)
            for y in passed(b, operands)
        ]

    @cached_property
    def _calls(self) -> dict[str, list[Sequence[SSAValue]]]:
        """The operands of each call, by callee. An indirect call may reach any `func.constant`."""
        calls: dict[str, list[Sequence[SSAValue]]] = {}
        indirect: list[Sequence[SSAValue]] = []
        constants: set[str] = set()
        for op in self._root.walk():
            if isinstance(op, func.CallOp):
                calls.setdefault(op.callee.string_value(), []).append(op.arguments)
            elif name_of(op) == "func.call_indirect":
                indirect.append(op.operands[1:])
            elif name_of(op) == "func.constant" and isinstance(
                symbol := op.get_attr_or_prop("value"), SymbolRefAttr
            ):
                constants.add(symbol.string_value())
        for name in constants:
            calls.setdefault(name, []).extend(indirect)
        return calls


def _overlaps_itself(value: SSAValue) -> bool:
    """Whether the static strides of a memref bring two of its elements to one address."""
    axes = [(s, n) for s, n in zip(strides_of(value), shape_of(value), strict=True) if n != 1]
    known = sorted((abs(stride), size or 2) for stride, size in axes if stride is not None)
    reach = 1
    for stride, size in known:
        if stride < reach:
            return True
        reach += stride * (size - 1)
    return False
