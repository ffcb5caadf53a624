"""`fuse-by-target`: fusion and layouts, on static tensors."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects import arith, bufferization
from xdsl.dialects.builtin import (
    AnyFloat,
    DenseIntOrFPElementsAttr,
    FloatAttr,
    ModuleOp,
    TensorType,
    f32,
)
from xdsl.dialects.linalg import ops as linalg
from xdsl.ir import Attribute, Block, Operation
from xdsl.passes import ModulePass
from xdsl.rewriter import Rewriter

from tdx.graph.arrays import ArrayBuilder
from tdx.graph.dataflow.algebra import apply_algebra, use_reciprocals
from tdx.graph.dataflow.cache_tiles import longest_row_bytes, tile_for_caches
from tdx.graph.dataflow.chains import chains
from tdx.graph.dataflow.fusion import fold_copies, fuse_elementwise
from tdx.graph.dataflow.layouts import choose_layouts
from tdx.graph.dataflow.nodes import Array, Sizes
from tdx.graph.dataflow.online_softmax import split_long_softmaxes
from tdx.graph.dataflow.reading import read_graph
from tdx.graph.dataflow.reasons import with_reasons
from tdx.graph.dataflow.relocation import remove_copies
from tdx.graph.dataflow.winograd import Rates, apply_winograd
from tdx.graph.dataflow.writing import write_graph
from tdx.graph.dead_values import drop_dead_values
from tdx.graph.hoisting import constant_ops, may_move
from tdx.interfaces.cost_model import cost_model_for
from tdx.interfaces.hardware import VectorUnit
from tdx.passes.structured_ops import described_ops, structured_ops
from tdx.planning.cpu.machine import caches_of
from tdx.planning.defaults import DEFAULTS
from tdx.scopes import ResolvedTarget, record_default_target
from tdx.xdsl_gaps.diagnostics import reports_errors
from tdx.xdsl_gaps.generic_syntax import keep_generics_parsable
from tdx.xdsl_gaps.linalg_ops import is_structured


def fuse_by_target(root: Operation) -> None:
    """Each block is done on its own, so nothing is fused across a scope."""
    if cost_model_for(linalg.GenericOp) is not None:
        return
    is_described = described_ops()
    blocks = {
        op.parent: target
        for op, target in structured_ops(root)
        if op.results and op.parent and target.hardware.kind == "cpu" and is_described(op)
    }
    for block, target in blocks.items():
        constants = constant_ops(block)
        for ops in _stretches(block):
            _fuse(ops, constants, target)
    drop_dead_values(root)
    keep_generics_parsable(root)
    if any(target.is_default for target in blocks.values()):
        record_default_target(root)


def _stretches(block: Block) -> list[list[Operation]]:
    """The ops up to each that has effects, which may change the memory that a tensor came from."""
    stretches: list[list[Operation]] = [[]]
    for op in block.ops:
        stretches[-1].append(op)
        if not (may_move(op) or isinstance(op, bufferization.ToTensorOp)):
            stretches.append([])
    return [ops for ops in stretches if any(op.results and is_structured(op) for op in ops[:-1])]


def _may_rewrite(op: Operation) -> bool:
    """An op that has a cost model or attributes of its own would lose them."""
    return not op.attributes and cost_model_for(type(op)) is None


def _fuse(
    ops: Sequence[Operation], constants: Collection[Operation], target: ResolvedTarget
) -> None:
    hardware, options = target.hardware, target.options
    caches, units = caches_of(hardware, options), options.allowed_units(hardware)
    unit = max(units, key=lambda unit: unit.bits, default=VectorUnit("scalar", f32.bitwidth))
    bits, throughput = unit.bits, unit.throughput_per_cycle or DEFAULTS.throughput_per_cycle

    def lanes(array: Array) -> int:
        return max(1, bits * array.size // (8 * array.size_bytes))

    def constant(element: Attribute, shape: Sizes, values: Sequence[float]) -> Array:
        assert isinstance(element, AnyFloat)
        dense = DenseIntOrFPElementsAttr.from_list(TensorType(element, shape), values)
        op = arith.ConstantOp(dense if shape else FloatAttr(values[0], element))
        value = ArrayBuilder.before(ops[0]).result(op)
        return Array(shape, element, value, constant=True, in_memory=bool(shape))

    graph, replaced = read_graph(ops, constants, _may_rewrite)
    uses_algebra = options.fast_math and not options.strict_fp
    fuse_elementwise(graph)
    if uses_algebra:
        fuse_elementwise(graph := apply_algebra(graph))
        graph = split_long_softmaxes(graph, longest_row_bytes(caches), constant)
    choose_layouts(graph, lanes)
    if uses_algebra:
        rates = Rates(throughput * bits / 8, caches[-1].refill_bytes_per_cycle)
        fuse_elementwise(graph := apply_winograd(graph, rates, constant))
        use_reciprocals(graph)
    remove_copies(graph)
    fold_copies(graph)
    steps = list(with_reasons(graph, chains(graph)))
    write_graph(tile_for_caches(steps, caches, options.num_threads))
    for op in reversed(replaced):
        Rewriter.erase_op(op)


@dataclass(frozen=True)
class FuseByTargetPass(ModulePass):
    """Fuse ops on static tensors, choose their layouts, and tile chains of them for the caches."""

    name = "fuse-by-target"

    @reports_errors
    def apply(self, ctx: Context, op: ModuleOp) -> None:
        fuse_by_target(op)
