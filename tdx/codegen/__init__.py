"""From a bound schedule tree to IR. Nothing here decides anything."""

from tdx.codegen.tiling.ahead_of_time import emit_packing, packed_ahead
from tdx.codegen.tiling.tree_emitter import tile

__all__ = ["emit_packing", "packed_ahead", "tile"]
