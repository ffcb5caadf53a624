"""Files that only upstream can parse or verify come out with the meaning that they had."""

import subprocess

import pytest
from xdsl.parser import Parser

from tdx.cli.main import main
from tdx.xdsl_gaps.reader import Source, SourceError, new_context, read_verified
from tdx.xdsl_gaps.toolchain import find_tool
from tdx.xdsl_gaps.writer import write_module
from tests.mlir_opt import mlir_opt

pytestmark = pytest.mark.needs("mlir")


def function(body):
    return f"""func.func private @callee(index) -> f32
func.func @f(%m: memref<4x64xf32>, %t: tensor<4xf32>, %x: f32, %n: index) {{
  {body}
  return
}}"""


def read(text):
    return read_verified(Source.from_text(text, "a.mlir"), new_context())


def canonical(text):
    return mlir_opt(text, "--allow-unregistered-dialect", "--mlir-print-local-scope").stdout


ONLY_UPSTREAM = "memref.copy %m, %m : memref<4x64xf32> to memref<4x64xf32>"
NEED_MLIR_OPT = {
    "no parser": ONLY_UPSTREAM,
    "other syntax": "%r = scf.for %i = %n to %n step %n iter_args(%a = %x) -> f32 "
    "{scf.yield %a : f32}",
    "unknown op": "%g = tensor.generate { ^bb0(%i: index): %v = func.call @callee(%i) "
    ": (index) -> f32 tensor.yield %v : f32 } : tensor<4xf32>",
    "other verifier": "%p = tensor.pad %t low[%n] high[1] { ^bb0(%i: index): "
    "tensor.yield %x : f32 } : tensor<4xf32> to tensor<9xf32>",
    "other property": "vector.print %x : f32 punctuation <comma>",
    "semi-affine map": "%a = affine.apply affine_map<(i)[s] -> (i mod s)>(%n)[%n]",
    "semi-affine type": "%a = memref.alloc()[%n] "
    ": memref<4xf32, affine_map<(i)[s] -> (i floordiv s)>>",
    "NaN payload": "%a = arith.constant 0x7FA00001 : f32 %b = arith.constant 0xFC01 : f16",
    "f80": "%a = arith.constant 0x3FFF8000000000000001 : f80 %b = arith.constant 0x3 : f80 "
    "%c = arith.constant dense<[-0.0, 0x7FFEFFFFFFFFFFFFFFFF, 4.0]> : tensor<3xf80>",
    "f128": "%a = arith.constant 0.1 : f128 %c = arith.constant 0x3FFB999999999999999999999999999A "
    ": f128 %b = arith.constant dense<[1.5, 2.0]> : tensor<2xf128>",
    "wide integers": "%a = arith.constant dense<[1, -1180591620717411303424]> : tensor<2xi128>",
    "strings": '"my.op"() {a = dense<["a", "b"]> : tensor<2x!my.s>, b = dense<"c"> : tensor<!my.s>}'
    " : () -> ()",
    "sparse": "%a = arith.constant sparse<[[1]], [2.0]> : tensor<4xf32>",
    "typed string": '"my.op"() {a = "text" : i32, b = distinct[0]<1>} : () -> ()',
    "float list": '"my.op"() {a = array<f32: 0x7FA00001, 1.0>} : () -> ()',
    "fused location": '"my.op"() : () -> () loc(fused<"why">["a.py":1:2 to :9])',
}
PURE_PYTHON = {
    "unknown dialect": '%r = "my.op"(%x) {a = #my.a<[1, "]>"]>, b = #my<b 2>} : (f32) -> !my.t<4>',
    "call inside": '"my.op"() ({ "my.end"() : () -> () }, { func.call @callee(%n) : (index) -> f32 '
    '"my.end"() : () -> () }) : () -> ()',
    "late alias": '"my.op"() : () -> () loc(#late)',
    "attribute on a loop": '"scf.for"(%n, %n, %n) ({ ^bb0(%i: index): scf.yield }) {my.note = 1} '
    ": (index, index, index) -> ()",
    "attribute on a branch": '%c = arith.constant true "scf.if"(%c) ({ scf.yield }, {}) {my.note} '
    ": (i1) -> ()",
    "attribute on a view": '%d = "memref.dim"(%m, %n) {my.note} '
    ": (memref<4x64xf32>, index) -> index",
    "quiet NaN": "%a = arith.constant 0xFFC00000 : f32 %b = arith.constant 1.0e20 : f32",
}


@pytest.mark.parametrize("body", NEED_MLIR_OPT.values(), ids=NEED_MLIR_OPT)
def test_what_needs_mlir_opt(body, monkeypatch, tmp_path):
    text = function(body)
    assert canonical(write_module(read(text))) == canonical(text)
    monkeypatch.setenv("TDX_LLVM_BIN", str(tmp_path))
    with pytest.raises(SourceError, match=r"(?s)a\.mlir:[34]:\d+: error: .*tdx needs mlir-opt"):
        read(text)


@pytest.mark.parametrize("body", PURE_PYTHON.values(), ids=PURE_PYTHON)
def test_what_does_not(body, monkeypatch, tmp_path):
    text = function(body) + '\n#late = loc("model.py":3:4)'
    with monkeypatch.context() as patch:
        patch.setenv("TDX_LLVM_BIN", str(tmp_path))
        printed = write_module(read(text))
    assert canonical(printed) == canonical(text)


