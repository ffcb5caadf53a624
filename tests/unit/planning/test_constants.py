"""Constant inputs are packed once, ahead of time, and the op then reads only the packed form."""

import numpy as np
import pytest
from xdsl.dialects import func, memref
from xdsl.dialects.builtin import MemRefType, i32

from benchmarks import bodies
from benchmarks.kernel import Kernel
from benchmarks.suites import matmul
from tdx import Block, CpuAttr, Pack, Schedule, Tile, load_target, vectorize_by_target
from tdx.codegen import emit_packing, packed_ahead, tile
from tdx.codegen.emitter import Emitter
from tdx.loops.index import Index
from tdx.loops.overlap import Overlaps
from tdx.native import compile_module
from tdx.passes.lower_target import LowerTargetPass
from tdx.passes.structured_ops import structured_ops
from tdx.passes.tile_by_target import decide_tiling
from tdx.planning.explanation import explain
from tdx.xdsl_gaps.prefetch import prefetched_address
from tdx.xdsl_gaps.reader import new_context
from tests.unit.planning.programs import CPU, module_of

SMALL = CpuAttr(memory="L1:2K-L2:8K", units={"simd": {"bits": 256, "dot_products": ["i16"]}})
WEIGHTS = frozenset({1})


def bytes_product(k, rows=9):
    sizes = {"i": rows, "j": 37, "k": k}
    return Kernel("bytes", "[i,k] [j,k] [i,j]", sizes, bodies.BYTE_MULTIPLY_ADD, ("i8", "i32"))


def planned(kernel, constants, spec=CPU, **options):
    module = module_of(kernel, spec, **options)
    ((op, target),) = structured_ops(module)
    return module, decide_tiling(op, op, target, Overlaps(module), constants=constants)


def test_a_constant_is_packed_even_if_it_is_read_once():
    product = matmul("vector", 1, 768, 512, "nt")
    assert not planned(product, frozenset())[1].plan.schedule.packs
    _, decision = planned(product, WEIGHTS)
    assert [(use.operand, use.ahead) for use in explain(decision).packed] == [(1, True)]
    assert packed_ahead(decision)[1].element_count() == 768 * 512


def test_a_constant_starts_in_main_memory():
    product = matmul("vector", 1, 64, 64)
    assert explain(planned(product, frozenset())[1]).bound == "compute"
    assert explain(planned(product, WEIGHTS)[1]).bound == "memory: main memory"


@pytest.mark.parametrize(("extent", "ahead"), [(70, True), (71, False)])
def test_a_constant_that_leftover_iterations_read_is_not_packed_ahead(extent, ahead):
    _, decision = planned(bytes_product(extent, rows=200), WEIGHTS, SMALL)
    assert decision.plan.schedule.dot is not None
    assert bool(packed_ahead(decision)) == ahead


def test_the_input_that_is_summed_to_remove_a_bias_has_no_window():
    sizes = {"f": 64, "h": 200, "c": 256, "r": 3}
    kernel = Kernel("taps", "[h+r,c] [r,c,f] [h,f]", sizes, bodies.BYTE_MULTIPLY_ADD, ("i8", "i32"))
    assert planned(kernel, WEIGHTS, load_target("znver5"))[1].plan.schedule.dot.biased == 0


@pytest.mark.needs("mlir")
@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize(
    "kernel",
    [
        matmul("product", 23, 101, 211, "nt"),
        bytes_product(70),
        Kernel(
            "convolution",
            "[c,h+r,w+s] [f,c,r,s] [f,h,w]",
            {"f": 21, "h": 5, "w": 9, "c": 19, "r": 3, "s": 3},
        ),
        Kernel("collapsed", "[i,p,q] [j,p,q] [i,j]", {"i": 5, "j": 35, "p": 7, "q": 3}),
    ],
    ids=lambda kernel: kernel.name,
)
def test_packing_ahead_gives_the_right_numbers(kernel, threads):
    module, decision = planned(kernel, WEIGHTS, SMALL, num_threads=threads)
    function = next(op for op in module.walk() if isinstance(op, func.FuncOp))
    block, weights = function.body.block, decision.generic.operands[1]
    (type,) = packed_ahead(decision).values()
    buffer = memref.AllocaOp.get(type.element_type, 64, type.shape)
    block.insert_op_before(buffer, block.first_op)
    end_of_packing = memref.AllocaOp.get(type.element_type, 64, [1])
    block.insert_op_after(end_of_packing, buffer)
    tile(decision.generic, decision, {1: buffer.memref})
    assert weights.first_use is None
    emit_packing(decision, 1, weights, buffer.memref, end_of_packing)
    vectorize_by_target(module)
    LowerTargetPass().apply(new_context(), module)
    arrays = kernel.arrays()
    expected = kernel.reference(*arrays)
    compile_module(module)["kernel"](*arrays)
    np.testing.assert_allclose(arrays[-1], expected, atol=1e-4)


def test_only_a_constant_that_takes_long_to_fetch_is_prefetched():
    def prefetched(rows, constants):
        packs = planned(matmul("product", rows, 512, 512), constants)[1].plan.schedule.packs
        return [pack.operand for pack in packs if pack.prefetch]

    assert prefetched(48, WEIGHTS) == [1]
    assert prefetched(48, frozenset()) == prefetched(50_000, WEIGHTS) == []


@pytest.mark.needs("mlir")
@pytest.mark.parametrize(("order", "panels_ahead"), [((0, 1, 2), 2), ((1, 0, 2), 1)])
def test_each_line_but_those_of_the_first_panels_is_prefetched(order, panels_ahead):
    """Each prefetch becomes a store into a log, which has one element for each line."""
    block, tiles = Block((2, 16, 1), vector_loop=1, lanes=8), (Tile(2, 20), Tile(1, 32))
    schedule = Schedule(block, order, tiles, (Pack(1, 0, (2, 1), ahead=True, prefetch=True),))
    kernel = matmul("product", 8, 64, 40)
    module = module_of(kernel, SMALL)
    ((op, target),) = structured_ops(module)
    decision = decide_tiling(op, op, target, Overlaps(module), lambda _: schedule, WEIGHTS)
    function, type = op.parent_op(), packed_ahead(decision)[1]
    packed, log = (
        op.parent.insert_arg(t, len(op.parent.args)) for t in (type, MemRefType(i32, [256]))
    )
    function.update_function_type()
    tile(op, decision, {1: packed})
    vectorize_by_target(module)
    for call in [each for each in module.walk() if prefetched_address(each)]:
        emitter = Emitter(call)
        base = emitter.result(memref.ExtractAlignedPointerAsIndexOp.get(packed))
        line = emitter.quotient(Index.of(prefetched_address(call)) - Index.of(base), 64)
        emitter.insert(memref.StoreOp.get(emitter.number(1, i32), log, [emitter.value(line)]))
    LowerTargetPass().apply(new_context(), module)
    lines = np.zeros(256, np.int32)
    compile_module(module)["kernel"](
        *kernel.arrays(), np.zeros(type.get_shape(), np.float32), lines
    )
    assert np.flatnonzero(lines).tolist() == list(range(20 * panels_ahead, 160 + 20 * panels_ahead))
