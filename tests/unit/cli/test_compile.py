"""`tdx compile`, and calling what it makes from Python and from C."""

import os
import platform
import pty
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from tdx.cli.main import main
from tdx.interfaces.errors import TdxError
from tdx.native import find_toolchain, load

pytestmark = pytest.mark.needs("mlir")

RANDOM = np.random.default_rng(0)
TABLE, WEIGHTS = RANDOM.standard_normal((10, 96), "f4"), RANDOM.standard_normal((200, 96), "f4")
TOKENS = np.arange(64) * 7 % 10
EXPECTED = TABLE[TOKENS] @ WEIGHTS.T


def blob(array):
    return f'"0x04000000{array.tobytes().hex()}"'


NETWORK = """
!rows = tensor<64x96xf32>
!out = tensor<64x200xf32>
func.func @forward(%ids: tensor<64xi64>) -> !out {
  %table = arith.constant dense_resource<table> : tensor<10x96xf32>
  %w = arith.constant dense_resource<weights> : tensor<200x96xf32>
  %c10 = arith.constant 10 : index
  %e = tensor.empty() : !rows
  %rows = linalg.generic {iterator_types = ["parallel", "parallel"],
      indexing_maps = [affine_map<(i, j) -> (i)>, affine_map<(i, j) -> (i, j)>]}
      ins(%ids : tensor<64xi64>) outs(%e : !rows) {
  ^bb0(%id: i64, %out: f32):
    %i = arith.index_cast %id : i64 to index
    %j = linalg.index 1 : index
    %inside = arith.cmpi ult, %i, %c10 : index
    cf.assert %inside, "no such token"
    %x = tensor.extract %table[%i, %j] : tensor<10x96xf32>
    linalg.yield %x : f32
  } -> !rows
  %et = tensor.empty() : tensor<96x200xf32>
  %wt = linalg.transpose ins(%w : tensor<200x96xf32>) outs(%et : tensor<96x200xf32>)
      permutation = [1, 0]
  %zeros = arith.constant dense<0.0> : !out
  %y = linalg.matmul ins(%rows, %wt : !rows, tensor<96x200xf32>) outs(%zeros : !out) -> !out
  return %y : !out
}
!t = tensor<?xf32>
func.func @main(%a: !t, %b: !t, %k: i32) -> (!t, i32) {
  %s = linalg.add ins(%a, %b : !t, !t) outs(%a : !t) -> !t
  %twice = arith.addi %k, %k : i32
  return %s, %twice : !t, i32
}
{-# dialect_resources: { builtin: { table: TABLE, weights: WEIGHTS } } #-}
""".replace("TABLE", blob(TABLE)).replace("WEIGHTS", blob(WEIGHTS))

CALLER = """
#include <stdio.h>
#include "net.h"
int main(void) {
  static int64_t ids[64];
  static float out[64 * 200];
  float a[] = {1, 2, 3}, b[] = {10, 20, 30}, sum[3];
  int32_t twice;
  ids[63] = 10;
  if (forward(ids, out) != TDX_ASSERTION_FAILED) return 1;
  if (net_main(a, 3, b, 2, 4, sum, 3, &twice) != TDX_SIZES_DISAGREE) return 2;
  if (net_main(a, 3, b, 3, 4, sum, 2, &twice) != TDX_SIZES_DISAGREE) return 3;
  if (net_main(a, 3, b, 3, 4, b, 3, &twice) != TDX_ARGUMENTS_OVERLAP) return 4;
  if (net_main(a, 3, b, 3, 4, sum, 3, &twice) || sum[2] != 33 || twice != 8 || a[2] != 3) return 5;
  for (int n = 0; n < 64; n++) ids[n] = n * 7 % 10;
  if (forward(ids, out)) return 6;
  fwrite(out, 1, sizeof out, stdout);
}
"""


def compiled(folder, name, *options, text=NETWORK):
    (folder / "net.mlir").write_text(text)
    assert main(["compile", str(folder / "net.mlir"), "-o", str(folder / name), *options]) == 0
    return folder / name


