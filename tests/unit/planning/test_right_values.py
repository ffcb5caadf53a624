"""Programs on which a careless rewrite computes other values than the original does."""

import numpy as np
import pytest
from ml_dtypes import bfloat16
from xdsl.dialects.linalg.ops import GenericOp

from benchmarks import bodies
from benchmarks.kernel import Kernel
from tdx import CpuAttr, TdxError, TileSizes, load_target, tile_by_target, vectorize_by_target
from tdx.native import compile_module
from tdx.planning.explanation import explain
from tests.unit.planning.programs import CPU, compiled, decide, lowered, matmul, module_of

pytestmark = pytest.mark.needs("mlir")

DOTS = CpuAttr(units={"simd": {"bits": 256, "masks": True, "dot_products": ["i16"]}})
PASSES = {"both": {}, "tile": {"vectorize": False}, "vectorize": {"tile": False}}
each_pass = pytest.mark.parametrize("passes", PASSES.values(), ids=PASSES)


def on_views(op, layout, steps, size=19):
    """`op` on three square views that run backwards along some axes, cast to `layout`."""
    whole, view = f"memref<{size}x{size}xf32>", f"memref<{size}x{size}xf32, {layout}>"
    offsets = [0 if step > 0 else size - 1 for step in steps]
    start = offsets[0] * size + offsets[1]
    exact = f"memref<{size}x{size}xf32, strided<[{size * steps[0]}, {steps[1]}], offset: {start}>>"
    lines = "".join(
        f"%s{name} = memref.subview %{name}{offsets} [{size}, {size}] {list(steps)}"
        f" : {whole} to {exact}\n"
        f'%v{name} = "memref.cast"(%s{name}) : ({exact}) -> {view}\n'
        for name in "abc"
    )
    return f"""func.func @f(%a: {whole}, %b: {whole}, %c: {whole}) {{
      {lines}
      {op} ins(%va, %vb : {view}, {view}) outs(%vc : {view})
      func.return
    }}"""


@pytest.mark.parametrize(
    ("layout", "steps", "passes"),
    [
        *(("strided<[19, -1], offset: ?>", (1, -1), passes) for passes in PASSES.values()),
        ("strided<[-19, 1], offset: ?>", (-1, 1), {}),
        ("strided<[?, 1], offset: ?>", (-1, 1), {}),
        ("strided<[?, ?], offset: ?>", (-1, -1), {}),
    ],
)
def test_negative_strides(layout, steps, passes):
    function = compiled(module_of(on_views("linalg.matmul", layout, steps)), **passes)["f"]
    arrays = matmul(19, 19, 19).arrays()
    a, b, c = (array[:: steps[0], :: steps[1]] for array in arrays)
    expected = c + a @ b
    function(*arrays)
    np.testing.assert_allclose(c, expected, atol=1e-4)


@each_pass
def test_a_stride_of_zero(passes):
    view = "memref<?x?xf32, strided<[0, 1]>>"
    text = f"""func.func @f(%row: memref<?xf32>, %out: memref<?x?xf32>, %m: index, %n: index) {{
      %rows = memref.reinterpret_cast %row to offset: [0], sizes: [%m, %n], strides: [0, 1]
        : memref<?xf32> to {view}
      linalg.copy ins(%rows : {view}) outs(%out : memref<?x?xf32>)
      func.return
    }}"""
    row, out = np.arange(70, dtype=np.float32), np.zeros((5, 70), np.float32)
    compiled(module_of(text), **passes)["f"](row, out, 5, 70)
    assert (out == row).all()


def hashing(layout):
    return f"""builtin.module attributes {{{layout}}} {{
    func.func @f(%out: memref<64xi32>) {{
      %factor = arith.constant 900000011 : index
      %modulus = arith.constant 997 : index
      linalg.generic {{indexing_maps = [affine_map<(i) -> (i)>], iterator_types = ["parallel"]}}
          outs(%out : memref<64xi32>) {{
      ^bb0(%old: i32):
        %i = linalg.index 0 : index
        %product = arith.muli %i, %factor : index
        %rest = arith.remui %product, %modulus : index
        %new = arith.index_cast %rest : index to i32
        linalg.yield %new : i32
      }}
      func.return
    }}}}"""


@pytest.mark.parametrize("bits", [32, 64])
def test_index_is_as_wide_as_the_data_layout_says(bits):
    module = lowered(module_of(hashing(f"dlti.dl_spec = #dlti.dl_spec<index = {bits} : i32>")))
    assert f"xi{bits}>" in next(str(op) for op in module.walk() if op.name == "arith.remui")
    out = np.zeros(64, np.int32)
    compile_module(module)["f"](out)
    assert out.tolist() == [i * 900000011 % 2**bits % 997 for i in range(64)]


def test_an_index_too_short_for_an_address_is_refused():
    text = """module attributes {dlti.dl_spec = #dlti.dl_spec<index = 32 : i32>} {
      func.func @f() -> memref<8xf32> {
        %m = memref.alloc() {alignment = 64} : memref<8xf32>
        return %m : memref<8xf32>
      }
    }"""
    with pytest.raises(TdxError, match="gives `index` 32 bits"):
        compile_module(text)


