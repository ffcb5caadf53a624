"""The `dlti_target` dialect: hardware as verified attributes, and the op that scopes them."""

from xdsl.ir import Dialect

from tdx.dialects.dlti_target.annotations import DEVICE, OPTIONS, OVERRIDE, PREPARED, SPEC, TILED
from tdx.dialects.dlti_target.link import LinkAttr
from tdx.dialects.dlti_target.memory import MemoryAttr
from tdx.dialects.dlti_target.memory_string import format_memory_string, parse_memory_string
from tdx.dialects.dlti_target.ops import ScopeOp, YieldOp
from tdx.dialects.dlti_target.options import OptionsAttr
from tdx.dialects.dlti_target.references import verify_description
from tdx.dialects.dlti_target.sizes import format_size, parse_size
from tdx.dialects.dlti_target.targets import BaseTargetAttr, CpuAttr, GpuAttr, TargetAttr
from tdx.dialects.dlti_target.tile import TileAttr
from tdx.dialects.dlti_target.trees import target_from_tree, target_to_tree
from tdx.dialects.dlti_target.units import MatrixUnitAttr, VectorUnitAttr

DltiTarget = Dialect(
    "dlti_target",
    [ScopeOp, YieldOp],
    [
        TargetAttr,
        CpuAttr,
        GpuAttr,
        MemoryAttr,
        VectorUnitAttr,
        MatrixUnitAttr,
        LinkAttr,
        OptionsAttr,
        TileAttr,
    ],
)
"""The dialect, for `Context.load_dialect`."""

__all__ = [
    "DEVICE",
    "OPTIONS",
    "OVERRIDE",
    "PREPARED",
    "SPEC",
    "TILED",
    "BaseTargetAttr",
    "CpuAttr",
    "DltiTarget",
    "GpuAttr",
    "LinkAttr",
    "MatrixUnitAttr",
    "MemoryAttr",
    "OptionsAttr",
    "ScopeOp",
    "TargetAttr",
    "TileAttr",
    "VectorUnitAttr",
    "YieldOp",
    "format_memory_string",
    "format_size",
    "parse_memory_string",
    "parse_size",
    "target_from_tree",
    "target_to_tree",
    "verify_description",
]
