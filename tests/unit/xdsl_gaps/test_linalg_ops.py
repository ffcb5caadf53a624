"""`as_generic` and `prints_faithfully`, op by op, against upstream's generalization."""

import itertools
import re
import subprocess

import pytest
from xdsl.context import Context
from xdsl.dialects import arith, builtin, func, math
from xdsl.dialects.linalg import Linalg
from xdsl.dialects.linalg import ops as linalg
from xdsl.parser import Parser
from xdsl.rewriter import Rewriter
from xdsl.utils.exceptions import VerifyException

from tdx.interfaces.errors import TdxError
from tdx.xdsl_gaps.linalg_ops import as_generic, is_structured, prints_faithfully
from tdx.xdsl_gaps.toolchain import find_toolchain

TYPES = ("i1", "i8", "i32", "i64", "f16", "f32", "f64")
PAIRS = list(itertools.product(TYPES, TYPES))
UNSIGNED = "{cast = #linalg.type_fn<cast_unsigned>}"
WINDOW = "{strides = dense<[2, 3]> : tensor<2xi64>, dilations = dense<[3, 2]> : tensor<2xi64>}"
UNIT_WINDOW = "{strides = dense<1> : vector<2xi64>, dilations = dense<1> : vector<2xi64>}"
TRANSPOSED = (
    "[affine_map<(m, n, k) -> (k, m)>, affine_map<(m, n, k) -> (n, k)>, "
    "affine_map<(m, n, k) -> (m, n)>]"
)
CONVOLUTION_RANKS = {
    "conv_2d_nchw_fchw": 4,
    "conv_2d_nhwc_fhwc": 4,
    "conv_2d_nhwc_hwcf": 4,
    "conv_2d_ngchw_fgchw": 5,
    "conv_2d_ngchw_gfchw": 5,
    "conv_2d_nhwgc_gfhwc": 5,
}


def program(name, *operands, front="", back=None, kind="tensor"):
    """One op in a function. An operand is `(rank, element type)`, with no rank for a scalar."""
    types = [e if rank is None else f"{kind}<{'?x' * rank}{e}>" for rank, e in operands]
    *ins, out = types
    if back is None:
        back = f"-> {out}" if kind == "tensor" else ""
    op = (
        f"linalg.{name} {front} ins({', '.join(f'%a{i}' for i in range(len(ins)))} : "
        f"{', '.join(ins)}) outs(%a{len(ins)} : {out}) {back}"
    )
    signature = ", ".join(f"%a{i}: {t}" for i, t in enumerate(types))
    if kind == "memref":
        return f"func.func @f({signature}) {{\n{op}\nreturn\n}}"
    return f"func.func @f({signature}) -> {out} {{\n%r = {op}\nreturn %r : {out}\n}}"


def programs_by_op():
    for name in ("add", "sub", "mul", "max", "min"):
        types = [t for t in TYPES if (name, t) != ("sub", "i1")]
        yield name, [program(name, *[(r, t)] * 3) for t in types for r in (0, 2)]
    for name in ("exp", "log", "sqrt"):
        yield name, [program(name, (1, t), (1, t)) for t in ("f16", "bf16", "f32", "f64")]
    yield "select", [program("select", (2, "i1"), *[(2, t)] * 3) for t in TYPES]
    yield "fill", [program("fill", (None, t), (r, t)) for t in TYPES for r in (0, 3)]
    casts = [(a, b, front) for a, b in PAIRS for front in ("", UNSIGNED)]
    yield "copy", [program("copy", (2, a), (2, b), front=front) for a, b, front in casts]
    yield (
        "matmul",
        [program("matmul", (2, a), (2, "i8"), (2, b), front=front) for a, b, front in casts]
        + [program("matmul", *[(2, t)] * 3, kind="memref") for t in TYPES],
    )
    yield (
        "quantized_matmul",
        [
            program("quantized_matmul", (2, a), (2, "i8"), (None, "i32"), (None, "i32"), (2, b))
            for a, b in itertools.product(("i8", "i16"), ("i16", "i32", "i64", "f32"))
        ],
    )
    yield (
        "pooling_nchw_max",
        [program("pooling_nchw_max", (4, a), (2, "f32"), (4, b), front=WINDOW) for a, b in PAIRS],
    )
    mixes = [("f32", "f32", "f32"), ("i1", "i1", "i1"), ("i8", "i8", "i32"), ("i32", "i8", "i32")]
    mixes += [("i8", "i32", "i32"), ("i64", "i64", "i32"), ("f32", "f16", "f32")]
    for name, rank in CONVOLUTION_RANKS.items():
        yield (
            name,
            [
                program(name, *[(rank, t) for t in mix], front=front)
                for mix in mixes
                for front in (WINDOW, UNIT_WINDOW)
            ],
        )
    yield (
        "transpose",
        [
            program("transpose", (3, "f32"), (3, "f32"), back=f"permutation = {list(order)}")
            for order in list(itertools.permutations(range(3)))[1:]  # Upstream folds the first.
        ],
    )
    subsets = [list(s) for n in (1, 2, 3) for s in itertools.combinations(range(3), n)]
    yield (
        "broadcast",
        [
            program("broadcast", (3 - len(s), "i8"), (3, "i8"), back=f"dimensions = {s}", kind=kind)
            for s in [*subsets, [2, 0]]
            for kind in ("tensor", "memref")
        ],
    )
    body = "(%x: f32, %y: f32) {\n%d = arith.subf %x, %y : f32\nlinalg.yield %d : f32\n}"
    yield (
        "reduce",
        [
            program(
                "reduce",
                (3, "f32"),
                (3 - len(s), "f32"),
                back=f"dimensions = {s} {body}",
                kind=kind,
            )
            for s in subsets
            for kind in ("tensor", "memref")
        ],
    )