def check_from_c(code, *flags, emulator=()):
    folder = code.parent
    (folder / "caller.c").write_text(CALLER)
    command = [find_toolchain().clang, "-Werror=all", "caller.c", code, "-lm", *flags]
    subprocess.run([*command, "-o", "caller"], cwd=folder, check=True)
    printed = subprocess.check_output([*emulator, folder / "caller"])
    np.testing.assert_allclose(np.frombuffer(printed, "f4").reshape(64, 200), EXPECTED, atol=1e-4)


@pytest.fixture(scope="module", params=["1", "2"], ids=["one thread", "two threads"])
def path(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("library")
    return compiled(folder, "net.so", "--threads", request.param, "--fast-math")


def test_python_calls_a_library_with_no_tools(path, monkeypatch):
    monkeypatch.setenv("PATH", "")
    np.testing.assert_allclose(load(path)["forward"](TOKENS), EXPECTED, atol=1e-4)


def test_c_calls_a_library(path):
    check_from_c(path)


@pytest.mark.parametrize("token", [10, -1, 2**40])
def test_a_token_out_of_range_is_an_error_and_the_next_call_works(path, token):
    forward = load(path)["forward"]
    with pytest.raises(TdxError, match="@forward: an assertion failed: no such token"):
        forward(np.full(64, token))
    np.testing.assert_allclose(forward(TOKENS), EXPECTED, atol=1e-4)


def test_dynamic_sizes_must_agree_and_tensors_are_not_written(path):
    add, a = load(path)["main"], np.float32([1, 2, 3])
    total, twice = add(a, a, 5)
    assert (total.tolist(), twice, a.tolist()) == ([2, 4, 6], 10, [1, 2, 3])
    with pytest.raises(TdxError, match="sizes"):
        add(a, a[:2], 5)


def test_several_threads_may_call_at_once(path, tmp_path):
    (fresh := tmp_path / "fresh.so").write_bytes(path.read_bytes())  # Its constants are unprepared.
    forward, inputs = load(fresh)["forward"], [np.roll(TOKENS, n) for n in range(40)]
    with ThreadPoolExecutor(4) as pool:
        for n, result in enumerate(pool.map(forward, inputs)):
            np.testing.assert_allclose(result, np.roll(EXPECTED, n, axis=0), atol=1e-4)


def test_each_other_form_links_into_a_program(tmp_path):
    for form in ("o", "s", "ll"):  # The header is written with the object.
        check_from_c(compiled(tmp_path, f"net.{form}"))


@pytest.mark.needs("qemu")
@pytest.mark.parametrize(
    ("target", "arch", "cpu"),
    [
        ("neoverse-n1", "aarch64", "max"),
        ("riscv64", "riscv64", "rv64"),
    ],
)
def test_an_object_for_another_architecture_links_and_runs(target, arch, cpu, tmp_path):
    code = compiled(tmp_path, "net.o", "--target", target, "--threads", "2")
    flags = (f"--target={arch}-linux-gnu", "-static", "-fuse-ld=lld")
    check_from_c(code, *flags, emulator=(f"qemu-{arch}", "-cpu", cpu))


def test_a_library_that_was_compiled_again_is_loaded_anew(tmp_path):
    text = "func.func @f() -> i32 {{\n%c = arith.constant {} : i32\nreturn %c : i32\n}}"
    first, second = (load(compiled(tmp_path, "f.so", text=text.format(n))) for n in (1, 2))
    assert (first["f"](), second["f"]()) == (1, 2)


def test_names_stay_text_in_the_header(tmp_path):
    names = ["a */ #error", "exp", "int", "é", "defined", "and", "x y", "x_y"]
    text = "".join(f'func.func @"{name}"() {{ return }}\n' for name in names)
    library = compiled(tmp_path, "odd name.so", text=text)
    assert load(library).names == tuple(names)
    for language in ("c", "c++"):
        command = [find_toolchain().clang, "-fsyntax-only", "-Werror", "-x", language]
        subprocess.run([*command, library.with_suffix(".h")], check=True)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("func.func @f() { nonsense }", "", "bad.mlir:1:18: error"),
        ("func.func private @f() { return }", "", "no public function"),
        ("func.func @f(%x: vector<4xf32>) { return }", "", "vector<4xf32> cannot be an argument"),
        (
            "func.func private @g()\nfunc.func @f() {\ncall @g() : () -> ()\nreturn\n}",
            "",
            "undefined",
        ),
        (NETWORK.partition("{-#")[0], "", "no data for dense_resource"),
        (NETWORK, "--target sm_80", "placed on a GPU"),
        (NETWORK, "--target haswell --target znver5", "--target may be given once"),
        (NETWORK, "-o net.exe", "expected it to end in .so, .o, .s, .ll"),
    ],
    ids=range(8),
)
def test_a_failure_names_its_cause_and_leaves_old_outputs(text, options, message, tmp_path, capsys):
    old = {"bad.mlir": text, "net.so": "old library", "net.h": "old header"}
    for name, contents in old.items():
        (tmp_path / name).write_text(contents)
    arguments = [str(tmp_path / "bad.mlir"), "-o", str(tmp_path / "net.so"), *options.split()]
    assert main(["compile", *arguments]) == 1
    assert message in capsys.readouterr().err
    assert {each.name: each.read_text() for each in tmp_path.iterdir()} == old


