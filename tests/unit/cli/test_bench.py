"""`tdx bench`."""

import re

import pytest

from tdx.cli import bench
from tdx.cli.main import main

pytestmark = pytest.mark.needs("mlir")

PROGRAM = """
!m = memref<?x?xf32>
!t = tensor<40xi32>
!column = memref<?xf64, strided<[3], offset: ?>>
func.func @matmul(%a: !m, %b: !m, %c: !m) {
  linalg.matmul ins(%a, %b : !m, !m) outs(%c : !m)
  func.return
}
func.func private @double(%x: !t) -> !t {
  %y = linalg.add ins(%x, %x : !t, !t) outs(%x : !t) -> !t
  func.return %y : !t
}
func.func @caller(%x: !t, %column: !column, %value: f64) -> !t {
  linalg.fill ins(%value : f64) outs(%column : !column)
  %y = func.call @double(%x) : (!t) -> !t
  func.return %y : !t
}
"""


@pytest.fixture
def run(tmp_path, capsys):
    def run(*options, text=PROGRAM):
        path = tmp_path / "program.mlir"
        path.write_text(text)
        status = main(["bench", str(path), "--seconds", "0.001", *options])
        printed = capsys.readouterr()
        return status, printed.out + printed.err

    return run


def test_each_public_function_is_checked_and_timed(run):
    status, printed = run("--sizes", "20")
    assert status == 0
    headings = re.findall(r"^@.*", printed, re.MULTILINE)
    assert headings == ["@matmul(20x20, 20x20, 20x20)", "@caller(40, 20, scalar)"]
    assert len(re.findall(r"transformed +[\d.]+ .?s .* GFLOP/s +\d+% of the peak", printed)) == 2
    assert len(re.findall(r"transformed .* GOP/s", printed)) == 2
    assert printed.endswith("x the speed; results are equal\n")


@pytest.mark.needs("mlir")
def test_function_sizes_target_and_threads_can_be_chosen(run):
    options = "--function matmul --sizes 90,30,30,50,90,50 --target x86-64 --threads 2"
    status, printed = run(*options.split())
    assert status == 0
    assert printed.startswith("@matmul(90x30, 30x50, 90x50) on 2 threads\n")
    assert "@caller" not in printed


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--function double", "no public function 'double'; the file has: matmul, caller"),
        ("--function matmul --sizes 1,2", "has 6 dynamic sizes, but 2 are given"),
        ("--function matmul --sizes 4,5,6,7,4,7", "do not fit together: 4x5, 6x7, 4x7"),
        ("--function caller --target pwr9", "no CPU of this machine's architecture"),
        ("--function matmul --sizes 9000000", "do not fit in memory"),
        ("--threads 0", "num_threads"),
    ],
)
def test_mistakes_end_in_one_line(run, options, message):
    status, printed = run(*options.split())
    assert (status, printed.count("\n")) == (1, 1)
    assert message in printed


def test_a_disagreement_is_an_error(run, monkeypatch):
    class DropEveryMatmul:
        def apply(self, context, module):
            for op in [op for op in module.walk() if op.name == "linalg.matmul"]:
                op.parent.erase_op(op)

    monkeypatch.setitem(bench._PIPELINES, "transformed", (DropEveryMatmul(),))
    status, printed = run("--function", "matmul", "--sizes", "8")
    assert status == 1
    assert re.search(r"@matmul: .* disagrees in \d+ elements of argument 2", printed)


def test_a_crash_is_an_error(run):
    text = """func.func @wild(%a: memref<4xf32>, %i: index) -> f32 {
      %x = memref.load %a[%i] : memref<4xf32>
      func.return %x : f32
    }"""
    assert run("--sizes", str(2**59), text=text) == (
        1,
        "tdx bench: error: @wild crashed on random data, untransformed\n",
    )
