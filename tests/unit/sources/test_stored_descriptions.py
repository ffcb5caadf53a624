"""Descriptions that an earlier release stored open unchanged. Never rewrite `stored/`."""

from pathlib import Path

import pytest

from tdx import SPEC, load_target, target_of
from tdx.sources.config.writing import to_json, to_mlir, to_toml
from tdx.xdsl_gaps.reader import read_module

STORED = Path(__file__).with_name("stored")
WRITERS = {"board.json": to_json, "board.mlir": to_mlir, "board.toml": to_toml}


@pytest.mark.parametrize("source", [*WRITERS, "board_with_bases.toml"])
@pytest.mark.parametrize("written", WRITERS)
def test_each_file_loads_as_what_was_stored(source, written):
    text = WRITERS[written](load_target(STORED / source))
    assert text.strip() == (STORED / written).read_text(encoding="utf-8").strip()


def test_a_stored_attribute_drives_lookup():
    attribute = load_target(STORED / "board.mlir")
    target = target_of(read_module(f"module attributes {{{SPEC} = {attribute}}} {{}}"))
    assert (target.query("memory", "L2", "size"), target.query("cores")) == (2 << 20, 16)
