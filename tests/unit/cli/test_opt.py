import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tdx.cli.main import main

BIN = Path(sys.executable).parent
LOOP = """func.func @g(%m: memref<4xf32>, %n: index) {
  scf.for %i = %n to %n step %n {
    %a = arith.constant 1.5 : f32
    %b = arith.constant 1.5 : f32
    memref.store %b, %m[%i] : memref<4xf32>
  }
  return
}
"""
GOOD = "func.func @f(%a: i32) -> i32 {\n  return %a : i32\n}\n"
BAD_TYPE = GOOD.replace("return %a : i32", "return %a : tensor<2xf33>")
BAD_RETURN = GOOD.replace("return %a : i32", "return")
BAD_DEVICE = """module attributes {dlti_target.spec = #dlti_target.cpu<cores = 2>} {
  func.func @f() attributes {dlti_target.device = "gpu0"} { return }
}"""


@pytest.fixture
def opt(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(text, *flags, name="in.mlir"):
        Path(name).write_bytes(text.encode())
        status = main(["opt", name, *flags])
        return status, *capsys.readouterr()

    return run


@pytest.mark.parametrize(
    "flags",
    [
        [],
        ["--print-op-generic", "-p", "cse,canonicalize"],
        ["--print-op-generic", "--print-no-properties", "--split-input-file"],
        ["--print-between-passes", "-p", "dce,cse"],
        ["--syntax-highlight"],
    ],
)
def test_prints_what_xdsl_opt_prints(opt, flags):
    text = LOOP + "// -----\n" + GOOD
    ours = opt(text, *flags)
    stock = subprocess.run([BIN / "xdsl-opt", "in.mlir", *flags], capture_output=True, text=True)
    assert ours == (0, stock.stdout, "")


@pytest.mark.parametrize(
    ("text", "flags", "first_line", "column"),
    [
        (BAD_TYPE, [], r"in\.mlir:2:24: error: Expected shape type\.", 24),
        (BAD_RETURN, [], r"in\.mlir:2:3: error: func\.return does not verify: .*", 3),
        (BAD_DEVICE, ["-p", "verify-target"], r"in\.mlir:2:3: error: verify-target: .*gpu0.*", 3),
        (BAD_DEVICE.replace("= 2", "= 0"), [], r"in\.mlir:1:56: error: cores: .* got 0", 56),
        (f"{GOOD}// -----\n{BAD_TYPE}", ["--split-input-file"], r"in\.mlir:6:24: .*", 24),
        (f"{GOOD}// -----\n{BAD_RETURN}", ["--split-input-file"], r"in\.mlir:6:3: .*", 3),
    ],
)
@pytest.mark.parametrize("saved", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")])
def test_an_error_is_a_position_a_line_and_a_caret(opt, text, flags, first_line, column, saved):
    Path("out.mlir").write_text("precious")
    status, _, errors = opt(saved(text), *flags, "-o", "out.mlir")
    message, line, caret = errors.splitlines()
    assert re.fullmatch(first_line, message)
    assert text.splitlines()[int(message.split(":")[1]) - 1] == line
    assert (status, caret) == (1, " " * (column - 1) + "^")
    assert Path("out.mlir").read_text() == "precious"
    assert sorted(os.listdir()) == ["in.mlir", "out.mlir"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["-p", "tile-by-taget"], "did you mean tile-by-target?"),
        (["-p", "verify-target{level=3}"], 'unknown option "level"'),
        (["-p", "cse{"], "Error parsing pass pipeline"),
        (["-o", "no/such/folder.mlir"], "cannot write no/such/folder.mlir: No such file"),
        (["-o", "."], "cannot write .: Is a directory"),
        (["-t", "wat{a=1}"], "while printing"),
    ],
)
def test_a_mistake_in_the_flags_is_named(opt, flags, message):
    status, _, errors = opt(GOOD, *flags)
    assert status == 1
    assert message in errors


def test_a_missing_file_is_named(capsys):
    assert main(["opt", "no/such.mlir"]) == 1
    assert capsys.readouterr().err == "no/such.mlir: error: No such file or directory\n"


def test_output_goes_through_a_link_and_keeps_its_mode(opt):
    Path("real").write_text("old")
    Path("real").chmod(0o640)
    Path("link").symlink_to("real")
    assert opt(GOOD, "-o", "link", name="in.txt") == (0, "", "")
    assert Path("link").is_symlink()
    assert Path("real").stat().st_mode & 0o777 == 0o640
    assert "func.func @f" in Path("real").read_text()


def test_a_file_can_be_rewritten_in_place(opt):
    assert opt(GOOD, "-o", "in.mlir")[0] == 0
    assert Path("in.mlir").read_text().startswith("builtin.module {\n  func.func @f")


def test_other_commands_point_into_the_file_too(tmp_path, capsys):
    path = tmp_path / "a.mlir"
    fill = "linalg.fill ins(%x : f32) outs(%m : memref<4xf32>) return"
    path.write_text(
        BAD_DEVICE.replace("()", "(%x: f32, %m: memref<4xf32>)").replace("return", fill)
    )
    assert main(["explain", str(path)]) == 1
    assert capsys.readouterr().err.startswith(f"{path}:2:3: error: function @f: ")
