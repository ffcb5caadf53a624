"""Finding MLIR and LLVM."""

import pytest

from tdx.native import ToolError, find_toolchain

TOOLS = ("mlir-opt", "mlir-translate", "clang")


def install(folder, names, version):
    for name in names:
        (folder / name).write_text(f"#!/bin/sh\necho LLVM version {version}\n")
        (folder / name).chmod(0o755)


def test_the_setting_names_the_folder(tmp_path, monkeypatch):
    install(tmp_path, TOOLS, "22.1.0")
    monkeypatch.setenv("TDX_LLVM_BIN", str(tmp_path))
    assert find_toolchain().clang == tmp_path / "clang"


def test_versioned_names_on_the_path_come_first(tmp_path, monkeypatch):
    install(tmp_path, TOOLS, "14.0.6")
    install(tmp_path, [f"{name}-22" for name in TOOLS], "22.1.0")
    monkeypatch.delenv("TDX_LLVM_BIN", raising=False)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert find_toolchain().mlir_opt == tmp_path / "mlir-opt-22"


def test_another_version_is_refused(tmp_path, monkeypatch):
    install(tmp_path, TOOLS, "19.1.7")
    monkeypatch.setenv("TDX_LLVM_BIN", str(tmp_path))
    with pytest.raises(ToolError, match=r"no mlir-opt 22 in TDX_LLVM_BIN=.*is another version"):
        find_toolchain()
