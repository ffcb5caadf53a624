"""What the built-in cost model makes of a description."""

from dataclasses import asdict
from math import ceil, prod
from operator import attrgetter
from pathlib import Path

import pytest
from xdsl.dialects.builtin import f16, f32

from benchmarks import bodies
from benchmarks.kernel import Kernel
from benchmarks.simulated_caches import miss_cycles
from benchmarks.suites import KERNELS
from tdx import CpuAttr, TileSizes, load_target, plan
from tdx.planning.cpu.search import remembered
from tdx.planning.defaults import DEFAULTS
from tdx.planning.explanation import explain
from tests.unit.planning.programs import AVX2, AVX512, CPU, decide, matmul

LARGE = matmul(1024, 1024, 1024)


@pytest.mark.parametrize("registers", [8, 16, 32])
def test_accumulators_fill_most_registers_and_leave_room_for_operands(registers):
    cpu = CpuAttr(units={"simd": {"bits": 256, "registers": registers}})
    rows, columns, _ = decide(matmul(960, 960, 960), cpu).plan.schedule.block.sizes
    accumulators = rows * ceil(columns / 8)
    assert registers / 2 <= accumulators <= registers - 2


def test_a_larger_cache_gets_a_larger_tile():
    def used(size):
        cpu = CpuAttr(memory=f"L1:16K-L2:{size}", units=AVX2)
        return explain(decide(matmul(2048, 2048, 2048), cpu)).levels[1].used_bytes

    assert used("128K") <= 128 << 10 < used("512K") <= 512 << 10 < used("2M") <= 2 << 20


def test_threads_divide_a_shared_cache():
    capacities = [level.capacity_bytes for level in explain(decide(LARGE, num_threads=4)).levels]
    assert capacities == [32 << 10, 1 << 20, 8 << 20]


@pytest.mark.parametrize("threads", [2, 3, 6, 8])
def test_there_is_one_tile_for_each_thread(threads):
    (splits,) = decide(LARGE, num_threads=threads).plan.schedule.splits
    tiles = 1
    for split in splits:
        tiles *= ceil(1024 / split.size)
    assert tiles == threads


def test_the_unit_must_compute_on_the_element_type():
    units = {"narrow": {"bits": 128}, "wide": {"bits": 256, "element_types": ["f32"]}}
    lanes = {
        name: decide(
            matmul(64, 64, 64, types=(name, name)), CpuAttr(units=units)
        ).plan.schedule.block.lanes
        for name in ("f32", "f64")
    }
    assert lanes == {"f32": 8, "f64": 2}


def test_strict_fp_never_runs_a_float_reduction_along_vectors():
    row_sum = Kernel("row_sum", "[i,j] [i]", {"i": 64, "j": 4096}, bodies.SUM)
    assert decide(row_sum).plan.schedule.block.vector_loop == 1
    assert decide(row_sum, strict_fp=True).plan.schedule.block.vector_loop == 0


def test_short_loops_are_collapsed_to_fill_vectors():
    pixels = Kernel("add", "[h,w,c] [h,w,c] [h,w,c]", {"h": 10, "w": 16, "c": 3}, bodies.ADD)
    assert decide(pixels).plan.schedule.collapsed == ((1, 2),)


def test_equal_ops_are_planned_once():
    remembered.cache_clear()
    searches = []
    for _ in range(3):
        decide(matmul(100, 200, 300))
        searches.append(remembered.cache_info().misses)
    assert 0 < searches[0] == searches[-1]


def test_a_named_op_is_planned_as_its_generic_form_is():
    named = (Path(__file__).parents[3] / "examples" / "matmul.mlir").read_text()
    assert decide(named).plan.schedule == decide(LARGE).plan.schedule


@pytest.mark.parametrize(
    ("target", "strict_fp"),
    [("haswell", True), ("neoverse-v1", False), ("znver5", False), ("sm_80", True)],
)
def test_all_that_the_model_makes_is_valid_as_the_answer_of_another(target, strict_fp):
    spec, options = load_target(target), {"strict_fp": strict_fp, "num_threads": 3}
    for kernel in KERNELS.values():
        for text in (kernel.mlir("memref"), kernel.mlir("dynamic")):
            built_in = decide(text, spec, **options).tree
            for part in (lambda made: made, attrgetter("schedule"), attrgetter("tree")):

                def model(request, part=part):
                    return part(plan(request.problem, request.hardware, request.options))

                assert decide(text, spec, model, **options).tree == built_in, kernel.name


def test_a_narrower_unit_wins_if_only_it_has_a_dot_product():
    bytes_on, floats_on = (
        explain(decide(KERNELS[name], load_target("neoverse-v1")))
        for name in ("matmul_i8", "sgemm_large")
    )
    assert (bytes_on.unit, bytes_on.dot_product, floats_on.unit) == ("neon", "i8", "sve")


@pytest.mark.parametrize(("element", "types"), [(f16, ["f32"]), (f16, ["f16"]), (f32, ["f32"])])
def test_planning_and_queries_count_the_same_lanes(element, types):
    cpu = CpuAttr(units={"simd": {"bits": 256, "element_types": types}})
    add = Kernel("add", "[i] [i] [i]", {"i": 4096}, bodies.ADD, (str(element),) * 2)
    assert decide(add, cpu).plan.schedule.block.lanes == cpu.lanes(element) > 1


@pytest.mark.parametrize("sizes", [(64, 64, 16), (8, 0, 0), (512, 512, 0)])
def test_tile_sizes_on_a_gpu_give_blocks_of_threads(sizes):
    gpu = load_target("sm_80")
    decision = decide(LARGE, gpu, lambda _: TileSizes(sizes))
    blocks, threads = decision.plan.schedule.splits
    tile = {split.loop: split.size for split in blocks}
    assert tile == {0: sizes[0], 1: sizes[1] or 1024}
    count = prod(ceil(tile[split.loop] / split.size) for split in threads)
    assert 32 <= count <= gpu.query("max_threads_per_block")
    assert {use.role for use in explain(decision).loop_order} >= {"blocks", "threads"}


def test_explanations_name_the_assumed_values_and_defaults_that_were_read():
    cpu = CpuAttr(
        memory="L1:32K/64/8-L2:1M", units=AVX2 | AVX512, cores=4,
        assumed=["memory/L1/size", "units/narrow/bits", "cores"],
    )  # fmt: skip
    told = explain(decide(LARGE, cpu))
    assert told.assumed == ["memory/L1/size"]
    assert "memory/L2/ways" in told.defaulted
    assert "memory/L1/ways" not in told.defaulted


@pytest.mark.parametrize(("name", "bound"), [("sgemm_large", "compute"), ("matvec", "memory: L3")])
def test_explanations_say_what_bounds_an_op(name, bound):
    assert explain(decide(KERNELS[name], CPU)).bound == bound


def test_the_manual_has_every_default():
    page = (Path(__file__).parents[3] / "docs" / "cost-model.md").read_text()
    for name, value in asdict(DEFAULTS).items():
        values = value if isinstance(value, tuple) else (value,)
        assert f"| `{name}` | {', '.join(str(each).lower() for each in values)} |" in page


@pytest.mark.needs("valgrind", "mlir")
def test_each_hierarchy_is_best_served_by_its_own_plan():
    for simulated, row in enumerate(miss_cycles(KERNELS["dgemm_large"])):
        assert row[simulated] < min(row[:simulated] + row[simulated + 1 :])
