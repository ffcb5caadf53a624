"""Calls give the same results on this machine and under emulation."""

from functools import partial

import ml_dtypes
import numpy as np
import pytest

from tdx.interfaces.errors import TdxError
from tdx.native import compile_emulated, compile_module

pytestmark = pytest.mark.needs("mlir")

MODULE = """
!view = memref<?x?xf32, strided<[?, ?], offset: ?>>
!t = tensor<?xf64>
!odd = memref<3xi32, strided<[2], offset: 1>>
func.func @matmul(%a: memref<?x?xf32>, %b: memref<?x3xf32>, %c: memref<?x3xf32>) {
  linalg.matmul ins(%a, %b : memref<?x?xf32>, memref<?x3xf32>) outs(%c : memref<?x3xf32>)
  return
}
func.func @select(%from: !view, %to: !view) {
  memref.copy %from, %to : !view to !view
  return
}
func.func @fill(%x: i32, %to: !odd) {
  linalg.fill ins(%x : i32) outs(%to : !odd)
  return
}
func.func @main(%a: tensor<?xf64>, %b: tensor<?xf64>, %n: index)
    -> (tensor<?xf64>, index, tensor<?xf64>, f64) {
  %e = tensor.empty(%n) : tensor<?xf64>
  %s = linalg.add ins(%a, %b : !t, !t) outs(%e : !t) -> !t
  %p = linalg.mul ins(%s, %b : !t, !t) outs(%b : !t) -> !t
  %c = arith.constant 2.5 : f64
  return %p, %n, %s, %c : tensor<?xf64>, index, tensor<?xf64>, f64
}
func.func @constant() -> tensor<2xi8> {
  %c = arith.constant dense<[1, -2]> : tensor<2xi8>
  return %c : tensor<2xi8>
}
func.func @"fresh buffer"(%x: f32) -> memref<f32> {
  %m = memref.alloc() : memref<f32>
  memref.store %x, %m[] : memref<f32>
  return %m : memref<f32>
}
func.func @scalars(%h: f16, %b: bf16, %flag: i1) -> (f16, bf16, i1) {
  %h2 = arith.mulf %h, %h : f16
  %b2 = arith.addf %b, %b : bf16
  %true = arith.constant true
  %not = arith.xori %flag, %true : i1
  return %h2, %b2, %not : f16, bf16, i1
}
func.func @narrow(%x: tensor<?xf32>) -> (tensor<?xf16>, tensor<?xbf16>, tensor<?xf32>) {
  %h = arith.truncf %x : tensor<?xf32> to tensor<?xf16>
  %b = arith.truncf %x : tensor<?xf32> to tensor<?xbf16>
  %w = arith.extf %h : tensor<?xf16> to tensor<?xf32>
  return %h, %b, %w : tensor<?xf16>, tensor<?xbf16>, tensor<?xf32>
}
func.func @math(%x: f32, %n: i32) -> (f32, f32, i32, i32) {
  %erf = math.erf %x : f32
  %exp = math.exp %x : f32
  %power = math.ipowi %n, %n : i32
  %floor = arith.floordivsi %power, %n : i32
  return %erf, %exp, %power, %floor : f32, f32, i32, i32
}
func.func @vectors(%v: vector<4xf32>) { return }
func.func private @hidden() { return }
"""

COMPILERS = [
    pytest.param(compile_module, id="host"),
    *(
        pytest.param(partial(compile_emulated, arch=arch), id=arch, marks=pytest.mark.needs("qemu"))
        for arch in ("aarch64", "riscv64")
    ),
]


@pytest.fixture(scope="module", params=COMPILERS)
def library(request):
    return request.param(MODULE)


def numbers(*shape, dtype=np.float32):
    return np.arange(np.prod(shape), dtype=dtype).reshape(shape)


@pytest.mark.parametrize("rows", [0, 1, 5])
def test_memrefs_of_dynamic_size_are_written_in_place(library, rows):
    a, b, c = numbers(rows, 4), numbers(4, 3), np.ones((rows, 3), np.float32)
    assert library["matmul"](a, b, c) is None
    np.testing.assert_array_equal(c, a @ b + 1)


def test_views_may_have_any_strides(library):
    source, whole = numbers(3, 4), np.zeros((9, 9), np.float32)
    library["select"](source.T[::-1], whole[1:9:2, 2:5])
    np.testing.assert_array_equal(whole[1:9:2, 2:5], source.T[::-1])
    assert whole.sum() == source.sum()


