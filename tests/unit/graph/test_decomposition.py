"""Softmax, pack and unpack: read in Python, decomposed, compiled and compared with NumPy."""

import numpy as np
import pytest

from tdx.graph.decomposition import decompose
from tdx.native import compile_module
from tdx.passes.lower_target import LowerTargetPass
from tdx.passes.tile_by_target import TileByTargetPass
from tdx.passes.vectorize_by_target import VectorizeByTargetPass
from tdx.xdsl_gaps.linalg_ops import is_structured, written_name
from tdx.xdsl_gaps.reader import Reader, SourceError, new_context, read_module, read_verified
from tdx.xdsl_gaps.reader.source import Source
from tdx.xdsl_gaps.writer import write_module
from tests.mlir_opt import mlir_opt

# The plain shape, the order of its outer axes, the tiled axes and their tiles.
LAYOUTS = {
    "whole": ((16, 24), (0, 1), (0, 1), (8, 4)),
    "padded": ((13, 30), (1, 0), (1, 0), (8, 4)),
    "cycle": ((3, 10, 5), (2, 0, 1), (1,), (4,)),
    "untiled": ((3, 5), (1, 0), (), ()),
}
CASES = [(name, dynamic) for name in LAYOUTS for dynamic in ("", "plain", "packed", "plain_packed")]


