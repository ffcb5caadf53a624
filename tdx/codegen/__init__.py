"""From a schedule to IR. Nothing here decides anything."""

from tdx.codegen.ahead import emit_packing, packed_ahead
from tdx.codegen.tiling import tile

__all__ = ["emit_packing", "packed_ahead", "tile"]
