"""The `xdsl.universe` entry point. Every `xdsl-opt` run imports it, so it loads nothing else."""

from collections.abc import Callable
from importlib import import_module
from typing import Any

from xdsl.universe import Universe


def _lazy(module: str, name: str) -> Callable[[], Any]:
    return lambda: getattr(import_module(f"tdx.{module}"), name)


def _lazy_pass(name: str) -> Callable[[], Any]:
    """`tile-by-target` is the class `TileByTargetPass` of `tdx.passes.tile_by_target`."""
    load = _lazy(f"passes.{name.replace('-', '_')}", f"{name.title().replace('-', '')}Pass")

    def load_and_correct() -> Any:
        import_module("tdx.xdsl_gaps.stock_driver").correct_calling_driver()
        return load()

    return load_and_correct


_PASSES = (
    "attach-target",
    "bufferize-tensors",
    "convert-target-to-dlti",
    "fuse-by-target",
    "hoist-constants",
    "lower-target",
    "optimize-by-target",
    "outline-kernels",
    "outline-target-scopes",
    "pack-constants",
    "plan-buffers",
    "simplify-tensors",
    "tile-by-target",
    "vectorize-by-target",
    "verify-target",
)

UNIVERSE = Universe(
    all_dialects={"dlti_target": _lazy("dialects.dlti_target", "DltiTarget")},
    all_passes={name: _lazy_pass(name) for name in _PASSES},
    all_frontends={"tdx": _lazy("xdsl_gaps.reader.frontend", "ReaderFrontend")},
    all_targets={"tdx": _lazy("xdsl_gaps.writer", "WriterTarget")},
)
