import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tdx.cli.main import main
from tdx.xdsl_gaps.toolchain import find_toolchain

BIN = Path(sys.executable).parent
EXAMPLES = Path(__file__).parents[3] / "examples"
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
    text = (EXAMPLES / "mlp.mlir").read_text() + "// -----\n" + GOOD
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


LACKING = {
    "batch_matmul": "linalg.batch_matmul ins(%b, %b : !b, !b) outs(%b : !b)",
    "matvec": "linalg.matvec ins(%m, %v : !m, !v) outs(%v : !v)",
    "map": "linalg.map { arith.addf } ins(%v, %v : !v, !v) outs(%v : !v)",
    "elementwise": "linalg.elementwise kind=#linalg.elementwise_kind<tanh> "
    "ins(%v : !v) outs(%v : !v)",
    "short reduce": "linalg.reduce { arith.addf } ins(%m : !m) outs(%v : !v) dimensions = [0]",
    "transposed matmul": "linalg.matmul indexing_maps = [affine_map<(i, j, k) -> (k, i)>, "
    "affine_map<(i, j, k) -> (k, j)>, affine_map<(i, j, k) -> (i, j)>] "
    "ins(%m, %m : !m, !m) outs(%m : !m)",
    "default strides": "linalg.conv_2d_nhwc_hwcf ins(%i, %i : !i, !i) outs(%i : !i)",
    "softmax": "linalg.softmax dimension(0) ins(%v : !v) outs(%v : !v)",
    "memref.copy": "memref.copy %v, %v : !v to !v",
    "late location": "linalg.copy ins(%v : !v) outs(%v : !v) loc(#loc1)",
}


@pytest.mark.needs("mlir")
@pytest.mark.parametrize("op", LACKING.values(), ids=LACKING)
def test_the_pipe_in_the_error_brings_the_file_in(opt, op):
    text = f"""!v = memref<4xf32>\n!m = memref<4x4xf32>\n!b = memref<2x4x4xf32>
    !i = memref<1x1x1x1xf32>
    func.func @f(%v: !v, %m: !m, %b: !b, %i: !i)
        attributes {{dlti_target.spec = #dlti_target.cpu<cores = 2>}} {{
      {op}
      return
    }}
    #loc1 = loc("model.py":3:4)"""
    status, _, errors = opt(text, name="it's $(a) file.mlir")
    assert status == 1
    Path("mlir-opt").symlink_to(find_toolchain().mlir_opt)
    path = os.pathsep.join([os.getcwd(), str(BIN), os.environ["PATH"]])
    done = subprocess.run(
        ["bash", "-o", "pipefail", "-c", errors.splitlines()[-1]],
        env=os.environ | {"PATH": path},
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stderr) == (0, "")
    assert "#dlti_target.cpu<cores = 2>" in done.stdout
    assert re.search(r"linalg\.generic|linalg\.softmax|memref\.copy", done.stdout)
