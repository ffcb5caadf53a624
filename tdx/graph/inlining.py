"""Inlining the functions that take or return tensors, so that one function holds the dataflow."""

from xdsl.dialects import func
from xdsl.dialects.builtin import SymbolRefAttr
from xdsl.ir import Operation, SSAValue
from xdsl.rewriter import Rewriter

from tdx.graph.operands import is_tensor
from tdx.graph.symbols import SymbolTables, functions_in, is_public
from tdx.scopes import target_of


def inline_tensor_calls(root: Operation) -> None:
    """A call stays if it is recursive, or if its callee has another target or several blocks."""
    tables, inlined = SymbolTables(), set[func.FuncOp]()
    started: set[func.FuncOp] = set()
    finished: set[func.FuncOp] = set()

    def flatten(function: func.FuncOp) -> None:
        started.add(function)
        for call in [op for op in function.walk() if isinstance(op, func.CallOp)]:
            callee = tables[function.parent].by_name.get(call.callee.string_value())
            if not isinstance(callee, func.FuncOp) or len(callee.body.blocks) != 1:
                continue
            if callee not in started:
                flatten(callee)
            has_tensors = any(map(is_tensor, (*call.operands, *call.results)))
            if has_tensors and callee in finished and target_of(call) == target_of(callee):
                _inline(call, callee)
                inlined.add(callee)
        finished.add(function)

    for function in functions_in(root):
        if function not in started:
            flatten(function)
    used = referenced_symbols(root) if inlined else set[str]()
    for function in inlined:
        if not is_public(function) and function.sym_name.data not in used:
            Rewriter.erase_op(function)


def referenced_symbols(root: Operation) -> set[str]:
    return {
        name.data
        for op in root.walk()
        for value in (*op.properties.values(), *op.attributes.values())
        if isinstance(value, SymbolRefAttr)
        for name in (value.root_reference, *value.nested_references)
    }


def _inline(call: func.CallOp, callee: func.FuncOp) -> None:
    body = callee.body.block
    values: dict[SSAValue, SSAValue] = dict(zip(body.args, call.arguments, strict=True))
    *ops, end = body.ops
    copies = [op.clone(values) for op in ops]
    Rewriter.replace_op(call, copies, [values[value] for value in end.operands])
