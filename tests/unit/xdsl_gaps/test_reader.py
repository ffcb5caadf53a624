"""Each gap is tested twice: that stock xDSL still has it, and that our reader and writer do not."""

import io
import math
import random
import struct

import pytest
from xdsl.dialects.linalg.ops import GenericOp
from xdsl.parser import Parser
from xdsl.utils.exceptions import ParseError, VerifyException

from tdx.xdsl_gaps.generic_syntax import keep_generics_parsable
from tdx.xdsl_gaps.reader import Source, SourceError, new_context, read_module, source
from tdx.xdsl_gaps.reader.limits import MAX_ATTRIBUTE_DEPTH, MAX_REGION_DEPTH
from tdx.xdsl_gaps.writer import write_module
from tests.mlir_opt import mlir_opt


def stock(text):
    return Parser(new_context(), text).parse_module()


def holding(attribute):
    return f"module attributes {{test.value = {attribute}}} {{}}"


def bytes_of(module):
    return module.attributes["test.value"].data.data


UPSTREAM_ONLY = [
    '#dlti.map<#dlti.dl_entry<"a", 1 : i32>, "b" = 2 : i32>',
    "#dlti.dl_spec<#dlti.dl_entry<index, 32 : i32>>",
    '#dlti.dl_spec<"dlti.function_pointer_alignment" = '
    "#dlti.function_pointer_alignment<32, function_dependent = true>>",
    '#llvm.target<triple = "x86_64-unknown-linux", chip = "znver5">',
    '#llvm.target<triple = "x86_64-unknown-linux", chip = "", features = <["+avx2", "-fma"]>>',
    '#llvm.target<chip = "", triple = "aarch64", features = #llvm.target_features<["+sve"]>>',
    '#nvvm.target<chip = "sm_80">',
    "#rocdl.target",
    '#dlti.map<"gr\\C3\\B6\\C3\\9Fe" = 1>',
]


@pytest.mark.parametrize("attribute", UPSTREAM_ONLY)
def test_stock_xdsl_rejects_upstream_attribute(attribute):
    with pytest.raises(Exception, match=r"not registered|Expected '='|key must be"):
        stock(holding(attribute))


@pytest.mark.needs("mlir")
@pytest.mark.parametrize("attribute", UPSTREAM_ONLY)
def test_upstream_attribute_passes_through_unchanged(attribute):
    ours = write_module(read_module(holding(attribute)))
    assert mlir_opt(ours).stdout == mlir_opt(holding(attribute)).stdout


def test_the_colon_of_mlir_19_becomes_an_equals_sign():
    text = holding('#dlti.target_system_spec<"CPU" : #dlti.target_device_spec<"a" = 1>>')
    with pytest.raises(ParseError):
        stock(text)
    assert '"CPU" = #dlti.target_device_spec<"a" = 1 : i64>' in write_module(read_module(text))


MISREAD = {
    "dense<0xFF800000> : tensor<2xf32>": struct.pack("<2f", -math.inf, -math.inf),
    "dense<[1.0, 0x7FA00001]> : vector<2xf32>": struct.pack("<fI", 1, 0x7FA00001),
    "dense<0x3C00> : tensor<f16>": struct.pack("<e", 1),
    "dense<(0x3F800000, 0x40000000)> : tensor<complex<f32>>": struct.pack("<2f", 1, 2),
    'dense<"0x05"> : tensor<3xi1>': b"\xff\x00\xff",
}


@pytest.mark.parametrize(("attribute", "data"), MISREAD.items())
def test_constant_that_stock_xdsl_misreads(attribute, data):
    assert bytes_of(stock(holding(attribute))) != data
    assert bytes_of(read_module(holding(attribute))) == data


@pytest.mark.parametrize(
    "attribute",
    ["dense<[0.0, -0.0]> : tensor<2xf32>", "dense<[1.0, 16777216.0]> : tensor<2xf32>"],
)
def test_constant_that_stock_xdsl_misprints(attribute):
    module = stock(holding(attribute))
    assert bytes_of(stock(str(module))) != bytes_of(module)
    assert bytes_of(stock(write_module(module))) == bytes_of(module)


