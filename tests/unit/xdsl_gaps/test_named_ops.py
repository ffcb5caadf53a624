"""Every row of the table of named ops, read by tdx, against upstream's own generalization."""

import pytest
from xdsl.dialects.linalg import ops as linalg

from tdx.xdsl_gaps.linalg.bodies import BINARY, UNARY
from tdx.xdsl_gaps.linalg.table import NAMED_OPS
from tdx.xdsl_gaps.linalg_ops import as_generic, is_structured, written_name
from tdx.xdsl_gaps.reader import Reader, SourceError, new_context, read_module
from tdx.xdsl_gaps.writer import write_module
from tests.unit.xdsl_gaps.test_linalg_ops import TRANSPOSED, UNSIGNED, meanings, program, upstream


def einsum_programs(name, entry):
    *words, out = entry.loops.split()[1:]
    windows = sum(letter.isupper() for letter in words[0])
    fronts = [""]
    if "strides" in entry.keys:
        fronts.append(
            f"{{strides = dense<{[2, 3, 5][:windows]}> : tensor<{windows}xi64>, "
            f"dilations = dense<{[7, 11, 13][:windows]}> : vector<{windows}xi64>}}"
        )
    if "cast" in entry.keys:
        fronts.append(UNSIGNED)
    mixes = [("i8", "i32"), ("i64", "i16")]
    if not entry.unsigned:
        mixes += [("f32", "f32"), ("bf16", "f32"), ("i8", "f32")]
    for front in fronts:
        for narrow, wide in mixes:
            inputs = [(None, "i32") if word == "_" else (len(word), narrow) for word in words]
            yield program(name, *inputs, (len(out.strip(".")), wide), front=front)


def function_programs(name, function, front="", count=None):
    if function in BINARY:
        types = [t for t, op in zip(("f32", "i16", "i1"), BINARY[function], strict=True) if op]
        return [program(name, *[(2, t)] * 3, front=front) for t in types]
    if function == "select":
        return [program(name, (1, "i1"), *[(1, "f16")] * 3, front=front)]
    return [program(name, (r, t), (r, t), front=front) for r, t in ((0, "f64"), (2, "bf16"))]


def maps(loops, *results):
    return f"indexing_maps = [{', '.join(f'affine_map<({loops}) -> ({r})>' for r in results)}]"


def kind(function):
    return f"kind = #linalg.elementwise_kind<{function}>"


F1, F2, F3 = ((rank, "f32") for rank in (1, 2, 3))
SUBTRACT = "{\n%d = arith.subf %x, %y : f32\nlinalg.yield %d : f32\n}"
TWO_REDUCTIONS = """func.func @f(%a: tensor<8x4xf32>, %b: tensor<8x4xi32>, %x: tensor<4xf32>,
    %y: tensor<4xi32>) -> (tensor<4xf32>, tensor<4xi32>) {
  %r:2 = linalg.reduce ins(%a, %b : tensor<8x4xf32>, tensor<8x4xi32>)
      outs(%x, %y : tensor<4xf32>, tensor<4xi32>) dimensions = [0]
    (%p: f32, %q: i32, %u: f32, %v: i32) {
      %s = arith.addf %p, %u : f32
      %t = arith.maxsi %q, %v : i32
      linalg.yield %s, %t : f32, i32
    }
  return %r#0, %r#1 : tensor<4xf32>, tensor<4xi32>
}"""
SPECIAL = {
    "elementwise": [
        text
        for function in (*UNARY, *BINARY, "square", "reciprocal", "select")
        for text in function_programs("elementwise", function, kind(function))
    ]
    + [
        program(
            "elementwise", F1, F2, F2, front=f"{kind('sub')} {maps('i, j', 'j', 'j, i', 'i, j')}"
        )
    ],
    "map": [
        program(
            "map", F2, F2, F2, front="{ arith.subf {fastmath = #arith.fastmath<nnan>} }", back=""
        ),
        program("map", F1, (1, "f64"), front="{ arith.extf }", back="", kind="memref"),
        program("map", F2, F2, F2, back=f"(%x: f32, %y: f32, %o: f32) {SUBTRACT}"),
    ],
    "reduce": [
        program("reduce", F3, F1, front="{ arith.subf }", back="dimensions = [0, 2]"),
        program("reduce", F2, F1, back=f"dimensions = [1] (%x: f32, %y: f32) {SUBTRACT}"),
        TWO_REDUCTIONS,
    ],
    "copy": [
        program("copy", (1, "index"), (1, "i32")),
        program("copy", (1, "i8"), F1, front=UNSIGNED),
        program("copy", (1, "index"), (1, "index"), kind="memref"),
    ],
    "fill": [program("fill", (None, t), (2, t)) for t in ("f32", "index")],
    "fill_rng_2d": [program("fill_rng_2d", (None, "f64"), (None, "f64"), (None, "i32"), F2)],
    "transpose": [program("transpose", *[(3, "index")] * 2, back="permutation = [1, 2, 0]")],
    "broadcast": [program("broadcast", F1, F3, back="dimensions = [0, 2]")],
    "contract": [
        program("contract", F3, F1, F2, front=maps("k, i, j", "i, k, j", "k", "j, i")),
        program(
            "contract",
            (1, "i8"),
            (1, "i8"),
            (0, "i32"),
            front=f"{maps('k', 'k', 'k', '')} {UNSIGNED}",
        ),
    ],
}
MORE = {
    "matvec": [program("matvec", *[(rank, "complex<f32>") for rank in (2, 1, 1)])],
    "matmul": [
        program("matmul", F2, F2, F2, front=f"indexing_maps = {TRANSPOSED}"),
        program("matmul", F1, F2, F2, front=maps("m, n, k", "k", "k, n", "m, n")),
    ],
    "batch_matmul": [
        program("batch_matmul", F2, F3, F3, front=maps("b, m, n, k", "m, k", "b, n, k", "b, m, n"))
    ],
    "batch_reduce_matmul": [
        program(
            "batch_reduce_matmul",
            F3,
            F3,
            F2,
            front=maps("b, m, n, k", "b, k, m", "b, k, n", "m, n"),
        )
    ],
}


