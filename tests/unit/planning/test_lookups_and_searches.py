"""Table lookups, argmax and the cheap extremes: they become vector code, and change no value."""

import re

import numpy as np
import pytest

from benchmarks.functions import CPU, elementwise
from tdx import CpuAttr, load_target, tile_by_target, vectorize_by_target
from tdx.native import compile_module
from tdx.native.codegen import assembly
from tdx.passes.lower_target import LowerTargetPass
from tdx.passes.optimize_by_target import OptimizeByTargetPass
from tdx.xdsl_gaps.reader import new_context
from tdx.xdsl_gaps.writer import write_module
from tests.unit.planning.programs import decide, module_of

pytestmark = pytest.mark.needs("mlir")

MASKS = CpuAttr(memory="L1:1K-L2:8K", units={"simd": {"bits": 256, "masks": True}})
HOST = load_target("host")
RNG = np.random.default_rng(0)


def vectorized(text, spec=CPU, tile=True, **options):
    module = module_of(text, spec, **options)
    if tile:
        tile_by_target(module)
    vectorize_by_target(module)
    LowerTargetPass().apply(new_context(), module)
    text = write_module(module)
    assert "iterator_types" not in text
    return text


def lookup(table, indices, rows="5", columns="21", load="memref.load", checks=""):
    kind = table.partition("<")[0]
    ids, out = f"{kind}<{rows}xi64>", f"{kind}<{rows}x{columns}xf32>"
    result = f"-> {out}" if kind == "tensor" else ""
    return f"""func.func @f(%table: {table}, %ids: {ids}, %out: {out}) {result} {{
      {"%r = " if result else ""}linalg.generic {{iterator_types = ["parallel", "parallel"],
          indexing_maps = [affine_map<(i, j) -> (i)>, affine_map<(i, j) -> (i, j)>]}}
          ins(%ids : {ids}) outs(%out : {out}) {{
      ^bb0(%x: i64, %old: f32):
        %id = arith.index_cast %x : i64 to index
        %j = linalg.index 1 : index
        %sum = arith.addi %id, %j : index
        {checks}
        %y = {load} %table[{indices}] : {table}
        linalg.yield %y : f32
      }} {result}
      func.return {f"%r : {out}" if result else ""}
    }}"""


TABLE = RNG.standard_normal((40, 40)).astype(np.float32)
IDS = np.int64([3, 0, 19, 3, 7])
ID, J = IDS[:, None], np.arange(21)


@pytest.mark.parametrize(
    ("layout", "indices", "expected", "whole_rows"),
    [
        ("", "%id, %j", TABLE[ID, J], True),
        ("", "%id, %sum", TABLE[ID, ID + J], True),
        ("", "%j, %id", TABLE[J, ID], False),
        ("", "%j, %j", TABLE[J, J + 0 * ID], False),
        (", strided<[1, 40]>", "%id, %j", TABLE.T[ID, J], False),
    ],
)
@pytest.mark.parametrize("sizes", [("5", "21"), ("?", "?")])
def test_a_lookup_loads_whole_vectors_where_it_can(layout, indices, expected, whole_rows, sizes):
    text = vectorized(lookup(f"memref<40x40xf32{layout}>", indices, *sizes), MASKS)
    assert ("vector.load %table" in text) == whole_rows
    assert "vector.store" in text and "masked" not in text
    out = np.empty((5, 21), np.float32)
    compile_module(text)["f"](TABLE.T if layout else TABLE, IDS, out)
    np.testing.assert_array_equal(out, expected)


def test_a_table_that_stays_a_tensor_is_read_lane_by_lane():
    text = lookup("memref<40x40xf32>", "%id, %j", load="tensor.extract")
    text = vectorized(text.replace("memref<40x40", "tensor<40x40"))
    compile_module(text)["f"](TABLE, IDS, out := np.empty((5, 21), np.float32))
    np.testing.assert_array_equal(out, TABLE[ID, J])


def test_an_embedding_keeps_its_assertion_and_loads_rows():
    checks = """%size = arith.constant 40 : index
        %inside = arith.cmpi ult, %id, %size : index
        cf.assert %inside, "no such row" """
    text = lookup("tensor<40x40xf32>", "%id, %j", load="tensor.extract", checks=checks)
    module = module_of(text, CPU)
    OptimizeByTargetPass().apply(new_context(), module)
    LowerTargetPass().apply(new_context(), module)
    assert re.search(r"vector.load .* memref<40x40xf32", write_module(module))
    f, out = compile_module(module)["f"], np.empty((5, 21), np.float32)
    np.testing.assert_array_equal(f(TABLE, IDS, out), TABLE[ID, J])
    with pytest.raises(Exception, match="no such row"):
        f(TABLE, IDS + 21, out)


SEARCHES = {
    "as_exported": """%new = arith.maximumf %x, %value : f32
        %wins = arith.cmpf ogt, %x, %value : f32
        %chosen = arith.select %wins, %here, %position : i64""",
    "last_minimum": """%stays = arith.cmpf olt, %value, %x : f32
        %new = arith.select %stays, %value, %x : f32
        %chosen = arith.select %stays, %position, %here : i64""",
}


