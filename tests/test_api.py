"""The names that `tdx` exports, and their reference."""

import subprocess
import sys
from importlib import import_module

import pytest

import tdx
from tests.api_reference import PAGE, declared_modules, page, row


def test_the_reference_is_current():
    assert PAGE.read_text(encoding="utf-8") == page(), "run: python -m tests.api_reference"


def test_each_name_is_what_type_checkers_are_told():
    declared = declared_modules()
    assert sorted(declared) == sorted(tdx.__all__)
    for name, module in declared.items():
        assert getattr(tdx, name) is getattr(import_module(module), name), name


def test_each_name_is_documented():
    assert [name for name, module in declared_modules().items() if not row(name, module)[1]] == []


def test_importing_tdx_loads_nothing_else():
    code = "import sys, tdx; print([m for m in sys.modules if m.startswith(('tdx.', 'xdsl'))])"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


def test_a_written_file_reads_back(tmp_path):
    module = tdx.read_module("%c = arith.constant dense<[0xFF800000, -0.0]> : tensor<2xf32>")
    tdx.write_file(module, tmp_path / "m.mlir")
    _, back = tdx.read_file(tmp_path / "m.mlir")
    assert back.is_structurally_equivalent(module)
    with pytest.raises(tdx.TdxError, match="absent"):
        tdx.write_file(module, tmp_path / "absent" / "m.mlir")