def packed(plain, order, tiled, tiles):
    tile_of = dict(zip(tiled, tiles, strict=True))
    amounts = [(0, -size % tile_of.get(axis, 1)) for axis, size in enumerate(plain.shape)]
    padded = np.pad(plain, amounts, constant_values=-1)
    split = [(size // tile_of.get(a, 1), tile_of.get(a, 1)) for a, size in enumerate(padded.shape)]
    axes = [2 * a for a in order] + [2 * a + 1 for a in tiled]
    untiled = [2 * a + 1 for a in range(plain.ndim) if a not in tiled]
    result = padded.reshape(np.ravel(split)).transpose(axes + untiled)
    return np.ascontiguousarray(result.reshape(result.shape[: len(axes)]))


def relayouts(name, dynamic):
    shape, order, tiled, tiles = LAYOUTS[name]
    shapes = {"plain": shape, "packed": packed(np.zeros(shape), order, tiled, tiles).shape}
    plain, tiled_type = (
        f"tensor<{''.join('?x' if kind in dynamic else f'{size}x' for size in sizes)}f32>"
        for kind, sizes in shapes.items()
    )
    sizes = ", ".join(f"%t{tile}" if "packed" in dynamic else str(tile) for tile in tiles)
    layout = (
        f"outer_dims_perm = {list(order)} inner_dims_pos = {list(tiled)} inner_tiles = [{sizes}]"
    )
    padding = "padding_value(%pad : f32)" * (name == "padded" or name == "cycle")
    return f"""
    func.func @pack_{name}_{dynamic}(%x: {plain}, %y: {tiled_type}, %t4: index, %t8: index)
        -> {tiled_type} {{
      %pad = arith.constant -1.0 : f32
      %r = linalg.pack %x {padding} {layout} into %y : {plain} -> {tiled_type}
      return %r : {tiled_type}
    }}
    func.func @unpack_{name}_{dynamic}(%y: {tiled_type}, %x: {plain}, %t4: index, %t8: index)
        -> {plain} {{
      %r = linalg.unpack %y {layout} into %x : {tiled_type} -> {plain}
      return %r : {plain}
    }}"""


def softmax(name, type, axis):
    is_tensor = type.startswith("tensor")
    result = f"-> {type}" * is_tensor
    return f"""
    func.func @{name}(%x: {type}, %y: {type}) {result} {{
      {"%r =" * is_tensor} linalg.softmax dimension({axis})
          ins(%x : {type}) outs(%y : {type}) {result}
      return {f"%r : {type}" * is_tensor}
    }}"""


SOFTMAXES = {
    "rows": ("tensor<5x37xf32>", (5, 37), 1),
    "vector": ("tensor<37xf32>", (37,), 0),
    "middle": ("tensor<?x?x3xf32>", (2, 9, 3), 1),
    "buffers": ("memref<?x37xf32>", (5, 37), 0),
}
TEXT = "".join(
    [relayouts(*case) for case in CASES]
    + [softmax(name, type, axis) for name, (type, _, axis) in SOFTMAXES.items()]
)


def read_alone(text):
    module = Reader(new_context(), text, "a.mlir").parse_module()
    module.verify()
    return module


@pytest.fixture(scope="module")
def library():
    module = read_alone(TEXT)
    decompose(module)
    module.verify()
    return compile_module(module)


@pytest.mark.needs("mlir")
def test_they_print_as_they_were_read():
    assert mlir_opt(write_module(read_alone(TEXT))).stdout == mlir_opt(TEXT).stdout


@pytest.mark.needs("mlir")
@pytest.mark.parametrize(("name", "dynamic"), CASES)
def test_pack_and_unpack(library, name, dynamic):
    shape, *layout = LAYOUTS[name]
    plain = np.arange(np.prod(shape), dtype=np.float32).reshape(shape)
    tiles = packed(plain, *layout)
    pack, unpack = (library[f"{op}_{name}_{dynamic}"] for op in ("pack", "unpack"))
    np.testing.assert_array_equal(pack(plain, np.zeros_like(tiles), 4, 8), tiles)
    np.testing.assert_array_equal(unpack(tiles, np.zeros_like(plain), 4, 8), plain)


def check_softmax(function, name):
    _, shape, axis = SOFTMAXES[name]
    x = (np.random.default_rng(0).normal(size=shape) - 300).astype(np.float32)
    x.flat[1] = -np.inf
    y = np.full_like(x, 7)
    result = function(x, y)
    powers = np.exp(x.astype(np.float64) - x.max(axis, keepdims=True))
    expected = powers / powers.sum(axis, keepdims=True)
    np.testing.assert_allclose(y if name == "buffers" else result, expected, rtol=1e-5)


@pytest.mark.needs("mlir")
@pytest.mark.parametrize("name", SOFTMAXES)
def test_softmax(library, name):
    check_softmax(library[name], name)


@pytest.mark.needs("mlir")
def test_the_passes_transform_them():
    text = softmax("rows", "tensor<5x37xf32>", 1) + relayouts("padded", "")
    module = read_alone(text)
    for step in (TileByTargetPass(), VectorizeByTargetPass(), LowerTargetPass()):
        step.apply(new_context(), module)
    names = {op.name for op in module.walk()}
    assert "vector.load" in names
    assert not names & {"linalg.softmax", "linalg.pack", "linalg.unpack"}
    compiled = compile_module(module)
    check_softmax(compiled["rows"], "rows")
    plain = np.arange(13 * 30, dtype=np.float32).reshape(13, 30)
    tiles = packed(plain, *LAYOUTS["padded"][1:])
    np.testing.assert_array_equal(compiled["pack_padded_"](plain, 0 * tiles, 4, 8), tiles)
    np.testing.assert_array_equal(compiled["unpack_padded_"](tiles, 0 * plain, 4, 8), plain)


def test_the_nests_keep_the_name_that_was_written():
    module = read_module(softmax("f", "tensor<4xf32>", 0))
    decompose(module)
    assert {written_name(op) for op in module.walk() if is_structured(op)} == {"linalg.softmax"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (softmax("f", "tensor<4xf32>", 1), "no such dimension"),
        (relayouts("whole", "").replace("16x24", "17x24"), "2 tiles of 8 do not fit"),
        (relayouts("whole", "").replace("pos = [0, 1]", "pos = [0, 0]"), "distinct dimensions"),
    ],
    ids=["dimension", "tiles", "axes"],
)
def test_a_mistake_is_named(text, message):
    with pytest.raises(SourceError, match=message):
        read_verified(Source.from_text(text, "a.mlir"), new_context())