def random_constants():
    generator = random.Random(7)
    edges = {
        "f16": ["0x7C00", "0x7E01", "0x0001", "-0.0", "0.0", "65504.0", "0.1"],
        "bf16": ["0xFF80", "0x7FC1", "0x0001", "-0.0", "0.0", "3.0e38", "0.1"],
        "f32": ["0xFF800000", "0x7FA00001", "-0.0", "0.0", "16777216.0", "1.0e-45", "0.1"],
        "f64": ["0x7FF0000000000001", "-0.0", "0.0", "1.0e+300", "9007199254740992.0", "0.1"],
        "i1": ["true", "false"],
        "i4": ["-8", "7", "-1"],
        "i8": ["-128", "255", "0x7F", "0"],
        "ui16": ["65535", "0"],
        "i64": ["-9223372036854775808", "18446744073709551615", "1"],
        "index": ["-1", "4096"],
    }
    for element_type, values in edges.items():
        yield f"dense<> : tensor<0x{element_type}>"
        for value in values:
            yield f"dense<{value}> : tensor<3x70x{element_type}>"
        for columns in (1, 2, 5, 60):
            for _ in range(3):
                rows = [", ".join(generator.choices(values, k=columns)) for _ in range(2)]
                yield f"dense<[[{rows[0]}], [{rows[1]}]]> : tensor<2x{columns}x{element_type}>"


@pytest.mark.needs("mlir")
def test_constants_mean_to_upstream_what_they_meant_before():
    text = holding(f"[{', '.join(random_constants())}]")
    canonical = mlir_opt(text).stdout
    for written in (text, canonical):
        ours = write_module(read_module(written))
        assert mlir_opt(ours).stdout.split("dense") == canonical.split("dense")


TWO_RESULTS = """
func.func @f(%a: tensor<4xf32>) -> (tensor<4xf32>, tensor<4xf32>) {
  %0:2 = linalg.generic {
      indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i)>],
      iterator_types = ["parallel"], test.note = 1} outs(%a, %a : tensor<4xf32>, tensor<4xf32>) {
  ^bb0(%x: f32, %y: f32):
    linalg.yield %y, %x : f32, f32
  } -> RESULTS
  return %0#0, %0#1 : tensor<4xf32>, tensor<4xf32>
}"""
AS_UPSTREAM = TWO_RESULTS.replace("RESULTS", "(tensor<4xf32>, tensor<4xf32>)")
AS_XDSL = TWO_RESULTS.replace("RESULTS", "tensor<4xf32>, tensor<4xf32>")


def only_generic(module):
    (generic,) = (op for op in module.walk() if isinstance(op, GenericOp))
    return generic


def test_a_generic_with_two_results_is_read_and_then_suits_stock_xdsl():
    with pytest.raises(ParseError):
        stock(AS_UPSTREAM)
    assert len(only_generic(stock(str(read_module(AS_UPSTREAM)))).results) == 2


def test_a_pass_can_keep_its_generics_parsable():
    module = stock(AS_XDSL)
    with pytest.raises(ParseError):
        stock(str(module))
    keep_generics_parsable(module)
    assert stock(str(module.clone())).is_structurally_equivalent(stock(AS_XDSL))


def test_other_keys_beside_the_indexing_maps_are_kept():
    assert "test.note" not in only_generic(stock(AS_XDSL)).attributes
    assert "test.note" in only_generic(read_module(AS_XDSL)).attributes


def test_a_transposed_matmul_keeps_its_maps():
    text = """func.func @f(%a: memref<4x4xf32>) {
      linalg.matmul {indexing_maps = [affine_map<(i, j, k) -> (k, i)>,
        affine_map<(i, j, k) -> (k, j)>, affine_map<(i, j, k) -> (i, j)>]}
        ins(%a, %a : memref<4x4xf32>, memref<4x4xf32>) outs(%a : memref<4x4xf32>)
      return
    }"""
    assert "(d2, d0)" not in str(stock(text))
    assert "(d2, d0)" in write_module(read_module(text))


def test_text_outside_ascii_is_read_back():
    printed = str(stock('func.func private @"größe"() attributes {"é" = "ü"}'))
    with pytest.raises(ParseError):
        stock(printed)
    assert read_module(printed).ops.first.attributes["é"].data == "ü"


def test_an_undefined_value_is_reported_where_it_is_used():
    text = "func.func @f() -> i32 {\n  return %typo : i32\n}"
    with pytest.raises(ParseError, match=":3:2"):
        stock(text)
    with pytest.raises(SourceError, match=":2:10: error: %typo is not defined"):
        read_module(text)


def test_ops_know_their_place_in_the_text():
    text = 'module {\n\n  "test.op"() : () -> ()\n  "test.op"() : () -> () loc("m.py":7:1)\n}'
    assert str(stock(text).ops.first.location) == "loc(unknown)"
    locations = [str(op.location) for op in read_module(text, "a.mlir").walk()]
    assert locations == ['loc("a.mlir":1:1)', 'loc("a.mlir":3:3)', 'loc("m.py":7:1)']