def test_static_offset_is_that_of_the_first_element(library):
    whole = np.zeros(7, np.int32)
    library["fill"](7, whole[1::2])
    assert whole.tolist() == [0, 7, 0, 7, 0, 7, 0]


@pytest.mark.parametrize("size", [0, 5])
def test_tensors_are_values(library, size):
    a, b = numbers(2 * size, dtype=float)[::2], numbers(size, dtype=float) + 1
    before = b.copy()
    product, n, total, constant = library["main"](a, b, size)
    np.testing.assert_array_equal(b, before)
    np.testing.assert_array_equal(total, a + b)
    np.testing.assert_array_equal(product, (a + b) * b)
    assert (n, constant) == (size, 2.5)


def test_constant_and_allocated_results(library):
    assert library["constant"]().tolist() == [1, -2]
    assert library["fresh buffer"](1.5) == np.array(1.5)


def test_narrow_scalars(library):
    assert library["scalars"](1.5, ml_dtypes.bfloat16(-3), False) == (2.25, -6, True)


def test_narrowing_rounds_as_numpy_does(library):
    bits = np.random.default_rng(0).integers(0, 2**32, 20_000, np.uint32)
    ties = np.concatenate([bits & 0xFFFF0000 | 0x8000, bits & 0xFFFFE000 | 0x1000])
    x = np.concatenate([bits.view("f4"), ties.view("f4"), np.float32([0, -0.0, np.inf, 65520])])
    x = x[~((x != 0) & (abs(x) < np.finfo("f4").tiny))]  # AVX-512's bf16 conversion flushes these
    half, brain, wide = library["narrow"](x)
    with np.errstate(all="ignore"):
        np.testing.assert_array_equal(half, x.astype("f2"))
        np.testing.assert_array_equal(brain.astype("f4"), x.astype(ml_dtypes.bfloat16).astype("f4"))
        np.testing.assert_array_equal(wide, x.astype("f2").astype("f4"))


def test_math(library):
    assert library["math"](1.0, 3) == pytest.approx((0.8427008, np.e, 27, 9))


def read_only(array):
    array.flags.writeable = False
    return array


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("hidden", (), "no public function 'hidden' in the module; it has: matmul, select"),
        ("vectors", (), "@vectors: vector<4xf32> cannot be an argument or a result"),
        ("fill", (1,), r"@fill takes 2 arguments \(i32, memref.*\), not 1"),
        ("fill", (1.5, None), "argument 0 of @fill is i32, but got float"),
        ("fill", (2**31, None), "2147483648 is outside"),
        ("fill", (1, [1, 2, 3]), "argument 1 .* got list"),
        ("fill", (1, np.zeros(3)), "holds float64, not int32"),
        ("fill", (1, np.zeros(3, ">i4")), "holds >i4, not int32"),
        ("fill", (1, np.zeros(4, "i4")), r"has shape \(4,\)"),
        ("fill", (1, np.zeros(3, "i4")), r"byte strides \(4,\), not \(8,\)"),
        ("fill", (1, read_only(np.zeros(6, "i4")[::2])), "read-only"),
        ("fill", (1, np.zeros(25, "u1")[1:].view("i4")[::2]), "not aligned"),
        ("matmul", (numbers(4, 2).T, numbers(4, 3), numbers(2, 3)), "argument 0 .* strides"),
        ("math", ("1", 2), "got str, which is no number"),
    ],
)
def test_wrong_calls_are_refused(library, name, arguments, message):
    with pytest.raises(TdxError, match=message):
        library[name](*arguments)


def test_an_output_may_not_overlap_another_argument(library):
    a, out = numbers(3, 3), np.zeros((3, 3), np.float32)
    with pytest.raises(TdxError, match="arguments 0 and 2 of @matmul overlap"):
        library["matmul"](a, a.copy(), a)
    library["matmul"](a, a, out)
    np.testing.assert_array_equal(out, a @ a)


def test_sizes_that_disagree_are_refused_before_anything_is_written(library):
    out = np.zeros((4, 3), np.float32)
    with pytest.raises(TdxError, match=r"@matmul.* sizes"):
        library["matmul"](numbers(8, 8), numbers(8, 3), out)
    assert not out.any()
