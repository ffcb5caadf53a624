"""The benchmarks run, and their checks can fail. Nothing here depends on a time."""

import re
import subprocess
import sys
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

from benchmarks.kernel import FUNCTION, WrongResult
from benchmarks.speed.contestants import PEERS, Trial
from benchmarks.speed.results import Result
from benchmarks.suites import KERNELS, MAIN, OTHER
from tdx.native import compile_module

SMALL = [
    replace(k, loops={loop: min(size, 3 + n) for n, (loop, size) in enumerate(k.loops.items())})
    for k in KERNELS.values()
]


def run(module, *arguments):
    command = [sys.executable, "-m", f"benchmarks.{module}", *arguments]
    return subprocess.run(command, cwd=Path(__file__).parents[3], capture_output=True, text=True)


def rows(done):
    assert done.returncode == 0, done.stderr
    return [line[2:-2].split(" | ") for line in done.stdout.splitlines() if line.startswith("| ")]


def test_names_are_unique():
    assert len(KERNELS) == len(MAIN) + len(OTHER)


@pytest.mark.needs("mlir")
@pytest.mark.parametrize("form", ["memref", "tensor", "dynamic"])
def test_each_reference_agrees_with_upstreams_lowering(form):
    texts = (kernel.mlir(form).replace(f"@{FUNCTION}", f"@{kernel.name}") for kernel in SMALL)
    library = compile_module("".join(texts), optimization=0)
    for kernel in SMALL:
        arrays = kernel.arrays()
        expected = kernel.reference(*arrays)
        result = library[kernel.name](*arrays)
        kernel.check(result if form == "tensor" else arrays[-1], expected)


@pytest.mark.needs("mlir")
def test_the_c_of_each_body_agrees_with_its_reference():
    for kernel in {kernel.body: kernel for kernel in SMALL}.values():
        assert PEERS["clang"].seconds(Trial(kernel, 0)) > 0


def test_each_blas_call_agrees_with_its_reference():
    for kernel in SMALL:
        assert (PEERS["openblas"].seconds(Trial(kernel, 0)) is None) == (kernel.blas is None)


@pytest.mark.parametrize("name", ["sgemm_deep", "dot", "matmul_i8_nt", "row_max"])
@pytest.mark.parametrize("error", [1, np.nan])
def test_one_wrong_element_is_caught(name, error):
    kernel = KERNELS[name]
    arrays = kernel.arrays()
    expected = np.asarray(kernel.reference(*arrays))
    output = expected.astype(arrays[-1].dtype)
    kernel.check(output, expected)
    expected.flat[-1] += error
    with pytest.raises(WrongResult):
        kernel.check(output, expected)


def test_a_wrong_result_gets_no_time():
    result = Result(SMALL[0])
    result.measure("idle", lambda: Trial(SMALL[0], 0).time(lambda *arrays: lambda: None))
    assert (result.seconds, result.rate("idle")) == ({}, "wrong")


@pytest.mark.needs("mlir")
def test_speed_beside_peers(tmp_path):
    chart = tmp_path / "speed.svg"
    draws = ["--chart", chart] if find_spec("matplotlib") else []
    header, row = rows(run("speed", "sgemm_tiny", "--seconds=0", *draws))
    assert {"clang -O3", "MLIR affine", "tdx"} <= set(header)
    assert all(re.fullmatch(r"[0-9.]+[%x]?", cell) for cell in row[1:]), row
    if draws:
        assert "sgemm_tiny" in ElementTree.parse(chart).getroot().itertext()


@pytest.mark.needs("mlir")
def test_speed_of_forms():
    _, row = rows(run("speed", "sgemm_tiny", "--seconds=0", "--forms"))
    assert [cell[-1] for cell in row[2:]] == ["x"] * 3


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["sgem_large"], 'did you mean "sgemm_large"'),
        (["--peers=gcc"], "unknown peer 'gcc'"),
        (["--peers=none", "--chart=speed.svg"], "needs one"),
    ],
)
def test_speed_refuses_bad_arguments(arguments, message):
    done = run("speed", *arguments)
    assert done.returncode == 2
    assert message in done.stderr


@pytest.mark.needs("mlir")
def test_compile_time():
    _, *figures = rows(run("compile_time", "--quick"))
    assert len(figures) == 16
    assert all(re.search(r"[0-9]|not installed", figure[1]) for figure in figures)