def search(body, rows, columns):
    data, best, at = f"memref<{rows}x{columns}xf32>", f"memref<{rows}xf32>", f"memref<{rows}xi64>"
    row = "affine_map<(i, j) -> (i)>"
    return f"""func.func @f(%in: {data}, %best: {best}, %at: {at}) {{
      linalg.generic {{indexing_maps = [affine_map<(i, j) -> (i, j)>, {row}, {row}],
          iterator_types = ["parallel", "reduction"]}}
          ins(%in : {data}) outs(%best, %at : {best}, {at}) {{
      ^bb0(%x: f32, %value: f32, %position: i64):
        %j = linalg.index 1 : index
        %here = arith.index_cast %j : index to i64
        {body}
        linalg.yield %new, %chosen : f32, i64
      }}
      func.return
    }}"""


def awkward_rows(rows, columns):
    """Ties, runs, zeros of both signs, infinities, and a NaN anywhere."""
    shape = rows, columns
    yield from (np.arange(rows * columns).reshape(shape) * sign for sign in (1, -1))
    yield np.full(shape, -np.inf)
    for _ in range(20):
        yield RNG.integers(-50, 50, shape)
        yield RNG.choice([-0.0, 0.0, -1.0], shape, p=[0.3, 0.002, 0.698])
        data = RNG.standard_normal(shape)
        data[range(rows), RNG.integers(columns, size=rows)] = RNG.choice([np.nan, np.inf], rows)
        yield data


@pytest.mark.parametrize("body", SEARCHES)
@pytest.mark.parametrize(
    ("rows", "columns", "spec", "options"),
    [(1, 1003, CPU, {"strict_fp": True}), (1, "?", MASKS, {}), (3, 3001, HOST, {})],
)
def test_a_search_gives_the_value_and_the_position_of_scalar_code(
    body, rows, columns, spec, options
):
    program = search(SEARCHES[body], rows, columns)
    text = vectorized(program, spec, **options)
    assert "vector.reduction <or>" in text
    functions = compile_module(text)["f"], compile_module(program)["f"]
    for data in awkward_rows(rows, 517 if columns == "?" else columns):
        results = []
        for f in functions:
            best = np.full(rows, -np.inf if body == "as_exported" else np.inf, np.float32)
            f(np.float32(data), best, at := np.full(rows, -1, np.int64))
            results.append(str((best.tolist(), at.tolist())))
        assert results[0] == results[1]


def test_many_short_searches_run_side_by_side():
    assert decide(search(SEARCHES["as_exported"], 1024, 16)).plan.schedule.block.vector_loop == 0
    assert decide(search(SEARCHES["as_exported"], 2, 50000)).plan.schedule.block.vector_loop == 1


def extreme_of_rows(op, type):
    data, out = f"memref<?x37x{type}>", f"memref<?x{type}>"
    return f"""func.func @rows(%in: {data}, %out: {out}) {{
      linalg.generic {{indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i)>],
          iterator_types = ["parallel", "reduction"]}} ins(%in : {data}) outs(%out : {out}) {{
      ^bb0(%x: {type}, %old: {type}):
        %new = arith.{op} %x, %old : {type}
        linalg.yield %new : {type}
      }}
      func.return
    }}"""


@pytest.mark.parametrize("op", ["maximumf", "minimumf"])
@pytest.mark.parametrize(("type", "dtype"), [("f32", np.float32), ("f64", np.float64)])
def test_the_cheap_extremes_keep_nans_and_signed_zeros(op, type, dtype):
    program = elementwise("f", f"%r = arith.{op} %x, %y : {type}", type) + extreme_of_rows(op, type)
    module = module_of(program, CpuAttr(units={"simd": {"bits": 256, "features": ["sse2"]}}))
    vectorize_by_target(module)
    del module.attributes["dlti_target.spec"]  # The arithmetic runs on any machine.
    text = write_module(module)
    assert op not in text
    limits = np.finfo(dtype)
    sizes = dtype([0, limits.smallest_subnormal, limits.tiny, 1, 2 - limits.eps, limits.max])
    values = np.concatenate([sizes, -sizes, dtype([np.inf, -np.inf, np.nan, -np.nan])])
    x, y = (grid.ravel() for grid in np.meshgrid(values, values))
    rows = np.repeat(x[:, None], 37, axis=1)
    rows[range(x.size), np.arange(x.size) % 37] = y
    results = []
    for library in compile_module(text), compile_module(program):
        library["vector_f"](x, y, pairs := np.empty_like(x))
        library["rows"](rows, totals := x.copy())
        results.append(str((pairs.tolist(), totals.tolist())))
    assert results[0] == results[1]


RELU = """%zero = arith.constant 0.0 : f32
    %positive = arith.cmpf ugt, %x, %zero : f32
    %r = arith.select %positive, %x, %zero : f32"""


@pytest.mark.parametrize(
    ("cpu", "triple", "body", "most"),
    [
        ("haswell", "x86_64-linux-gnu", "%r = arith.maximumf %x, %y : f32", 3),
        ("haswell", "x86_64-linux-gnu", "%r = arith.minimumf %x, %y : f32", 3),
        ("haswell", "x86_64-linux-gnu", RELU, 2),
        ("neoverse-n1", "aarch64-linux-gnu", "%r = arith.maximumf %x, %y : f32", 1),
    ],
)
def test_extremes_and_relu_take_few_instructions(cpu, triple, body, most):
    text = vectorized(elementwise("f", body, size=4), load_target(cpu))
    code = assembly(text, triple=triple).partition(".Lfunc_end")[0]
    work = re.findall(r"\t(?:v(?!mov|broadcast|xor|zero)\w+\t|\w+\tv\d)", code)
    assert 0 < len(work) <= most
