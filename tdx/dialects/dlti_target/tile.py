"""`#dlti_target.tile`: what `tile-by-target` planned for one register tile."""

from typing import cast

from xdsl.dialects.builtin import I64, DenseArrayBase, DictionaryAttr
from xdsl.ir import Operation
from xdsl.irdl import irdl_attr_definition
from xdsl.utils.hints import isa

from tdx.dialects.dlti_target.annotations import TILED
from tdx.dialects.dlti_target.keys import Count, Key, Text, ValueType
from tdx.dialects.dlti_target.record import RecordAttr
from tdx.dialects.dlti_target.values import Entries, Value, mismatch, unwrap
from tdx.interfaces.errors import KeyPath
from tdx.interfaces.schedule import Marker
from tdx.isa.instructions import DOT_KINDS


class _Sizes(ValueType):
    @property
    def expected(self) -> str:
        return "a list of positive integers"

    def convert(self, value: object, path: KeyPath) -> Value:
        items = value.get_values() if isa(value, DenseArrayBase[I64]) else unwrap(value)
        if not isinstance(items, list | tuple):
            raise mismatch(path, self.expected, value)
        numbered = enumerate(cast(list[object], items))
        return tuple(Count().convert(item, (*path, str(n))) for n, item in numbered)


class _LoopNumber(ValueType):
    @property
    def expected(self) -> str:
        return "the number of a loop, from 0"

    def convert(self, value: object, path: KeyPath) -> Value:
        number = unwrap(value)
        if type(number) is not int or number < 0:
            raise mismatch(path, self.expected, value)
        return number


@irdl_attr_definition(init=False)
class TileAttr(RecordAttr):
    """The value of the `dlti_target.tiled` marker.

    >>> TileAttr(block=[6, 64, 1], vector=1)
    #dlti_target.tile<block = [6, 64, 1], vector = 1>
    """

    name = "dlti_target.tile"

    KEYS = (
        Key("block", _Sizes(), "Iterations of each loop in one register block.", required=True),
        Key("vector", _LoopNumber(), "The loop that runs along vectors. Absent in scalar code."),
        Key("dot", Text.one_of(*DOT_KINDS), "The integer dot product that the body spells out."),
        Key("unit", Text("the name of a unit", ".+"), "The unit to use, if not the most capable."),
        Key("prefetch", Count(), "Bytes by which each iteration advances the prefetch before it."),
    )

    @classmethod
    def check_together(cls, entries: Entries, path: KeyPath) -> None:
        loops, loop = len(cast(tuple[int, ...], entries["block"])), entries.get("vector")
        if isinstance(loop, int) and loop >= loops:
            raise mismatch((*path, "vector"), f"one of the block's {loops} loops, from 0", loop)


def write_marker(op: Operation, marker: Marker) -> None:
    keys = {"vector": marker.vector_loop, "dot": marker.dot, "unit": marker.unit}
    op.attributes[TILED] = TileAttr(keys, block=marker.block, prefetch=marker.prefetch_bytes)


def read_marker(op: Operation) -> Marker | None:
    """The marker of `op`, if it has one. A dictionary with the same keys is read too.

    Any other value names no block, and only keeps the op from being tiled.
    """
    tile = op.attributes.get(TILED)
    if isinstance(tile, DictionaryAttr):
        tile = TileAttr(TileAttr.check(tile.data, (TILED,)))
    if not isinstance(tile, TileAttr):
        return None
    vector, dot, unit = (tile.query(key, default=None) for key in ("vector", "dot", "unit"))
    return Marker(
        tuple(tile.query("block")), vector, dot, unit, tile.query("prefetch", default=None)
    )
