"""The recursive `#dlti_target.target`, and `cpu` and `gpu`, which derive from it."""

from abc import ABC
from collections.abc import Mapping
from functools import cached_property
from typing import ClassVar, Literal, cast

from xdsl.dialects.builtin import AnyFloat, IntegerType, UnregisteredAttr
from xdsl.ir import Attribute, BuiltinAttribute, TypeAttribute
from xdsl.irdl import irdl_attr_definition

from tdx.dialects.dlti_target.identity_cache import cached_by_identity
from tdx.dialects.dlti_target.keys import Count, Key, Named, SetOf, Text, ValueType
from tdx.dialects.dlti_target.limits import MAX_SUB_TARGETS
from tdx.dialects.dlti_target.link import TARGET_PATH, LinkAttr
from tdx.dialects.dlti_target.memory import MemoryAttr, from_the_core_outward
from tdx.dialects.dlti_target.memory_string import MemoryLevels
from tdx.dialects.dlti_target.record import Record, RecordAttr
from tdx.dialects.dlti_target.units import FEATURES, MatrixUnitAttr, VectorUnitAttr
from tdx.dialects.dlti_target.values import EMPTY, Entries, Value, checked_keys, mismatch
from tdx.interfaces.errors import DescriptionError, KeyPath
from tdx.interfaces.hardware import MemoryLevel, VectorUnit
from tdx.interfaces.target import TargetInterface
from tdx.interfaces.wording import quoted


class SubTarget(ValueType):
    """A target attribute, its dictionary, or an attribute of another dialect."""

    @property
    def expected(self) -> str:
        return "a target attribute"

    def convert(self, value: object, path: KeyPath) -> Value:
        if isinstance(value, Attribute) and _can_be_sub_target(value):
            return value
        entries = checked_keys(value, path, self.expected)
        if "type" not in entries:
            raise DescriptionError((*path, "type"), 'missing; expected "target", "cpu" or "gpu"')
        return Record((TargetAttr, CpuAttr, GpuAttr)).convert(entries, path)


def _can_be_sub_target(attr: Attribute) -> bool:
    if isinstance(attr, UnregisteredAttr):
        return not attr.is_type.data and not attr.attr_name.data.startswith("dlti_target.")
    is_something_else = isinstance(attr, BuiltinAttribute | TypeAttribute | RecordAttr)
    return isinstance(attr, TargetInterface) or not is_something_else


NAME = Key("name", Text(), "Free text, for people.")

COMMON_KEYS = (
    Key("count", Count(), "How many copies there are. The other keys describe one copy."),
    Key("default", TARGET_PATH, "Where code runs unless a `device` says otherwise."),
    Key("host", TARGET_PATH, "The machine that compiles."),
    Key("memory", MemoryLevels(), "Caches and scratchpads."),
    Key("units", Named(Record((VectorUnitAttr, MatrixUnitAttr))), "The units of one core."),
    Key("targets", Named(SubTarget(), MAX_SUB_TARGETS), "Sub-targets."),
    Key("links", Named(Record((LinkAttr,))), "Connections between sub-targets."),
    Key(
        "assumed",
        SetOf(Text('a key path, such as "memory/L1/size"', ".+")),
        "Values that no source gave. A path covers all beneath it.",
    ),
)


