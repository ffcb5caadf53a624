"""The attribute that `tile-by-target` leaves on each register tile.

`dlti_target.tiled = {block = array<i64: 6, 64, 1>, vector = 1 : i64}` gives the iterations of
each loop that make one register block, the loop that runs along vectors, and under `dot` the
integer dot product that the body spells out, if it does.
"""

from xdsl.dialects.builtin import I64, DenseArrayBase, DictionaryAttr, IntegerAttr, StringAttr, i64
from xdsl.ir import Attribute, Operation
from xdsl.utils.hints import isa

from tdx.dialects.dlti_target.annotations import TILED
from tdx.interfaces.errors import TdxError
from tdx.interfaces.schedule import Marker


def write_marker(op: Operation, marker: Marker) -> None:
    entries: dict[str, Attribute] = {"block": DenseArrayBase.from_list(i64, marker.block)}
    if marker.dot is not None:
        entries["dot"] = StringAttr(marker.dot)
    if marker.vector_loop is not None:
        entries["vector"] = IntegerAttr(marker.vector_loop, i64)
    op.attributes[TILED] = DictionaryAttr(entries)


def read_marker(op: Operation) -> Marker | None:
    """The marker of `op`, if it has one. One that names no block only stops further tiling."""
    attribute = op.attributes.get(TILED)
    if not isinstance(attribute, DictionaryAttr):
        return None
    block, loop, dot = (attribute.data.get(key) for key in ("block", "vector", "dot"))
    if (
        isa(block, DenseArrayBase[I64])
        and (loop is None or isa(loop, IntegerAttr))
        and isinstance(dot, StringAttr | None)
    ):
        sizes = tuple(block.get_values())
        vector_loop = None if loop is None else loop.value.data
        return Marker(sizes, vector_loop, None if dot is None else dot.data)
    raise TdxError(f"{TILED}: expected {{block = array<i64: ...>, vector = N}}, got {attribute}")