def test_a_string_that_is_never_closed_is_refused_at_once():
    with pytest.raises(SourceError, match="1:16: error: End of file reached"):
        read(f'"my.op"() {{a = "{"text " * 1000}')


def test_stock_xdsl_loses_a_nans_payload():
    assert (
        "7fa00001" not in str(Parser(new_context(), "0x7FA00001 : f32").parse_attribute()).lower()
    )


def test_an_alias_inside_unknown_text_is_written_out():
    text = (
        '#one = 1 : i8 // #two\n!t = i4\n#two = [#one, !t]\n"my.op"() {a = #my.a<#two>} : () -> ()'
    )
    assert "#my.a<[1 : i8, i4]>" in write_module(read(text))


@pytest.mark.parametrize("text", ["", "// Nothing.\n", "#unused = 1"])
def test_a_file_without_ops_is_an_empty_module(text):
    assert not list(read(text).ops)


DESCRIBED = """#l1 = #dlti_target.memory<size = 32768>
#cpu = #dlti_target.cpu<cores = 2,
                        memory = {L1 = #l1}>
func.func private @callee(index) -> f32
func.func @f(%m: memref<4x64xf32>, %n: index) attributes {dlti_target.spec = #cpu} {
  %r = dlti_target.scope <override = {cores = 1}> -> f32 {
    dlti_target.scope <spec = #cpu> { // }
      BODY
    }
    %v = call @callee(%n) : (index) -> f32
    dlti_target.yield %v : f32
  }
  return
}"""


def test_descriptions_and_scopes_survive():
    generic = '"memref.copy"(%m, %m) : (memref<4x64xf32>, memref<4x64xf32>) -> ()'
    direct, through = (read(DESCRIBED.replace("BODY", op)) for op in (generic, ONLY_UPSTREAM))
    assert through.is_structurally_equivalent(direct)
    lines = [op.location.line.data for op in through.walk() if op.name.endswith(("copy", "call"))]
    assert lines == [8, 10]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            function(f"{ONLY_UPSTREAM}\n  %y = arith.addi %x, %x : f32"),
            r"4:8: error: 'arith\.addi'",
        ),
        (function("vector.print %x : f33"), "3:16: error: custom op 'vector.print'"),
        (function("linalg.matmull"), "3:3: error: Operation linalg.matmull is not registered"),
        (function('"dlti_target.scop"() : () -> ()'), "3:4: error: .* is not registered"),
        (function(f'{ONLY_UPSTREAM}\n  "stencil.return"() : () -> ()'), "4:3: error: stencil"),
        (
            function(f'{ONLY_UPSTREAM}\n"my.op"() {{a = #dlti_target.cpu<cores = 0>}} : () -> ()'),
            "4:33: error: cores: expected a positive integer",
        ),
        (
            DESCRIBED.replace("BODY", f"{ONLY_UPSTREAM}\n%y = arith.addf %n, %n : index"),
            "9:6: error",
        ),
    ],
    ids=["after a gap", "in a gap", "no such op", "ours", "xDSL's", "description", "in a scope"],
)
def test_a_mistake_is_reported_in_the_users_file(text, message):
    with pytest.raises(SourceError, match=rf"^a\.mlir:{message}"):
        read(text)


def test_lines_count_from_the_start_of_a_split_file(tmp_path, capsys):
    wrong = function(f"{ONLY_UPSTREAM}\n  %y = arith.addi %x, %x : f32")
    (tmp_path / "a.mlir").write_text(f"// Only a comment.\n// -----\n{wrong}")
    assert main(["opt", "--split-input-file", str(tmp_path / "a.mlir")]) == 1
    first, line, *_ = capsys.readouterr().err.splitlines()
    assert "a.mlir:6:8: error" in first
    assert line == "  %y = arith.addi %x, %x : f32"


def test_linalg_inside_an_unknown_op_is_transformed(tmp_path, capsys):
    row = "memref<64xf32, strided<[1], offset: ?>>"
    (tmp_path / "a.mlir").write_text(
        function(f"""scf.forall (%i) in (4) {{
          %r = memref.subview %m[%i, 0] [1, 64] [1, 1] : memref<4x64xf32> to {row}
          linalg.fill ins(%x : f32) outs(%r : {row})
        }}""")
    )
    passes = "attach-target{target=haswell},tile-by-target,vectorize-by-target"
    assert main(["opt", "-p", passes, str(tmp_path / "a.mlir")]) == 0
    printed = canonical(capsys.readouterr().out)
    assert "vector.store" in printed.partition("scf.forall")[2]


def test_bytecode(tmp_path, capsys, monkeypatch):
    text = function(f"{ONLY_UPSTREAM} %w = arith.constant dense_resource<w> : tensor<100xi8>")
    text += f'{{-# dialect_resources: {{builtin: {{w: "0x04000000{"1F" * 100}"}}}} #-}}'
    path = tmp_path / "a.mlirbc"
    command = [find_tool("mlir-opt"), "--emit-bytecode", "-o", path]
    subprocess.run(command, input=text.encode(), check=True)
    assert main(["opt", str(path)]) == 0
    assert mlir_opt(capsys.readouterr().out).stdout == mlir_opt(text).stdout

    path.write_bytes(path.read_bytes()[:60])
    assert main(["opt", str(path)]) == 1
    assert "a.mlirbc: error: mlir-opt must read this bytecode" in capsys.readouterr().err
    monkeypatch.setenv("TDX_LLVM_BIN", str(tmp_path))
    assert main(["opt", str(path)]) == 1
    assert "no mlir-opt 22" in capsys.readouterr().err
