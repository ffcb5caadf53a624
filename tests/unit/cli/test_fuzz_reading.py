"""Damaged files give a result or a `TdxError`. `TDX_FUZZ_CASES` sets how many are tried."""

import os
import random
import re

import pytest

from tdx.cli.reading import read_file
from tdx.interfaces.errors import TdxError
from tdx.scopes import target_of
from tdx.xdsl_gaps.reader import read_module
from tdx.xdsl_gaps.writer import write_module

CASES = int(os.environ.get("TDX_FUZZ_CASES", "300"))

SEEDS = {
    "dlti": """module attributes {"#dlti.sys_spec" = #dlti.target_system_spec<
      "CPU" : #dlti.target_device_spec<#dlti.dl_entry<"L2_cache_size_in_bytes", "1048576">,
        "cache" = #dlti.map<"L1d" = #dlti.map<"size_in_bytes" = 32768 : ui32>>,
        "max_vector_width" = 256, "num_threads" = 4, "reg_blocks" = [8, 32]>,
      "GPU" = #dlti.target_device_spec<"local_mem_size" = 65536, "num_exec_units" = 448>>,
      llvm.target = #llvm.target<triple = "x86_64-linux", chip = "znver5",
        features = <["-avx512f", "+sve"]>>} {}""",
    "exported": """module attributes {dlti.target_system_spec = #dlti.target_system_spec<
      "dlti_target" = #dlti.target_device_spec<"type" = "cpu", "cores" = 8, "features" = ["fma"],
        "memory" = #dlti.map<"L1" = #dlti.map<"type" = "memory", "size" = 49152>>,
        "a.b" = {type = "x", c = #rocdl.target<chip = "gfx90a">}>,
      "dlti_target.options" = #dlti.target_device_spec<"type" = "options", "num_threads" = 2>>
      } {}""",
    "constants": """#one = dense<[[0xFF800000, -0.0], [1.5, 2.0]]> : tensor<2x2xf32>
      module attributes {dlti_target.spec = #dlti_target.cpu<cores = 1>, a.b = [#one, #one,
        dense<"0x0501"> : vector<9xi1>, dense<(1.0, 2.0)> : tensor<3xcomplex<f16>>,
        dense<[1, -2]> : tensor<2xi8>, dense<> : tensor<0xindex>]} {}""",
    "linalg": """!t = tensor<4x4xf32>\n#id = affine_map<(i, j) -> (i, j)>
      module attributes {dlti_target.spec = #dlti_target.cpu<cores = 1>} {
      func.func @f(%a: !t, %b: tensor<4x4xi8>) -> !t {
        %0 = linalg.copy ins(%b : tensor<4x4xi8>) outs(%a : !t) -> !t
        %1 = linalg.matmul {indexing_maps = [affine_map<(i, j, k) -> (k, i)>,
          affine_map<(i, j, k) -> (k, j)>, affine_map<(i, j, k) -> (i, j)>]}
          ins(%0, %a : !t, !t) outs(%a : !t) -> !t
        %2:2 = linalg.generic {indexing_maps = [#id, #id],
          iterator_types = ["parallel", "parallel"]}
          outs(%1, %a : !t, !t) {
          ^bb0(%x: f32, %y: f32): linalg.yield %y, %x : f32, f32 } -> (!t, !t)
        return %2#1 : !t
      }}""",
}

TOKEN = re.compile(r'"[^"]*"|[\w.#%!^@]+|->|\s+|.')
VALUES = ["0", "-1", "1.5", "9" * 30, "true", "unit", '""', '"a/b"', '"\\FF"', '"type"', "[]", "{}"]
VALUES += ["i1", "f80", "bf16", "index", "0x7F", '"0x"', '"L1"', "#dlti.map<>", "\x00", "é"]


def damaged(text, generator):
    tokens = TOKEN.findall(text)
    words = [at for at, token in enumerate(tokens) if token[-1].isalnum() or token[-1] == '"']
    for _ in range(generator.choice([1, 1, 2, 3])):
        at = (
            generator.choice(words)
            if generator.random() < 0.8
            else generator.randrange(len(tokens))
        )
        like = [token for token in tokens if token[:1] == tokens[at][:1]]
        tokens[at] = generator.choice(generator.choice([VALUES, VALUES, like, like, tokens, [""]]))
    return "".join(tokens)


@pytest.mark.parametrize("seed", SEEDS)
def test_damage_ends_in_a_result_or_a_clean_error(seed, tmp_path, monkeypatch):
    generator, path, accepted = random.Random(seed), tmp_path / "in.mlir", 0
    for case in range(CASES):
        if case == CASES // 10:  # Each error costs a call of mlir-opt, so most go without.
            monkeypatch.setenv("TDX_LLVM_BIN", str(tmp_path))
        path.write_text(damaged(SEEDS[seed], generator), encoding="utf-8")
        try:
            _, module = read_file(path)
            _ = target_of(module).hardware, target_of(module).options
        except TdxError:
            continue
        printed = write_module(module)
        assert write_module(read_module(printed)) == printed, path.read_text()
        accepted += 1
    assert 0 < accepted < CASES