def test_what_is_no_library_of_ours_is_refused(tmp_path):
    (tmp_path / "text.so").write_text("text" * 100)
    for name, message in (("text.so", "invalid ELF header"), ("absent.so", "No such file")):
        with pytest.raises(TdxError, match=f"cannot load .*{name}: .*{message}"):
            load(tmp_path / name)


@pytest.mark.skipif(platform.system() != "Linux", reason="counts Linux's page faults")
def test_a_call_after_the_first_takes_no_page_faults(tmp_path):
    import resource

    text = """!t = tensor<4096x4096xf32>
    func.func @f(%k: f32, %i: index) -> f32 {
      %e = tensor.empty() : !t
      %a = linalg.fill ins(%k : f32) outs(%e : !t) -> !t
      %b = linalg.generic {iterator_types = ["parallel", "parallel"],
          indexing_maps = [affine_map<(i, j) -> (i, j)>]} outs(%a : !t) {
      ^bb0(%old: f32):
        %j = linalg.index 1 : index
        %n = arith.index_cast %j : index to i32
        %x = arith.sitofp %n : i32 to f32
        %y = arith.addf %x, %old : f32
        linalg.yield %y : f32
      } -> !t
      %x = tensor.extract %b[%i, %i] : !t
      return %x : f32
    }"""
    function = load(compiled(tmp_path, "f.so", text=text))["f"]
    counts = []
    for _ in range(4):
        before = resource.getrusage(resource.RUSAGE_THREAD).ru_minflt
        assert function(1.0, 5) == 6
        counts.append(resource.getrusage(resource.RUSAGE_THREAD).ru_minflt - before)
    assert min(counts[1:]) == 0 < counts[0]


def test_a_terminal_shows_progress(tmp_path):
    (tmp_path / "f.mlir").write_text("func.func @f() { return }")
    ours, theirs = pty.openpty()
    script = "from tdx.cli.main import main; main(['compile', 'f.mlir', '-o', 'f.o'])"
    environment = {**os.environ, "TERM": "xterm"}
    with subprocess.Popen(
        [sys.executable, "-c", script], cwd=tmp_path, stderr=theirs, env=environment
    ) as child:
        os.close(theirs)
        shown = b""
        while b"compiling with LLVM" not in shown:
            shown += os.read(ours, 4096)
        assert child.wait() == 0
    os.close(ours)
    assert b"reading f.mlir" in shown
