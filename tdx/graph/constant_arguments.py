"""Which buffers that a kernel is called with are constants, and sharing the work on those."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from xdsl.dialects import arith, bufferization, func, memref
from xdsl.dialects.builtin import SymbolRefAttr
from xdsl.ir import Operation, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from tdx.dialects.dlti_target.annotations import PREPARED
from tdx.graph.arrays import ArrayBuilder, array_of, dense_memref
from tdx.graph.deallocation import free_after_last_use, users_through_views
from tdx.graph.kernels import kernel_op
from tdx.graph.preparation import Preparation
from tdx.graph.symbols import Symbols, SymbolTables, end_of, functions_in, is_public

_VIEWS = (
    memref.CastOp,
    memref.CollapseShapeOp,
    memref.ExpandShapeOp,
    memref.ReinterpretCastOp,
    memref.SubviewOp,
)


@dataclass
class KernelUse:
    """The calls of one kernel that have constants for the same arguments."""

    kernel: func.FuncOp
    constants: frozenset[int]
    """Positions among the kernel's arguments."""
    calls: list[tuple[func.CallOp, Preparation]] = field(
        default_factory=list[tuple[func.CallOp, Preparation]]
    )

    def constant_operands(self, op: Operation) -> frozenset[int]:
        """The same, as positions among the operands of the kernel's op."""
        assert op.parent is not None
        arguments = {op.parent.args[n] for n in self.constants}
        return frozenset(n for n, value in enumerate(op.operands) if value in arguments)


def kernel_uses(root: Operation, tables: SymbolTables) -> list[KernelUse]:
    """Of the private kernels. Calls that run just once, to prepare constants, are left out."""
    uses: dict[tuple[func.FuncOp, frozenset[int]], KernelUse] = {}
    functions = list(functions_in(root))
    preparations = {f: Preparation(f, tables[f.parent]) for f in functions}
    once = {each.existing for each in preparations.values()}
    kernels = {f for f in functions if not is_public(f) and kernel_op(f) is not None}
    for function in (f for f in functions if f not in once):
        symbols, preparation = tables[function.parent], preparations[function]
        for call in (op for op in function.walk() if isinstance(op, func.CallOp)):
            kernel = symbols.by_name.get(call.callee.string_value())
            if isinstance(kernel, func.FuncOp) and kernel in kernels:
                constants = frozenset(
                    n for n, v in enumerate(call.arguments) if _is_constant(v, symbols, preparation)
                )
                use = uses.setdefault((kernel, constants), KernelUse(kernel, constants))
                use.calls.append((call, preparation))
    return list(uses.values())


def _definition(value: SSAValue) -> Iterator[Operation]:
    """The op that gives `value`, then that which gives its only operand, and so on."""
    while isinstance(op := value.owner, Operation):
        yield op
        if len(op.operands) != 1:
            return
        value = op.operands[0]


def _is_constant(value: SSAValue, symbols: Symbols, preparation: Preparation) -> bool:
    for op in _definition(value):
        if isinstance(op, memref.GetGlobalOp):
            definition = symbols.by_name.get(op.name_.string_value())
            return preparation.fills(op) or "constant" in getattr(definition, "properties", ())
        if isinstance(op, bufferization.ToBufferOp):
            return isinstance(op.tensor.owner, arith.ConstantOp) and "read_only" in op.properties
        if not isinstance(op, _VIEWS):
            break
    return False


class Packer:
    """Adds calls that pack constants to the functions that prepare them."""

    def __init__(self) -> None:
        self._packed: dict[tuple[func.FuncOp, SSAValue], memref.GetGlobalOp] = {}
        self._getters: dict[func.FuncOp, dict[SymbolRefAttr, memref.GetGlobalOp]] = {}

    def packed(
        self, pack: func.FuncOp, source: SSAValue, preparation: Preparation
    ) -> memref.GetGlobalOp:
        """A detached op that gets what `pack` makes of the constant buffer `source`."""
        if (pack, source) not in self._packed:
            ops = list(_definition(source))[::-1]
            builder, copies = (
                ArrayBuilder(self._place(ops[0], preparation)),
                dict[SSAValue, SSAValue](),
            )
            for op in ops:
                builder.insert(op.clone(copies))
            type = array_of(pack.body.block.args[1])
            getter = preparation.add_global("packed", dense_memref(type))
            builder.insert(
                func.CallOp(pack.sym_name.data, [copies[source], builder.result(getter)], [])
            )
            self._packed[pack, source] = getter
        return self._packed[pack, source].clone()

    def _place(self, origin: Operation, preparation: Preparation) -> InsertPoint:
        """As soon as the constant is ready, since it may then be needed no longer."""
        prepare = preparation.prepare
        if prepare not in self._getters:
            getters = (op for op in prepare.body.block.ops if isinstance(op, memref.GetGlobalOp))
            self._getters[prepare] = {op.name_: op for op in reversed(list(getters))}
        getter = isinstance(origin, memref.GetGlobalOp) and self._getters[prepare].get(origin.name_)
        if not getter:
            return InsertPoint.before(end_of(prepare))
        block = prepare.body.block
        users = {
            block.find_ancestor_op_in_block(op) for op, _ in users_through_views(getter.memref)
        }
        last: Operation = getter
        while users := users - {last}:
            assert last.next_op is not None
            last = last.next_op
        return InsertPoint.after(last)


def drop_unused_views(value: SSAValue) -> None:
    """Erase what gives the constant buffer `value`, as far as nothing else uses it."""
    for op in list(_definition(value)):
        if op.parent is None or op.results[0].first_use is not None:
            return
        Rewriter.erase_op(op)


def localize_constants(root: Operation, tables: SymbolTables) -> None:
    """A prepared constant that is now needed only to prepare others becomes a temporary."""
    getters: dict[tuple[Symbols, str], list[tuple[func.FuncOp, memref.GetGlobalOp]]] = {}
    for function in functions_in(root):
        for op in function.walk():
            if isinstance(op, memref.GetGlobalOp):
                key = tables[function.parent], op.name_.string_value()
                getters.setdefault(key, []).append((function, op))
    temporaries: list[memref.AllocOp] = []
    for (symbols, name), found in getters.items():
        filler = getattr(symbols.by_name.get(name), "attributes", {}).get(PREPARED)
        if all(
            filler == SymbolRefAttr(f.sym_name) and op.parent is f.body.block for f, op in found
        ):
            buffer = ArrayBuilder.before(found[0][1]).allocate(array_of(found[0][1].memref))
            for _, op in found:
                Rewriter.replace_op(op, [], [buffer])
            symbols.remove(name)
            assert isinstance(buffer.owner, memref.AllocOp)
            temporaries.append(buffer.owner)
    free_after_last_use(temporaries)
