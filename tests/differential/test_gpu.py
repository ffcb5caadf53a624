"""Output for a GPU suits upstream's GPU passes, and is right when run in sequence."""

import re

import pytest

from tdx.native import compile_module
from tdx.sources import load_target
from tests.differential.copies import BUFFERIZE
from tests.differential.kernels import convolution, matmul
from tests.differential.pipeline import run_passes
from tests.mlir_opt import mlir_opt

pytestmark = pytest.mark.needs("mlir")

TO_GPU = ("--gpu-map-parallel-loops", "--convert-parallel-loops-to-gpu", "--gpu-kernel-outlining")
TENSOR_MATMUL = """
!t = tensor<200x200xf32>
func.func @kernel(%a: !t, %b: !t, %c: !t) -> !t attributes {SPEC} {
  %r = linalg.matmul ins(%a, %b : !t, !t) outs(%c : !t) -> !t
  func.return %r : !t
}
"""


def tiled(text):
    return run_passes(text, "tile-by-target", "lower-target")


def assert_becomes_kernels(text, *first_passes):
    launched = mlir_opt(text, *first_passes, *TO_GPU).stdout
    assert "gpu.launch_func" in launched
    assert "scf.parallel" not in launched
    threads = re.findall(r"known_block_size = array<i32: (\d+), (\d+), (\d+)>", launched)
    assert all(int(x) * int(y) * int(z) <= 1024 for x, y, z in threads)


@pytest.mark.parametrize("gpu", ["sm_80", "gfx90a"])
@pytest.mark.parametrize(
    "kernel",
    [matmul(256, 256, 64), matmul(131, 203, 37), convolution(15, 8, 40)],
    ids=["matmul", "odd_matmul", "convolution"],
)
def test_block_and_thread_tiles(gpu, kernel):
    text = tiled(kernel.text(f"dlti_target.spec = {load_target(gpu)}"))
    assert_becomes_kernels(text)
    kernel.check(compile_module(text)["kernel"])


def test_tiles_on_tensors():
    text = TENSOR_MATMUL.replace("SPEC", f"dlti_target.spec = {load_target('sm_80')}")
    assert_becomes_kernels(tiled(text), *BUFFERIZE)