def programs(name):
    entry = NAMED_OPS[f"linalg.{name}"]
    if name in SPECIAL:
        return SPECIAL[name]
    if entry.loops:
        return [*einsum_programs(name, entry), *MORE.get(name, [])]
    return function_programs(name, entry.compute)


CASES = [(name, text) for name in NAMED_OPS for text in programs(name.removeprefix("linalg."))]
TEXTS = [text for _, text in CASES]


def read_alone(text):
    """In pure Python: `read_module` would turn to mlir-opt for what the table lacks."""
    module = Reader(new_context(), text, "a.mlir").parse_module()
    module.verify()
    return module, next(filter(is_structured, module.walk()))


@pytest.mark.needs("mlir")
@pytest.mark.parametrize("syntax", ["own", "generic"])
def test_every_named_op_means_what_it_means_upstream(syntax):
    texts = TEXTS if syntax == "own" else upstream(TEXTS, "--mlir-print-op-generic")
    printed = []
    for (name, _), text in zip(CASES, texts, strict=True):
        module, op = read_alone(text)
        assert written_name(op) == name
        printed.append(write_module(module))
    for text, ours, theirs in zip(TEXTS, meanings(printed), meanings(TEXTS), strict=True):
        assert ours == theirs, text


@pytest.mark.parametrize("name", ["matmul", "fill", "conv_2d_nchw_fchw", "add", "reduce"])
def test_an_op_that_xdsl_gets_right_keeps_its_class(name):
    text = next(text for text in programs(name) if "f32" in text and "xi8" not in text)
    assert read_alone(text)[1].name == f"linalg.{name}"


def test_the_written_name_survives_cloning_and_generalizing():
    module, op = read_alone(programs("batch_matmul")[0])
    assert isinstance(op, linalg.GenericOp)
    assert written_name(next(filter(is_structured, module.clone().walk()))) == "linalg.batch_matmul"
    _, op = read_alone(program("matmul", F2, F2, F2))
    assert written_name(as_generic(op)) == "linalg.matmul"


def test_attributes_stay_on_the_op():
    text = program("broadcast", F1, F3, back="dimensions = [0, 2] {test.note}")
    assert "test.note" in write_module(read_alone(text)[0])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (program("matvec", F2, F1), "linalg.matvec takes 2 ins, not 1"),
        (program("tanh", (1, "i8"), (1, "i8")), "there is no tanh of i8"),
        (program("contract", F2, F2, F2), "needs indexing_maps"),
        (program("transpose", F2, F2, back="permutation = [0, 0]"), "distinct dimensions below 2"),
        (
            program("pooling_ncw_sum", F3, F1, F3, front="{strides = dense<1> : tensor<2xi64>}"),
            "must be a dense list of 1 integers",
        ),
    ],
)
def test_an_op_without_a_meaning_is_refused_at_its_place(text, message):
    with pytest.raises(SourceError, match=f"a.mlir:2:1: error: .*{message}"):
        read_module(text, "a.mlir")
