"""Small programs in which writing into an init, or not copying it, gives a wrong result."""

import numpy as np
import pytest

from tdx.dialects.dlti_target import target_from_tree
from tdx.native import compile_module
from tests.differential.cases import PIPELINES
from tests.differential.heap import CHECKED_HEAP
from tests.differential.pipeline import run_passes

pytestmark = pytest.mark.needs("mlir")

# Three rows of 70 columns end in a partial vector, whatever the unit. The checked heap fills new
# memory with a pattern, so an init that is not copied shows.
TYPES = """
!x = tensor<3x20xf32>
!w = tensor<20x70xf32>
!y = tensor<3x70xf32>
!s = tensor<48x48xf32>
!half = tensor<21x21xf32>
!small = tensor<5x5xf32>
#transposed = affine_map<(i, j) -> (j, i)>
#same = affine_map<(i, j) -> (i, j)>
#rows = affine_map<(i, j) -> (i)>
"""
X, W, Y, S = (3, 20), (20, 70), (3, 70), (48, 48)
WEIGHTS = (np.arange(20 * 70) % 5 - 2).astype(np.float32).reshape(W)


def updated_corner(s, h):
    result = s.copy()
    result[27:, :21] += h @ s[27:, :21]
    return [result]


def written_vectors(y, v):
    row = 2 * y
    row[0, :16] = [*v[5:], *[7] * 9]
    return [row, 2 * y, np.r_[v[5:10], v[5:]], v]


# The signature, the body, the arguments' shapes, and the results in NumPy.
PROGRAMS = {
    "constant_init": (
        "(%x: !x, %w: !w) -> !y",
        """%ones = arith.constant dense<1.0> : !y
        %y = linalg.matmul ins(%x, %w : !x, !w) outs(%ones : !y) -> !y
        return %y : !y""",
        [X, W],
        lambda x, w: [x @ w + 1],
    ),
    "while_takes_a_tensor_from_outside": (
        "(%a: !y, %b: !y) -> !y",
        """%e = tensor.empty() : !y
        %outer = linalg.add ins(%b, %b : !y, !y) outs(%e : !y) -> !y
        %c0 = arith.constant 0 : index
        %c1 = arith.constant 1 : index
        %c3 = arith.constant 3 : index
        %r:2 = scf.while (%i = %c0, %t = %a) : (index, !y) -> (index, !y) {
          %sum = linalg.add ins(%t, %t : !y, !y) outs(%t : !y) -> !y
          %more = arith.cmpi slt, %i, %c3 : index
          scf.condition(%more) %i, %sum : index, !y
        } do {
        ^bb0(%j: index, %u: !y):
          %next = arith.addi %j, %c1 : index
          scf.yield %next, %outer : index, !y
        }
        return %r#1 : !y""",
        [Y, Y],
        lambda a, b: [4 * b],
    ),
    "resource": (
        "(%x: !x, %b: !y) -> !y",
        """%w = arith.constant dense_resource<weights> : !w
        %y = linalg.matmul ins(%x, %w : !x, !w) outs(%b : !y) -> !y
        return %y : !y""",
        [X, Y],
        lambda x, b: [x @ WEIGHTS + b],
    ),
    "shared_fill": (
        "(%a: !x, %b: !x, %w: !w) -> (!y, !y)",
        """%two = arith.constant 2.0 : f32
        %empty = tensor.empty() : !y
        %twos = linalg.fill ins(%two : f32) outs(%empty : !y) -> !y
        %p = linalg.matmul ins(%a, %w : !x, !w) outs(%twos : !y) -> !y
        %q = linalg.matmul ins(%b, %w : !x, !w) outs(%twos : !y) -> !y
        return %p, %q : !y, !y""",
        [X, X, W],
        lambda a, b, w: [a @ w + 2, b @ w + 2],
    ),
    "init_is_an_input": (
        "(%v: tensor<48xf32>, %s: !s, %g: tensor<16xf32>) -> tensor<48xf32>",
        """%r = linalg.generic {
            indexing_maps = [#rows, #same, affine_map<(i, j) -> (j floordiv 3)>, #rows],
            iterator_types = ["parallel", "reduction"]}
            ins(%v, %s, %g : tensor<48xf32>, !s, tensor<16xf32>) outs(%v : tensor<48xf32>) {
        ^bb0(%old: f32, %a: f32, %b: f32, %sum: f32):
          %ab = arith.addf %a, %b : f32
          %term = arith.mulf %old, %ab : f32
          %new = arith.addf %sum, %term : f32
          linalg.yield %new : f32
        } -> tensor<48xf32>
        return %r : tensor<48xf32>""",
        [(48,), S, (16,)],
        lambda v, s, g: [v + v * (s + g.repeat(3)).sum(1)],
    ),
    "slice_is_input_and_init": (
        "(%s: !s, %h: !half) -> !s",
        """%part = tensor.extract_slice %s[27, 0] [21, 21] [1, 1] : !s to !half
        %new = linalg.matmul ins(%h, %part : !half, !half) outs(%part : !half) -> !half
        %r = tensor.insert_slice %new into %s[27, 0] [21, 21] [1, 1] : !half into !s
        return %r : !s""",
        [S, (21, 21)],
        updated_corner,
    ),
    "read_only_init": (
        "(%a: !s, %b: !s {bufferization.writable = false}) -> !s",
        """%r = linalg.matmul ins(%a, %a : !s, !s) outs(%b : !s) -> !s
        return %r : !s""",
        [S, S],
        lambda a, b: [a @ a + b],
    ),
    "reshaped_init_lives_on": (
        "(%a: !s, %b: !s) -> (!s, tensor<48x6x8xf32>)",
        """%view = tensor.expand_shape %b [[0], [1, 2]] output_shape [48, 6, 8]
            : !s into tensor<48x6x8xf32>
        %r = linalg.matmul ins(%a, %a : !s, !s) outs(%b : !s) -> !s
        return %r, %view : !s, tensor<48x6x8xf32>""",
        [S, S],
        lambda a, b: [a @ a + b, b.reshape(48, 6, 8)],
    ),
    "vectors_written_into_a_part": (
        "(%y: !y, %v: tensor<12xf32>) -> (!y, !y, tensor<12xf32>, tensor<12xf32>)",
        """%zero = arith.constant 0 : index
        %five = arith.constant 5 : index
        %padding = arith.constant 7.0 : f32
        %empty = tensor.empty() : !y
        %twice = linalg.add ins(%y, %y : !y, !y) outs(%empty : !y) -> !y
        %read = vector.transfer_read %v[%five], %padding : tensor<12xf32>, vector<16xf32>
        %row = vector.transfer_write %read, %twice[%zero, %zero] {in_bounds = [true]}
            : vector<16xf32>, !y
        %mask = vector.create_mask %five : vector<16xi1>
        %masked = vector.transfer_write %read, %v[%zero], %mask : vector<16xf32>, tensor<12xf32>
        return %row, %twice, %masked, %v : !y, !y, tensor<12xf32>, tensor<12xf32>""",
        [Y, (12,)],
        written_vectors,
    ),
    "two_results_share_an_init": (
        "(%y: !small) -> (!small, !small)",
        """%three = arith.constant 3.0 : f32
        %empty = tensor.empty() : !small
        %threes = linalg.fill ins(%three : f32) outs(%empty : !small) -> !small
        %p, %q = linalg.generic {
            indexing_maps = [#transposed, #same, #same],
            iterator_types = ["parallel", "parallel"]}
            ins(%y : !small) outs(%threes, %threes : !small, !small) {
        ^bb0(%a: f32, %b: f32, %c: f32):
          %difference = arith.subf %a, %b : f32
          %product = arith.mulf %a, %c : f32
          linalg.yield %difference, %product : f32, f32
        } -> (!small, !small)
        return %p, %q : !small, !small""",
        [(5, 5)],
        lambda y: [y.T - 3, y.T * 3],
    ),
}