def nested_loops(depth):
    loops = "".join(f"scf.for %i{n} = %c to %c step %c {{" for n in range(depth - 1))
    return f"func.func @f(%c: index) {{ {loops} {'}' * (depth - 1)} return }}"


def nested_generic_ops(depth):
    return '"test.op"() ({' * depth + '"test.termop"() : () -> ()' + "}) : () -> ()" * depth


def nested_maps(depth):
    return holding('#dlti.map<"a" = ' * (depth - 1) + "1" + ">" * (depth - 1))


def chained_aliases(depth):
    lines = [f"#a{n} = [#a{n - 1}]" for n in range(2, depth + 1)]
    return "\n".join(["#a1 = 1", *lines, holding(f"#a{depth}")])


@pytest.mark.parametrize(
    ("build", "limit"),
    [
        (nested_loops, MAX_REGION_DEPTH),
        (nested_generic_ops, MAX_REGION_DEPTH),
        (nested_maps, MAX_ATTRIBUTE_DEPTH),
        (chained_aliases, MAX_ATTRIBUTE_DEPTH),
    ],
)
def test_nesting_works_up_to_the_limit_and_is_refused_past_it(build, limit):
    assert write_module(read_module(build(limit))).startswith("builtin.module")
    with pytest.raises(SourceError, match=f"may nest {limit} deep at most"):
        read_module(build(limit + 1))


def test_stock_xdsl_overflows_the_stack():
    with pytest.raises(RecursionError):
        stock(nested_loops(1000))


DOUBLING = "#a0 = 1\n" + "".join(f"#a{n + 1} = [#a{n}, #a{n}]\n" for n in range(60))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (DOUBLING + holding("#a60"), "may expand to 16 MiB at most"),
        (holding("dense<" + "[" * 5000), "nests too deeply"),
        (holding("tuple<" * 5000), "nests too deeply"),
        (holding("dense<[1, 2]> : tensor<3xi32>"), "does not fit"),
        (holding("dense<> : tensor<3xi32>"), "takes 12 bytes, not 0"),
        (holding("dense<0x1FFFF> : tensor<f16>"), "not a bit pattern of f16"),
        (holding('dense<"1234"> : tensor<i8>'), "after 0x"),
        (holding('#llvm.target<chip = "a">'), "needs a triple"),
        (holding('#llvm.target<triple = "a", cpu = "b">'), "got cpu"),
        (holding('#dlti.map<"a" = 1, "a" = 2>'), "duplicate DLTI entry key"),
    ],
    ids=lambda value: value[:40],
)
def test_refusal(text, message):
    with pytest.raises(SourceError, match=rf"^a\.mlir:\d+:\d+: error: .*{message}"):
        read_module(text, "a.mlir")


def test_a_long_line_is_cut_round_the_caret():
    with pytest.raises(SourceError) as caught:
        read_module(holding("[" + "1, " * 5000 + "? \x1b[2J" + " " * 5000))
    _, line, caret = str(caught.value).split("\n")
    assert line[caret.index("^")] == "?"
    assert len(line) < 220
    assert "\x1b" not in line


def test_a_byte_order_mark_and_crlf_make_no_difference():
    saved = "\ufeffmodule {\r\n}\r\n".encode()
    with pytest.raises(ParseError):
        stock(saved)
    assert load(saved).text == "module {\n}\n"


def load(content):
    return Source.from_stream(io.BytesIO(content), "a")


def test_other_encodings_and_large_files_are_refused(monkeypatch):
    with pytest.raises(SourceError, match="a: error: the file is not UTF-8"):
        load("module {}".encode("utf-16"))
    monkeypatch.setattr(source, "MAX_IR_BYTES", 1 << 20)
    assert len(load(b" " * (1 << 20)).text) == 1 << 20
    with pytest.raises(SourceError, match=r"a: error: .* a file may hold 1 MiB at most"):
        load(b" " * (2 << 20))


def test_flags_that_xdsl_lacks_are_dropped():
    text = """func.func @f(%a: i32) {
      %b = "arith.trunci"(%a) <{overflowFlags = #arith.overflow<none>}> : (i32) -> i8
      %c = "arith.addi"(%a, %a) <{overflowFlags = #arith.overflow<nsw>}> : (i32, i32) -> i32
      func.return
    }"""
    with pytest.raises(VerifyException, match="overflowFlags"):
        stock(text).verify()
    module = read_module(text)
    module.verify()
    assert "overflow<nsw>" in write_module(module)
