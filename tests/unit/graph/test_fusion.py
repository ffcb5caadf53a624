"""`fuse-by-target` gives the numbers of the program as written, under fast_math too."""

import re

import numpy as np
import pytest

from tdx.graph.dataflow.winograd import matrices
from tdx.native import compile_module
from tdx.passes.attach_target import AttachTargetPass
from tdx.passes.optimize_by_target import optimize_by_target
from tdx.scopes.lowering import lower_target
from tdx.xdsl_gaps.reader import new_context, read_module

pytestmark = pytest.mark.needs("mlir")
RANDOM = np.random.default_rng(0)


def type_of(*shape):
    return f"tensor<{'x'.join(map(str, shape))}xf32>"


def constant(array):
    return f'arith.constant dense<"0x{array.tobytes().hex()}"> : {type_of(*array.shape)}'


def optimized(text, **options):
    """The compiled function `f`, and the text that it was compiled from."""
    module = read_module(text)
    AttachTargetPass(target="x86-64", **options).apply(new_context(), module)
    optimize_by_target(module)
    printed = str(module)
    lower_target(module)
    return compile_module(module, threads=options.get("num_threads", 1))["f"], printed


@pytest.mark.parametrize("outputs", [2, 4])
def test_winograds_matrices_compute_a_correlation(outputs):
    at, g, bt = (np.array(matrix, float) for matrix in matrices(outputs))
    x, w = RANDOM.standard_normal(outputs + 2), RANDOM.standard_normal(3)
    np.testing.assert_allclose(at @ ((g @ w) * (bt @ x)), np.correlate(x, w))


@pytest.mark.parametrize(
    ("batch", "height", "width", "options"),
    [(1, 8, 12, {}), (2, 7, 10, {"memory": "L1:4K-L2:32K", "num_threads": 2}), (3, 3, 13, {})],
)
def test_a_normalized_convolution_under_fast_math(batch, height, width, options):
    x = RANDOM.standard_normal((batch, 48, height, width), "f4")
    w, scale = RANDOM.standard_normal((48, 48, 3, 3), "f4"), RANDOM.standard_normal(48, "f4")
    image, padded = type_of(*x.shape), type_of(batch, 48, height + 2, width + 2)
    text = f"""func.func @f(%x: {type_of(batch, height, width, 48)}) -> {image} {{
      %w = {constant(w)}
      %scale = {constant(scale)}
      %zero = arith.constant 0.0 : f32
      %e = tensor.empty() : {image}
      %t = linalg.transpose ins(%x : {type_of(batch, height, width, 48)}) outs(%e : {image})
          permutation = [0, 3, 1, 2]
      %p = tensor.pad %t low[0, 0, 1, 1] high[0, 0, 1, 1] {{
      ^bb0(%a: index, %b: index, %c: index, %d: index):
        tensor.yield %zero : f32
      }} : {image} to {padded}
      %s = linalg.broadcast ins(%scale : tensor<48xf32>) outs(%e : {image}) dimensions = [0, 2, 3]
      %c = linalg.conv_2d_nchw_fchw ins(%p, %w : {padded}, {type_of(*w.shape)})
          outs(%s : {image}) -> {image}
      %m = linalg.mul ins(%c, %s : {image}, {image}) outs(%e : {image}) -> {image}
      %r = linalg.add ins(%m, %t : {image}, {image}) outs(%e : {image}) -> {image}
      return %r : {image}
    }}"""
    function, printed = optimized(text, fast_math=True, **options)
    wide = np.pad(x.astype("f8"), [(0, 0), (0, 0), (1, 1), (1, 1)])
    windows, scale = (
        np.lib.stride_tricks.sliding_window_view(wide, (3, 3), (2, 3)),
        scale[:, None, None],
    )
    expected = (np.einsum("nchwij,fcij->nfhw", windows, w) + scale) * scale + x
    result = function(np.ascontiguousarray(x.transpose(0, 2, 3, 1)))
    np.testing.assert_allclose(result, expected, atol=1e-4 * abs(expected).max())
    assert "memref<6x6xf32>" in printed or "memref<4x4xf32>" in printed  # Winograd's BT.


ATTENTION = """
!q = tensor<3x101x8xf32>
!k = tensor<3x8x101xf32>
!s = tensor<3x101x101xf32>
!mask = tensor<101x101xf32>
func.func @f(%q: !q, %k: !k, %v: !q, %mask: !mask) -> tensor<101x3x8xf32> {
  %zeros = arith.constant dense<0.0> : !s
  %e = tensor.empty() : !s
  %products = linalg.batch_matmul ins(%q, %k : !q, !k) outs(%zeros : !s) -> !s
  %masks = linalg.broadcast ins(%mask : !mask) outs(%e : !s) dimensions = [0]
  %scores = linalg.add ins(%products, %masks : !s, !s) outs(%e : !s) -> !s
  %p = linalg.softmax dimension(2) ins(%scores : !s) outs(%e : !s) -> !s
  %start = arith.constant dense<0.0> : !q
  %heads = linalg.batch_matmul ins(%p, %v : !s, !q) outs(%start : !q) -> !q
  %f = tensor.empty() : tensor<101x3x8xf32>
  %r = linalg.transpose ins(%heads : !q) outs(%f : tensor<101x3x8xf32>) permutation = [1, 0, 2]
  return %r : tensor<101x3x8xf32>
}"""


@pytest.mark.parametrize(
    "options", [{"strict_fp": True}, {"num_threads": 2}, {"fast_math": True}], ids=str
)
def test_masked_attention_in_tiles_with_a_remainder(options):
    q, v = RANDOM.standard_normal((2, 3, 101, 8), "f4")
    arguments = q, RANDOM.standard_normal((3, 8, 101), "f4"), v
    mask = np.where(np.tri(101, dtype=bool), 0, -np.inf).astype("f4")
    function, printed = optimized(ATTENTION, memory="L1:4K-L2:32K", **options)
    result, expected = function(*arguments, mask), compile_module(ATTENTION)["f"](*arguments, mask)
    np.testing.assert_allclose(result, expected, rtol=0, atol=1e-5 * ("strict_fp" not in options))
    assert "3x101x101" not in printed
    assert ("scf.parallel" in printed) == ("num_threads" in options)


@pytest.mark.parametrize("threads", [1, 2])
def test_an_online_softmax_takes_blocks_that_are_all_masked(threads):
    text = ATTENTION.replace("3x8x101", "3x8x960").replace("101x101", "101x960")
    text = text.replace("%v: !q", "%v: tensor<3x960x8xf32>").replace(
        "!s, !q", "!s, tensor<3x960x8xf32>"
    )
    arguments = [RANDOM.standard_normal(s, "f4") for s in ((3, 101, 8), (3, 8, 960), (3, 960, 8))]
    seen = abs(np.arange(960) - 9 * np.arange(101)[:, None]) < 200
    arguments.append(np.where(seen, 0, -np.inf).astype("f4"))
    function, printed = optimized(text, memory="L1:4K-L2:48K", fast_math=True, num_threads=threads)
    np.testing.assert_allclose(
        function(*arguments), compile_module(text)["f"](*arguments), atol=1e-5
    )
    assert not re.search(r"memref\.(view|alloc).*x960xf32>$", printed, re.MULTILINE)
    assert len(re.findall(r"func.func private @kernel.*x5x", printed)) > 1  # Five blocks of 192.