@pytest.mark.parametrize(("threads", "masks"), [(1, False), (1, True), (2, True)])
@pytest.mark.parametrize("passes", PIPELINES, ids=",".join)
def test_results_are_those_of_numpy(passes, threads, masks):
    # The wide unit suits any machine, as LLVM splits vectors that are too wide for it.
    unit = {"type": "vector_unit", "bits": 512, "registers": 32, "masks": masks}
    spec = target_from_tree({"type": "cpu", "cores": 2, "units": {"wide": unit}})
    options = f"#dlti_target.options<num_threads = {threads}>"
    attributes = f"attributes {{dlti_target.spec = {spec}, dlti_target.options = {options}}}"
    functions = [
        f"func.func @{name}{signature} {attributes} {{\n{body}\n}}"
        for name, (signature, body, _, _) in PROGRAMS.items()
    ]
    blob = f'weights: "0x04000000{WEIGHTS.tobytes().hex()}"'
    text = "\n".join([TYPES, *functions, f"{{-# dialect_resources: {{builtin: {{{blob}}}}} #-}}"])
    output = run_passes(text, *passes, "lower-target")
    assert "scf.for" in output or "vector<" in output
    library = compile_module(output, threads=threads, optimization=1, clang_arguments=CHECKED_HEAP)
    rng = np.random.default_rng(0)
    for name, (signature, _, shapes, reference) in PROGRAMS.items():
        arrays = [rng.integers(-3, 4, shape).astype(np.float32) for shape in shapes]
        passed = [array.copy() for array in arrays]
        results = library[name].call_in_place(*passed)
        results = results if isinstance(results, tuple) else (results,)
        for result, expected in zip(results, reference(*arrays), strict=True):
            np.testing.assert_array_equal(result, expected, err_msg=name)
        if "writable = false" in signature:
            np.testing.assert_array_equal(passed[-1], arrays[-1], err_msg=name)
