"""`pack-constants`: kernels are tiled to read their weights from copies that are packed once."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.ir import Operation, SSAValue
from xdsl.passes import ModulePass
from xdsl.rewriter import Rewriter

from tdx.codegen import emit_packing, packed_ahead
from tdx.graph.arrays import ArrayBuilder
from tdx.graph.constant_arguments import (
    KernelUse,
    Packer,
    drop_unused_views,
    kernel_uses,
    localize_constants,
)
from tdx.graph.inlining import referenced_symbols
from tdx.graph.kernels import kernel_op
from tdx.graph.size_checks import check_sizes
from tdx.graph.symbols import Symbols, SymbolTables, end_of, functions_in
from tdx.loops.overlap import Overlaps
from tdx.loops.refusal import Refusal
from tdx.passes.structured_ops import generic_form
from tdx.passes.tile_by_target import decide_tiling, tile_group
from tdx.scopes import record_default_target, target_of
from tdx.xdsl_gaps.diagnostics import reports_errors


def pack_constants(root: Operation) -> None:
    tables, packer = SymbolTables(), Packer()
    overlaps = Overlaps(root.get_toplevel_object())
    uses = [use for use in kernel_uses(root, tables) if use.constants and _is_tiled(use, overlaps)]
    for use in uses:
        _specialize(use, tables[use.kernel.parent], packer)
    used = referenced_symbols(root)
    for kernel in dict.fromkeys(use.kernel for use in uses):
        if kernel.sym_name.data not in used:
            tables[kernel.parent].remove(kernel.sym_name.data)
    localize_constants(root, tables)
    if any(target_of(function).is_default for function in functions_in(root) if uses):
        record_default_target(root)


def _is_tiled(use: KernelUse, overlaps: Overlaps) -> bool:
    op = kernel_op(use.kernel)
    assert op is not None
    with generic_form(op) as generic:
        try:
            decide_tiling(op, generic, target_of(op), overlaps, None, use.constant_operands(op))
        except Refusal:
            return False
    return True


def _specialize(use: KernelUse, symbols: Symbols, packer: Packer) -> None:
    """Have the calls of `use` call a tiled copy of the kernel, which takes packed constants."""
    kernel = use.kernel.clone()
    kernel.sym_name = StringAttr(name := symbols.fresh("kernel"))
    symbols.add(name, kernel)
    op, body = kernel_op(kernel), kernel.body.block
    assert op is not None
    packs: list[tuple[int, func.FuncOp]] = []
    with generic_form(op) as generic:
        constants = use.constant_operands(op)
        decision = decide_tiling(op, generic, target_of(op), Overlaps(kernel), None, constants)
        packed: dict[int, SSAValue] = {}
        for operand, type in packed_ahead(decision).items():
            source = op.operands[operand]
            pack = symbols.add_function(f"{name}_pack", [source.type, type], kernel.attributes)
            emit_packing(decision, operand, *pack.body.block.args, before=end_of(pack))
            packs.append((next(each.index for each in body.args if each is source), pack))
            packed[operand] = body.insert_arg(type, len(body.args))
        check_sizes(op)
        tile_group(op, decision, packed)
    kept = [argument.index for argument in body.args if argument.first_use is not None]
    for argument in [argument for argument in body.args if argument.first_use is None]:
        body.erase_arg(argument)
    kernel.update_function_type()
    for call, preparation in use.calls:
        builder, sources = ArrayBuilder.before(call), list(call.arguments)
        getters = [packer.packed(pack, sources[n], preparation) for n, pack in packs]
        arguments = [*sources, *map(builder.result, getters)]
        builder.insert(func.CallOp(name, [arguments[n] for n in kept], []))
        Rewriter.erase_op(call)
        for n, _ in packs:
            drop_unused_views(sources[n])


@dataclass(frozen=True)
class PackConstantsPass(ModulePass):
    """Tile the kernels that have constant inputs, and pack those inputs in the first call only."""

    name = "pack-constants"

    @reports_errors
    def apply(self, ctx: Context, op: ModuleOp) -> None:
        pack_constants(op)
