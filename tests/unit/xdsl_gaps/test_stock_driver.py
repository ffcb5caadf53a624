"""Stock `xdsl-opt` changes programs, unless it runs a pass of tdx.

Each test runs it both ways. Once the run without tdx is right too, the correction can go.
"""

import subprocess
import sys
from pathlib import Path

import pytest
from xdsl.xdsl_opt_main import xDSLOptMain

from tdx.cli.main import main
from tdx.xdsl_gaps.reader import read_module
from tdx.xdsl_gaps.resources import constant_bytes
from tdx.xdsl_gaps.toolchain import find_tool
from tdx.xdsl_gaps.writer import write_module
from tests.unit.xdsl_gaps.test_linalg_ops import TRANSPOSED, WINDOW, program
from tests.unit.xdsl_gaps.test_resources import ONE, OTHER, constants, with_weights

WITH_TDX = ("-p", "verify-target")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "in.mlir"


def run(path, text, *flags, output="out.mlir"):
    path.write_text(text)
    xDSLOptMain(args=[str(path), "-o", str(path.with_name(output)), *flags]).run()
    return path.with_name(output).read_text()


CHANGED = {
    "infinity": "%c = arith.constant dense<0xFF800000> : tensor<2xf32>",
    "large floats": "%c = arith.constant dense<[1.0, 16777216.0]> : tensor<2xf32>",
    "signed zero": "%c = arith.constant dense<[0.0, -0.0]> : tensor<2xf32>",
    "packed bits": '%c = arith.constant dense<"0x05"> : tensor<3xi1>',
    "maps": program("matmul", *[(2, "f32")] * 3, front=f"{{indexing_maps = {TRANSPOSED}}}"),
}


@pytest.mark.parametrize("text", CHANGED.values(), ids=CHANGED)
def test_the_meaning_survives_two_runs(path, text):
    def meaning(*flags):
        return write_module(read_module(run(path, run(path, text, *flags), *flags)))

    assert meaning(*WITH_TDX) == write_module(read_module(text)) != meaning()


def test_a_pooling_printed_with_its_body(path):
    text = program("pooling_nchw_max", (4, "f32"), (2, "f32"), (4, "f32"), front=WINDOW)
    right = write_module(read_module(text))
    assert write_module(read_module(run(path, text, "--print-op-generic", *WITH_TDX))) == right
    assert '"arith.maximumf"(%0, %1)' in run(path, text, "--print-op-generic")


@pytest.mark.parametrize(
    ("flags", "survive"), [(WITH_TDX, True), (("-f", "tdx", "-t", "tdx"), True), ((), False)]
)
def test_weights_of_one_name_in_a_split_file(path, flags, survive):
    text = f"{with_weights(ONE, 'split')}// -----\n{with_weights(OTHER, 'split')}"
    last = run(path, text, "--split-input-file", *flags).split("// -----")[1]
    assert (OTHER.hex() in last.lower()) == survive
    if survive:
        assert [constant_bytes(value) for value in constants(read_module(last))] == [OTHER] * 2


def test_the_output_may_be_the_input(path):
    assert "@f" in run(path, "func.func private @f()", *WITH_TDX, output=path.name)
    with pytest.raises(Exception, match="Could not parse"):
        run(path, "func.func private @f()", output=path.name)
    assert path.read_text() == ""


@pytest.mark.parametrize(("flags", "left"), [(WITH_TDX, "precious"), ((), "")])
def test_a_failed_run_leaves_the_output(path, flags, left):
    path.with_name("out.mlir").write_text("precious")
    with pytest.raises(Exception, match="Expected argument"):
        run(path, "func.func private @f(f33)", *flags)
    assert path.with_name("out.mlir").read_text() == left


def through_upstream():
    options = f'executable="{find_tool("mlir-opt")}" arguments="--mlir-print-op-generic"'
    return f"mlir-opt{{{options}}}"


@pytest.mark.needs("mlir")
@pytest.mark.parametrize("pipeline", ["{},verify-target", "verify-target,{}"])
def test_the_meaning_survives_the_mlir_opt_pass(path, pipeline):
    text = f"{CHANGED['infinity']}\n{with_weights(ONE, 'upstream')}"

    def values(passes):
        module = read_module(run(path, text, "-p", passes.format(through_upstream())))
        return [constant_bytes(value) for value in constants(module)]

    assert values(pipeline) == [b"\x00\x00\x80\xff" * 2, ONE, ONE]
    assert "4.28657869e+09" in run(path, CHANGED["infinity"], "-p", through_upstream())


@pytest.mark.needs("mlir")
def test_tdx_opt_keeps_weights_through_the_mlir_opt_pass(path, capsys):
    path.write_text(with_weights(OTHER, "own"))
    assert main(["opt", str(path), "-p", through_upstream()]) == 0
    assert OTHER.hex() in capsys.readouterr().out.lower()
    assert main(["opt", str(path), "-p", through_upstream().replace("mlir-print", "no")]) == 1
    assert "Unknown command line argument '--no-op-generic'" in capsys.readouterr().err


@pytest.mark.parametrize(("last", "is_exact"), [("verify-target", True), ("cse", False)])
def test_what_is_printed_between_passes(path, capsys, last, is_exact):
    text = f'{CHANGED["signed zero"]}\n"test.op"(%c) : (tensor<2xf32>) -> ()'
    run(path, text, "-p", f"cse,{last}", "--print-between-passes")
    shown = capsys.readouterr().out
    assert shown.startswith("IR after cse:")
    assert ("0x0000000000000080" in shown) == is_exact


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
@pytest.mark.parametrize("redirection", [">/dev/full", ">&-"])
def test_output_that_cannot_be_written_is_one_line(redirection):
    command = f'"{sys.executable}" -m xdsl.tools.xdsl_opt -p verify-target {redirection}'
    done = subprocess.run(
        command, shell=True, input="module {}", capture_output=True, text=True, check=False
    )
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert done.stderr.startswith("error: cannot write")