PROGRAMS = dict(programs_by_op())
# xDSL reads these in generic form only.
GENERIC_ONLY = [
    program("matmul", *[(2, "f32")] * 3, front=f"indexing_maps = {TRANSPOSED}"),
    program("copy", *[(1, "index")] * 2),
    program("transpose", *[(2, "index")] * 2, back="permutation = [1, 0]"),
    program("conv_2d_nhwc_hwcf", (4, "f16"), (4, "f16"), (4, "f32"), front=WINDOW),
    program("conv_2d_nchw_fchw", (4, "i8"), (4, "i8"), (4, "f32"), front=WINDOW),
]


def parse(text):
    context = Context(allow_unregistered=True)
    for dialect in (builtin.Builtin, func.Func, arith.Arith, math.Math, Linalg):
        context.load_dialect(dialect)
    module = Parser(context, text).parse_module()
    return module, next(filter(is_structured, module.walk()))


def upstream(texts, *flags):
    """What mlir-opt prints for each text."""
    command = [find_toolchain().mlir_opt, "--split-input-file", "--mlir-print-local-scope", *flags]
    done = subprocess.run(command, input="\n// -----\n".join(texts), text=True, capture_output=True)
    assert done.returncode == 0, done.stderr
    return [part.strip() for part in done.stdout.split("// -----")]


def generic_forms(texts):
    # xDSL's `arith.trunci` has no overflow flags.
    printed = upstream(texts, "--mlir-print-op-generic")
    return [re.sub(r'("arith.trunci"\S+) <\S+ = \S+>', r"\1", text) for text in printed]


def meanings(texts):
    return upstream(texts, "--linalg-generalize-named-ops", "--mlir-print-op-generic")


def generalized(text):
    module, op = parse(text)
    Rewriter.replace_op(op, as_generic(op))
    module.verify()
    return str(module)


def test_every_structured_op_of_xdsl_is_compared():
    others = {"linalg.generic", "linalg.yield", "linalg.index"}
    assert {op.name for op in Linalg.operations} - others == {f"linalg.{n}" for n in PROGRAMS}


@pytest.mark.needs("mlir")
@pytest.mark.parametrize("form", ["custom", "generic"])
@pytest.mark.parametrize("name", PROGRAMS)
def test_generalizes_as_upstream_does(name, form):
    texts = PROGRAMS[name]
    if form == "generic":
        texts = generic_forms(texts)
    ours = upstream(map(generalized, texts), "--mlir-print-op-generic")
    for text, mine, theirs in zip(texts, ours, meanings(texts), strict=True):
        assert mine == theirs, text


@pytest.mark.needs("mlir")
def test_forms_that_xdsl_reads_but_cannot_print():
    texts = generic_forms(GENERIC_ONLY)
    assert upstream(map(generalized, texts), "--mlir-print-op-generic") == meanings(texts)
    assert not any(prints_faithfully(parse(text)[1]) for text in texts)


