"""`tdx bench`."""

import re
from pathlib import Path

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
    def drop_every_matmul(module):
        for op in [op for op in module.walk() if op.name == "linalg.matmul"]:
            op.parent.erase_op(op)

    monkeypatch.setattr(bench, "optimize_by_target", drop_every_matmul)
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


LONG_SUM = """
func.func @sum(%x: {kind}<100000xbf16>, %z: {kind}<bf16>) {arrow} {{
  {name} linalg.reduce ins(%x : {kind}<100000xbf16>) outs(%z : {kind}<bf16>) dimensions = [0]
    (%a: bf16, %b: bf16) {{
      %square = arith.mulf %a, %a : bf16
      %s = arith.addf %square, %b : bf16
      linalg.yield %s : bf16
    }}
  func.return {result}
}}"""


@pytest.mark.parametrize(
    "text",
    [
        LONG_SUM.format(kind="memref", arrow="", name="", result=""),
        LONG_SUM.format(
            kind="tensor", arrow="-> tensor<bf16>", name="%r =", result="%r : tensor<bf16>"
        ),
    ],
    ids=["memref", "tensor"],
)
def test_a_reordered_sum_is_judged_against_a_precise_one(run, text):
    """The original stops growing at 256, and the true sum is about 33,000."""
    status, printed = run(text=text)
    assert status == 0
    assert float(re.search(r"agree to (\S+) with sums in f64", printed)[1]) < 2**-7


def test_kernels_are_timed_one_by_one_beside_their_estimates(run, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    text = (Path(__file__).parents[3] / "examples" / "mlp.mlir").read_text()
    status, printed = run("--kernels", text=text)
    assert status == 0
    rows = re.findall(r"^ *([\d.]+) .?s +(\d+)% +\d+ +[\d.]+ +\w+.* -> ", printed, re.MULTILINE)
    shares = [int(share) for _, share in rows]
    assert len(shares) >= 2
    assert shares == sorted(shares, reverse=True)
    assert sum(shares) == pytest.approx(100, abs=len(shares))
