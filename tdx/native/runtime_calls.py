"""Pointing a module at the runtime, where upstream's lowering would abort or wait for ever."""

from xdsl.dialects import arith, cf, func, memref
from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    BytesAttr,
    DenseIntOrFPElementsAttr,
    IntegerAttr,
    MemRefType,
    ModuleOp,
    StringAttr,
    TensorType,
    UnitAttr,
    i8,
    i32,
)
from xdsl.rewriter import Rewriter

from tdx.graph.arrays import ArrayBuilder
from tdx.graph.preparation import BEGIN_ONCE, END_ONCE
from tdx.graph.size_checks import SIZES_DISAGREE
from tdx.graph.symbols import Symbols

ASSERTION_FAILED, BAD_SIZES, NO_MEMORY, ARGUMENTS_OVERLAP = 1, 2, 3, 4
"""The status codes of a call, as in runtime/runtime.c."""

_CHECK = "tdx_check"
_TEXT = MemRefType(i8, [DYNAMIC_INDEX])


def use_runtime(module: ModuleOp) -> None:
    """A failed `cf.assert` ends the call, and a preparation that failed is tried again."""
    symbols = Symbols(module.body.block)
    for name in (BEGIN_ONCE, END_ONCE):
        if isinstance(function := symbols.by_name.get(name), func.FuncOp):
            symbols.remove(name)
            type = function.function_type
            symbols.add(name, func.FuncOp.external(name, type.inputs.data, type.outputs.data))
    messages: dict[str, memref.GetGlobalOp] = {}
    for op in [op for op in module.walk() if isinstance(op, cf.AssertOp)]:
        if not messages:
            symbols.add(_CHECK, func.FuncOp.external(_CHECK, [i32, i32, _TEXT], []))
        if (message := op.msg.data) not in messages:
            messages[message] = _add_text(symbols, message)
        builder = ArrayBuilder.before(op)
        status = BAD_SIZES if message.startswith(SIZES_DISAGREE) else ASSERTION_FAILED
        arguments = [
            builder.result(arith.ExtUIOp(op.arg, i32)),
            builder.result(arith.ConstantOp(IntegerAttr(status, i32))),
            builder.result(memref.CastOp.get(builder.result(messages[message].clone()), _TEXT)),
        ]
        Rewriter.replace_op(op, func.CallOp(_CHECK, arguments, []))


def _add_text(symbols: Symbols, text: str) -> memref.GetGlobalOp:
    data, name = text.encode(errors="replace") + b"\0", symbols.fresh("tdx_message")
    type = MemRefType(i8, [len(data)])
    value = DenseIntOrFPElementsAttr(TensorType(i8, [len(data)]), BytesAttr(data))
    symbols.add(name, memref.GlobalOp.get(StringAttr(name), type, value, constant=UnitAttr()))
    return memref.GetGlobalOp(name, type)