class BaseTargetAttr(RecordAttr, TargetInterface, ABC):
    """The base of every target attribute. A subclass lists its own `KEYS`, and gains the rest.

    >>> @irdl_attr_definition(init=False)
    ... class RackAttr(BaseTargetAttr):
    ...     name = "acme.rack"
    ...     KEYS = (Key("power", Count("watts"), "The power budget."),)
    >>> RackAttr(power=9000, targets={"node": CpuAttr(count=16)})
    #acme.rack<power = 9000, targets = {node = #dlti_target.cpu<count = 16>}>
    """

    KIND: ClassVar[Literal["cpu", "gpu", "other"]] = "other"
    """How passes treat this target."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        own = [key for key in cls.KEYS if key is not NAME and key not in COMMON_KEYS]
        cls.KEYS = (NAME, *own, *COMMON_KEYS)  # pyright: ignore[reportConstantRedefinition]

    @classmethod
    def check_together(cls, entries: Entries, path: KeyPath) -> None:
        if (total := _count_sub_targets(entries)) > MAX_SUB_TARGETS:
            raise DescriptionError(
                (*path, "targets"),
                f"{total:,} sub-targets are too many; the limit is {MAX_SUB_TARGETS:,}, "
                "so give equal ones as one entry with a `count`",
            )

    @cached_property
    def total_sub_targets(self) -> int:
        """The sub-targets at all depths. One with a `count` is still one."""
        return _count_sub_targets(self.data)

    def properties(self) -> Mapping[str, object]:
        return {key: value for key, value in self.data.items() if key != "targets"}

    def sub_targets(self) -> Mapping[str, Attribute]:
        return cast(Mapping[str, Attribute], self.data.get("targets", EMPTY))

    @property
    def levels(self) -> Mapping[str, MemoryAttr]:
        """The value of `memory`."""
        return cast(Mapping[str, MemoryAttr], self.data.get("memory", EMPTY))

    @property
    def units(self) -> Mapping[str, VectorUnitAttr | MatrixUnitAttr]:
        """The value of `units`."""
        return cast(Mapping[str, VectorUnitAttr | MatrixUnitAttr], self.data.get("units", EMPTY))

    def memory_chain(self) -> tuple[MemoryLevel, ...]:
        """The levels, from the core outward. After lookup, those of enclosing targets too."""
        return tuple(self.levels[name].level(name) for name in from_the_core_outward(self.levels))

    def vector_units(self) -> tuple[VectorUnit, ...]:
        """The vector units, from the least capable to the most."""
        units = {name: u for name, u in self.units.items() if isinstance(u, VectorUnitAttr)}
        names = sorted(units, key=lambda name: (units[name].capability(), name))
        return tuple(units[name].unit(name) for name in names)

    def lanes(self, element_type: IntegerType | AnyFloat) -> int:
        """The most elements that any unit computes on at once; 1 if none takes that type.

        >>> from xdsl.dialects.builtin import f64
        >>> CpuAttr(units={"sse": {"bits": 128}, "avx": {"bits": 256}}).lanes(f64)
        4
        """
        units = [unit for unit in self.units.values() if isinstance(unit, VectorUnitAttr)]
        return max((unit.lanes(element_type) for unit in units), default=1)

    def capacity_per_core_bytes(self, level: str) -> int:
        """One core's share of a level, when all that share it are busy.

        >>> CpuAttr(memory="L1:48K-L3:32M@8").capacity_per_core_bytes("L3")
        4194304
        """
        size = self.query("memory", level, "size")
        return size // self.query("memory", level, "shared_by", default=1)


def _count_sub_targets(entries: Entries) -> int:
    subs = cast(Mapping[str, Attribute], entries.get("targets", EMPTY)).values()
    return sum(1 + (known.total_sub_targets if (known := readable(sub)) else 0) for sub in subs)


@irdl_attr_definition(init=False)
class TargetAttr(BaseTargetAttr):
    """Any properties, and named sub-targets.

    >>> TargetAttr(targets={"cpu": CpuAttr(cores=8)}, rack="B4")
    #dlti_target.target<targets = {cpu = #dlti_target.cpu<cores = 8>}, rack = "B4">
    """

    name = "dlti_target.target"
    OPEN = True


_WORD = r"\w[\w.+:-]*"
_MODEL = Text('a name as LLVM spells it, such as "znver5" or "sm_90"', ".+")
_FREQUENCY = Key("frequency", Count("Hz"), "Clock rate.")
_TRIPLE = Key(
    "triple",
    Text('an LLVM triple, such as "aarch64-apple-macosx"', r"\w.*"),
    "The triple to compile with. By default the usual one for `arch`.",
)
_DISABLED_FEATURES = Key(
    "disabled_features",
    FEATURES,
    "Features that code must not use though `model` has them, nor any that implies one.",
)


@irdl_attr_definition(init=False)
class CpuAttr(BaseTargetAttr):
    """A CPU, or one kind of core in it.

    >>> [level.name for level in CpuAttr(memory="L1:48K-L2:1M").memory_chain()]
    ['L1', 'L2']
    """

    name = "dlti_target.cpu"
    KIND = "cpu"

    KEYS = (
        Key("arch", Text('an architecture, such as "x86_64"', _WORD), "As in an LLVM triple."),
        _TRIPLE,
        Key("model", _MODEL, "The value for `-mcpu`."),
        Key("features", FEATURES, "Instruction set extensions, as LLVM spells them."),
        _DISABLED_FEATURES,
        Key("cores", Count(), "Physical cores, in all packages together."),
        Key("threads_per_core", Count(), "Hardware threads of one core."),
        Key("packages", Count(), "Sockets."),
        Key("numa_nodes", Count(), "NUMA nodes."),
        _FREQUENCY,
    )

    @classmethod
    def check_together(cls, entries: Entries, path: KeyPath) -> None:
        super().check_together(entries, path)
        enabled, disabled = (
            cast(tuple[str, ...], entries.get(key, ())) for key in ("features", "disabled_features")
        )
        if both := sorted(set(enabled).intersection(disabled)):
            problem = f"{quoted(both[0])} is among `features` too; take it out of one of the two"
            raise DescriptionError((*path, "disabled_features"), problem)


@irdl_attr_definition(init=False)
class GpuAttr(BaseTargetAttr):
    """A GPU.

    >>> GpuAttr(memory="shared:164K:sp-L2:40M@108").memory_chain()[0].scratchpad
    True
    """

    name = "dlti_target.gpu"
    KIND = "gpu"

    KEYS = (
        Key("arch", Text('an architecture, such as "amdgcn"', _WORD), "As in an LLVM triple."),
        _TRIPLE,
        Key("model", _MODEL, "The chip."),
        Key("features", FEATURES, "Features, as LLVM spells them."),
        _DISABLED_FEATURES,
        Key("cores", Count(), "Streaming multiprocessors or compute units."),
        Key("warp_size", Count("threads"), "Threads that run in lockstep."),
        Key("max_threads_per_block", Count("threads"), "The largest block or work-group."),
        _FREQUENCY,
    )


@cached_by_identity
def _as_generic_target(attr: TargetInterface) -> TargetAttr:
    return TargetAttr(attr.properties(), targets=attr.sub_targets() or None)


def readable(attr: object) -> BaseTargetAttr | None:
    """The keys of any `TargetInterface`, verified; `None` for an opaque, foreign target."""
    if isinstance(attr, BaseTargetAttr):
        return attr
    return _as_generic_target(attr) if isinstance(attr, TargetInterface) else None


def as_description(value: object, path: KeyPath = ()) -> BaseTargetAttr:
    """`readable`, where nothing else will do."""
    if (target := readable(value)) is None:
        raise mismatch(path, "a target attribute, such as #dlti_target.cpu<...>", value)
    return target