def test_index_stays_scalar_where_its_width_is_open():
    cpu = CpuAttr(arch="i686", units={"simd": {"bits": 128}})
    assert "64 or 32 bits" in explain(decide(hashing(""), cpu)).not_vectorized
    module = module_of(hashing(""), cpu)
    vectorize_by_target(module)
    assert "vector<" not in str(module)
    stated = hashing("dlti.dl_spec = #dlti.dl_spec<index = 32 : i32>")
    assert explain(decide(stated, cpu)).not_vectorized is None


def total(element, accesses="[i] []", loops=None):
    return Kernel("sum", accesses, loops or {"i": 4096}, bodies.SUM, (element, element))


@each_pass
@pytest.mark.parametrize("form", ["memref", "dynamic"])
def test_partial_sums_of_f16_do_not_overflow(form, passes):
    # Down a column, and in every lane, all terms have the same sign.
    kernel = total("f16", "[j,i] []", {"i": 64, "j": 64})
    x = np.tile(np.float16([2000, -2000]), (64, 32))
    function = compiled(module_of(kernel.mlir(form)), **passes)["kernel"]
    for terms in (x, np.ascontiguousarray(x.T)):
        out = np.zeros((), np.float16)
        function(terms, out)
        assert out == 0


@pytest.mark.parametrize(("strict_fp", "expected"), [(False, 4096), (True, 256)])
def test_partial_sums_of_bf16_keep_small_terms_across_tiles(strict_fp, expected):
    module = module_of(total("bf16"), strict_fp=strict_fp)
    out = np.zeros((), bfloat16)
    compiled(module, lambda _: TileSizes((3,)))["kernel"](np.ones(4096, bfloat16), out)
    assert out == expected


def test_a_product_of_f16_is_rounded_once():
    kernel = matmul(9, 37, 300, types=("f16", "f16"))
    random = np.random.default_rng(0)
    a, b, c = (random.integers(-9, 10, shape).astype(np.float16) for shape in kernel.shapes)
    a[0], b[:, 0] = 9, 7
    expected = (c + a.astype(np.float64) @ b).astype(np.float16)
    compiled(module_of(kernel))["kernel"](a, b, c)
    assert (c == expected).all()


def test_a_gpu_keeps_the_order_of_a_sum_of_f16():
    decision = decide(total("f16", "[j,i] []", {"i": 64, "j": 64}), load_target("sm_80"))
    assert decision.plan.schedule.order == (0, 1)


def marked(kernel, marker, form="memref"):
    return kernel.mlir(form).replace(
        ") {\n  ^bb0", f") attrs = {{dlti_target.tiled = {marker}}} {{\n^bb0"
    )


WORDS = Kernel(
    "words",
    "[i,k] [k,j] [i,j]",
    {"i": 4, "j": 8, "k": 6},
    bodies.Body(
        ("%product = arith.muli %a, %b : T", "%next = arith.addi %out, %product : T"),
        "out + a * b",
        np.multiply,
        np.add,
    ),
    ("i32", "i32"),
)
ADD = Kernel("add", "[i] [i] [i]", {"i": 100}, bodies.ADD)


@pytest.mark.parametrize(
    ("kernel", "marker", "form"),
    [
        (WORDS, '#dlti_target.tile<block = [4, 8, 1], vector = 1, dot = "i16">', "memref"),
        (WORDS, '{block = array<i64: 4, 8, 1>, vector = 1 : i64, dot = "i16"}', "memref"),
        (WORDS, "#dlti_target.tile<block = [4, 8], vector = 1>", "memref"),
        (WORDS, '#dlti_target.tile<block = [4, 8, 99999999], vector = 1, unit = "x">', "memref"),
        (ADD, "#dlti_target.tile<block = [8], vector = 0>", "memref"),
        (ADD, "#dlti_target.tile<block = [8], vector = 0>", "dynamic"),
    ],
)
def test_a_marker_that_does_not_match_its_op_changes_no_value(kernel, marker, form):
    module = lowered(module_of(marked(kernel, marker, form), DOTS), tile=False)
    assert not any(isinstance(op, GenericOp) for op in module.walk())
    arrays = kernel.arrays()
    expected = kernel.reference(*arrays)
    compile_module(module)["kernel"](*arrays)
    kernel.check(arrays[-1], expected)


@pytest.mark.parametrize(("old", "new"), [("", ""), ("extsi", "extui"), ("16 : i32", "8 : i32")])
def test_a_dot_product_is_used_only_for_the_exact_body(old, new):
    kernel = Kernel(
        "bytes", WORDS.accesses, dict.fromkeys("ijk", 64), bodies.BYTE_MULTIPLY_ADD, ("i8", "i32")
    )
    module = module_of(kernel, DOTS)
    tile_by_target(module)
    assert 'dot = "i16"' in str(module) and old in str(module)
    edited = module_of(str(module).replace(old, new), DOTS)
    vectorize_by_target(edited)
    assert ("vector.bitcast" in str(edited)) == (old == new)


@pytest.mark.parametrize(
    ("marker", "message"),
    [
        ("#dlti_target.tile<block = [0]>", "block/0: expected a positive integer"),
        ("#dlti_target.tile<block = [8], vector = 1>", "expected one of the block's 1 loops"),
        ('#dlti_target.tile<block = [8], dot = "f32">', 'expected "i8" or'),
        ("{blocks = array<i64: 8>}", 'did you mean "block"'),
    ],
)
def test_a_malformed_marker_is_an_error(marker, message):
    with pytest.raises(TdxError, match=message):
        vectorize_by_target(module_of(marked(ADD, marker), CPU))
