"""Describe hardware once, in the IR, and drive tiling and vectorization from it.

>>> from tdx import CpuAttr, resolve
>>> cpu = CpuAttr(cores=8, memory="L1:48K/64/12-L2:1M", units={"avx2": {"bits": 256}})
>>> resolve(cpu).query("memory", "L1", "size")
49152

Every `xdsl-opt` run imports this package, so each name is loaded on its first use.

To export a name, import it below and list it in `__all__`, and its module in `_MODULES`. Then
`python -m tests.api_reference` rewrites docs/api.md.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tdx.cli.reading import read_file
    from tdx.dialects.dlti_target import (
        DEVICE,
        OPTIONS,
        OVERRIDE,
        SPEC,
        BaseTargetAttr,
        CpuAttr,
        DltiTarget,
        GpuAttr,
        LinkAttr,
        MatrixUnitAttr,
        MemoryAttr,
        OptionsAttr,
        ScopeOp,
        TargetAttr,
        VectorUnitAttr,
        YieldOp,
        format_memory_string,
        parse_memory_string,
        target_from_tree,
        target_to_tree,
        verify_description,
    )
    from tdx.dialects.dlti_target.keys import (
        Anything,
        Count,
        Flag,
        Key,
        Named,
        Number,
        SetOf,
        Size,
        Text,
    )
    from tdx.dialects.dlti_target.record import Record, RecordAttr
    from tdx.interfaces.cost_model import CostModel, Request, TileSizes, register_cost_model
    from tdx.interfaces.errors import DescriptionError, MissingKeyError, TdxError
    from tdx.interfaces.hardware import Hardware, MemoryLevel, Options, VectorUnit
    from tdx.interfaces.problem import Operand, Problem
    from tdx.interfaces.schedule import Block, Dot, Pack, Schedule, Split, Tile
    from tdx.interfaces.target import TargetInterface
    from tdx.interfaces.tree import Guard, Loop, MicroKernel, Parallel, Stages, Storage
    from tdx.loops.transforms.collapsing import Collapsing
    from tdx.loops.transforms.dot_grouping import DotGrouping
    from tdx.loops.transforms.packing import Packing
    from tdx.passes.optimize_by_target import optimize_by_target
    from tdx.passes.structured_ops import structured_ops
    from tdx.passes.tile_by_target import tile_by_target
    from tdx.passes.vectorize_by_target import vectorize_by_target
    from tdx.planning.decision import Plan, plan
    from tdx.scopes import (
        ResolvedTarget,
        ScopeError,
        record_default_target,
        resolve,
        target_of,
        walk_with_targets,
    )
    from tdx.scopes.dlti_export import convert_to_dlti
    from tdx.scopes.lowering import lower_target
    from tdx.scopes.outlining import outline_target_scopes
    from tdx.scopes.stamps import triple_of
    from tdx.scopes.verification import verify_targets
    from tdx.sources import load_target
    from tdx.xdsl_gaps.diagnostics import reports_errors
    from tdx.xdsl_gaps.linalg_ops import as_generic
    from tdx.xdsl_gaps.reader import SourceError, new_context, read_module
    from tdx.xdsl_gaps.writer import write_file, write_module

__all__ = [
    "DEVICE",
    "OPTIONS",
    "OVERRIDE",
    "SPEC",
    "Anything",
    "BaseTargetAttr",
    "Block",
    "Collapsing",
    "CostModel",
    "Count",
    "CpuAttr",
    "DescriptionError",
    "DltiTarget",
    "Dot",
    "DotGrouping",
    "Flag",
    "GpuAttr",
    "Guard",
    "Hardware",
    "Key",
    "LinkAttr",
    "Loop",
    "MatrixUnitAttr",
    "MemoryAttr",
    "MemoryLevel",
    "MicroKernel",
    "MissingKeyError",
    "Named",
    "Number",
    "Operand",
    "Options",
    "OptionsAttr",
    "Pack",
    "Packing",
    "Parallel",
    "Plan",
    "Problem",
    "Record",
    "RecordAttr",
    "Request",
    "ResolvedTarget",
    "Schedule",
    "ScopeError",
    "ScopeOp",
    "SetOf",
    "Size",
    "SourceError",
    "Split",
    "Stages",
    "Storage",
    "TargetAttr",
    "TargetInterface",
    "TdxError",
    "Text",
    "Tile",
    "TileSizes",
    "VectorUnit",
    "VectorUnitAttr",
    "YieldOp",
    "as_generic",
    "convert_to_dlti",
    "format_memory_string",
    "load_target",
    "lower_target",
    "new_context",
    "optimize_by_target",
    "outline_target_scopes",
    "parse_memory_string",
    "plan",
    "read_file",
    "read_module",
    "record_default_target",
    "register_cost_model",
    "reports_errors",
    "resolve",
    "structured_ops",
    "target_from_tree",
    "target_of",
    "target_to_tree",
    "tile_by_target",
    "triple_of",
    "vectorize_by_target",
    "verify_description",
    "verify_targets",
    "walk_with_targets",
    "write_file",
    "write_module",
]

# A name comes from the first of these that has it, so the cheapest to import go first.
_MODULES = (
    "interfaces.errors",
    "interfaces.hardware",
    "interfaces.target",
    "interfaces.problem",
    "interfaces.schedule",
    "interfaces.tree",
    "interfaces.cost_model",
    "xdsl_gaps.diagnostics",
    "dialects.dlti_target",
    "dialects.dlti_target.keys",
    "dialects.dlti_target.record",
    "scopes",
    "sources",
    "xdsl_gaps.reader",
    "xdsl_gaps.writer",
    "xdsl_gaps.linalg_ops",
    "cli.reading",
    "scopes.verification",
    "scopes.outlining",
    "scopes.stamps",
    "scopes.lowering",
    "scopes.dlti_export",
    "loops.transforms.collapsing",
    "loops.transforms.packing",
    "loops.transforms.dot_grouping",
    "planning.decision",
    "passes.structured_ops",
    "passes.tile_by_target",
    "passes.vectorize_by_target",
    "passes.optimize_by_target",
)


def __getattr__(name: str) -> object:
    for module in _MODULES if name in __all__ else ():
        if (value := getattr(import_module(f"tdx.{module}"), name, None)) is not None:
            globals()[name] = value
            return value
    raise AttributeError(f"module 'tdx' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
