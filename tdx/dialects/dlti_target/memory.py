"""`#dlti_target.memory`: one cache or scratchpad, and the order of a target's levels."""

from collections.abc import Mapping

from xdsl.irdl import irdl_attr_definition

from tdx.dialects.dlti_target.keys import Count, Key, Number, Size, Text
from tdx.dialects.dlti_target.record import RecordAttr
from tdx.dialects.dlti_target.values import Entries, mismatch
from tdx.interfaces.errors import KeyPath
from tdx.interfaces.hardware import MemoryLevel


@irdl_attr_definition(init=False)
class MemoryAttr(RecordAttr):
    """One level of memory, on any kind of device.

    >>> MemoryAttr(next="L2", size="48 KiB")
    #dlti_target.memory<size = 49152, next = "L2">
    """

    name = "dlti_target.memory"

    KEYS = (
        Key("size", Size(), "Capacity of one instance."),
        Key("line", Size(), "Length of a line."),
        Key("ways", Count(), "Associativity."),
        Key("shared_by", Count("cores"), "Physical cores that use one instance."),
        Key("kind", Text.one_of("cache", "scratchpad"), "A cache, if absent."),
        Key("bandwidth", Number("bytes per cycle"), "Read bandwidth of one core."),
        Key("latency", Count("cycles"), "Load-to-use latency."),
        Key(
            "next",
            Text("the name of a level", "[^/]+"),
            "The level behind this one, in this target or else the nearest enclosing one.",
        ),
    )

    @classmethod
    def check_together(cls, entries: Entries, path: KeyPath) -> None:
        size, line = entries.get("size"), entries.get("line")
        if isinstance(size, int) and isinstance(line, int) and line > size:
            raise mismatch((*path, "line"), f"at most the level's size ({size} bytes)", line)

    @property
    def next_name(self) -> str | None:
        return self.query("next", default=None)

    def level(self, name: str) -> MemoryLevel:
        """This level in plain values."""
        return MemoryLevel(
            name,
            size_bytes=self.query("size", default=None),
            line_bytes=self.query("line", default=None),
            ways=self.query("ways", default=None),
            shared_by_cores=self.query("shared_by", default=None),
            scratchpad=self.data.get("kind") == "scratchpad",
            bandwidth_bytes_per_cycle=self.query("bandwidth", default=None),
            latency_cycles=self.query("latency", default=None),
        )


def from_the_core_outward(levels: Mapping[str, MemoryAttr]) -> list[str]:
    """Each level comes before its `next`. Otherwise size decides, or the name if one is unknown."""
    sizes = {name: level.query("size", default=0) for name, level in levels.items()}
    waiting = {name: level.next_name for name, level in levels.items()}
    order: list[str] = []
    while waiting:
        named = set(waiting.values())
        # In a cycle every level is another's `next`. Take any then: the verifier reports the cycle.
        free = sorted(waiting.keys() - named or waiting)
        first = min(free, key=sizes.__getitem__) if all(sizes[name] for name in free) else free[0]
        order.append(first)
        del waiting[first]
    return order