@pytest.mark.needs("mlir")
def test_a_body_that_is_spelled_out_is_kept():
    (text,) = upstream(
        [program("matmul", (2, "i8"), (2, "i8"), (2, "i32"))], "--mlir-print-op-generic"
    )
    text = text.replace("arith.extsi", "arith.extui")
    assert upstream([generalized(text)], "--mlir-print-op-generic") == meanings([text])
    assert not prints_faithfully(parse(text)[1])


@pytest.mark.needs("mlir")
@pytest.mark.parametrize("name", PROGRAMS)
def test_what_prints_faithfully_survives_both_parsers(name):
    texts = generic_forms(PROGRAMS[name])
    texts = [text for text in texts if "cast = " not in text]  # xDSL's verifier rejects those.
    faithful = [text for text in texts if prints_faithfully(parse(text)[1])]
    assert bool(faithful) == (name != "pooling_nchw_max")
    printed = [str(parse(text)[0]) for text in faithful]
    for text in printed:
        parse(text)[0].verify()
    assert meanings(printed) == meanings(faithful)


def test_plain_contractions_print_faithfully():
    assert prints_faithfully(parse(program("matmul", *[(2, "f32")] * 3))[1])
    assert prints_faithfully(parse(PROGRAMS["conv_2d_nhwc_hwcf"][0])[1])


def test_attributes_that_upstream_cannot_read_back_are_not_faithful():
    _, op = parse(program("add", *[(1, "f32")] * 3))
    assert prints_faithfully(op)
    op.attributes["note"] = builtin.UnitAttr()
    assert "attrs =" in str(op)
    assert not prints_faithfully(op)


def test_a_casting_fill_converts_as_signed():
    # MLIR 22 no longer takes this form, which xDSL documents as casting.
    _, op = parse(program("fill", (None, "i8"), (1, "f32")))
    assert [o.name for o in as_generic(op).body.ops] == ["arith.sitofp", "linalg.yield"]
    assert not prints_faithfully(op)


@pytest.mark.parametrize("name", PROGRAMS)
def test_the_original_is_untouched(name):
    module, op = parse(PROGRAMS[name][0])
    before = module.clone()
    generic = as_generic(op)
    assert generic.parent is None
    assert as_generic(generic) is generic
    generic.erase()
    assert module.is_structurally_equivalent(before)
    assert all(use.operation is op for operand in op.operands for use in operand.uses)


def test_other_ops_have_no_generic():
    module, _ = parse(PROGRAMS["add"][0])
    assert as_generic(module) is None
    assert prints_faithfully(module)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (program("copy", (1, "f16"), (1, "bf16")), "no cast from f16 to bf16"),
        (program("copy", (1, "ui8"), (1, "i32")), "no cast from ui8 to i32"),
        (program("sub", *[(1, "i1")] * 3), "no sub of i1 and i1"),
        (program("add", (1, "i8"), (1, "i8"), (1, "i32")), "cannot store i8 in an output of i32"),
    ],
)
def test_element_types_without_a_meaning_are_refused(text, cause):
    with pytest.raises(TdxError, match=re.escape(cause)):
        as_generic(parse(text)[1])


class TestXdslStillNeedsThis:
    def test_pooling_compares_with_the_window(self):
        _, op = parse(program("pooling_nchw_max", (4, "f32"), (2, "f32"), (4, "f32"), front=WINDOW))
        assert tuple(op.body.ops.first.operands) == op.body.block.args[:2]

    def test_booleans_are_added_modulo_two(self):
        assert isinstance(parse(program("add", *[(1, "i1")] * 3))[1].body.ops.first, arith.AddiOp)

    def test_copy_does_not_cast(self):
        assert len(parse(program("copy", (1, "i8"), (1, "i32")))[1].body.ops) == 1

    def test_widening_matmul_does_not_verify(self):
        module, _ = parse(program("matmul", (2, "i8"), (2, "i8"), (2, "i32")))
        with pytest.raises(VerifyException):
            module.verify()

    def test_matmul_prints_without_its_maps(self):
        _, op = parse(
            program("matmul", *[(2, "f32")] * 3, front=f"{{indexing_maps = {TRANSPOSED}}}")
        )
        assert "affine_map" not in str(op)
        assert not prints_faithfully(op)

    def test_reduce_and_broadcast_have_no_maps(self):
        assert not hasattr(linalg.ReduceOp, "get_indexing_maps")
        assert not hasattr(linalg.BroadcastOp, "get_indexing_maps")
