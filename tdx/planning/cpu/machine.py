"""The machine that planning assumes: a description, with defaults in its gaps."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TypeVar

from tdx.interfaces.hardware import Hardware, MemoryLevel, Options, VectorUnit
from tdx.interfaces.problem import Problem
from tdx.isa.instructions import dot_kinds_of, has_plain_extremes
from tdx.planning.cpu.units import lanes_for
from tdx.planning.defaults import DEFAULTS, Filler

_T = TypeVar("_T")


@dataclass(frozen=True)
class CacheShare:
    """A memory level as one thread sees it."""

    name: str
    capacity_bytes: int
    line_bytes: int
    way_bytes: int
    """Addresses this far apart compete for one set. One line, if any line may go anywhere."""
    refill_bytes_per_cycle: float
    refill_latency_cycles: int


@dataclass(frozen=True)
class Datapath:
    """The execution resources for one op's element types."""

    lanes: int
    """1 where there is no vector unit."""
    registers: int
    latency_cycles: int
    throughput_per_cycle: float
    loads_per_cycle: float
    masks: bool
    fma: bool
    dot_kinds: frozenset[str]
    plain_extremes: bool = False


@dataclass(frozen=True)
class Machine:
    caches: tuple[CacheShare, ...]
    datapath: Datapath
    consulted: Mapping[str, bool] = field(default_factory=dict[str, bool], compare=False)
    """The key paths that were read, each with whether the description had it."""


def machine_for(
    problem: Problem, hardware: Hardware, options: Options, unit: VectorUnit | None
) -> Machine:
    """The machine that runs `problem` on `unit`, or in scalar code."""
    fill = Filler()
    known = unit or VectorUnit("scalar", bits=0)
    path = f"units/{known.name}"
    if unit is not None:
        fill(f"{path}/bits", unit.bits, 0)
    datapath = Datapath(
        lanes=1 if unit is None else lanes_for(problem, unit),
        registers=fill(f"{path}/registers", known.registers, DEFAULTS.registers),
        latency_cycles=fill(
            f"{path}/latency", known.latency_cycles, DEFAULTS.arithmetic_latency_cycles
        ),
        throughput_per_cycle=fill(
            f"{path}/throughput", known.throughput_per_cycle, DEFAULTS.throughput_per_cycle
        ),
        loads_per_cycle=fill(f"{path}/loads", known.loads_per_cycle, DEFAULTS.loads_per_cycle),
        masks=fill(f"{path}/masks", known.masks, DEFAULTS.masks) and _maskable(problem, known),
        fma=fill(f"{path}/fma", known.fma, DEFAULTS.fma),
        dot_kinds=dot_kinds_of(known, hardware.features),
        plain_extremes=has_plain_extremes(known),
    )
    return Machine(caches_of(hardware, options, fill), datapath, fill.consulted)


def caches_of(
    hardware: Hardware, options: Options, fill: Filler | None = None
) -> tuple[CacheShare, ...]:
    """From the core outward."""
    levels = hardware.memory or tuple(MemoryLevel(f"L{n + 1}") for n in range(DEFAULTS.levels))
    fill = fill or Filler()
    return tuple(_cache(levels, n, options.num_threads, fill) for n in range(len(levels)))


def _maskable(problem: Problem, unit: VectorUnit) -> bool:
    """Whether the unit has masked loads of all operands. LLVM has none for a type it emulates."""
    halves = {operand.element_type for operand in problem.operands} & {"f16", "bf16"}
    return halves <= (unit.element_types or frozenset())


def _cache(
    levels: tuple[MemoryLevel, ...], position: int, threads: int, fill: Filler
) -> CacheShare:
    def nth(values: tuple[_T, ...], n: int) -> _T:
        return values[min(n, len(values) - 1)]

    level, path = levels[position], f"memory/{levels[position].name}"
    size = fill(f"{path}/size", level.size_bytes, nth(DEFAULTS.size_bytes, position))
    line = fill(f"{path}/line", level.line_bytes, DEFAULTS.line_bytes)
    ways = (
        max(1, size // line)
        if level.scratchpad
        else fill(f"{path}/ways", level.ways, DEFAULTS.ways)
    )
    bandwidth, latency = DEFAULTS.main_bandwidth_bytes_per_cycle, DEFAULTS.main_latency_cycles
    if position + 1 < len(levels):
        below = levels[position + 1]
        default_bandwidth = nth(DEFAULTS.bandwidth_bytes_per_cycle, position + 1)
        default_latency = nth(DEFAULTS.latency_cycles, position + 1)
        bandwidth = fill(
            f"memory/{below.name}/bandwidth", below.bandwidth_bytes_per_cycle, default_bandwidth
        )
        latency = fill(f"memory/{below.name}/latency", below.latency_cycles, default_latency)
    users = min(threads, fill(f"{path}/shared_by", level.shared_by_cores, 1)) if threads > 1 else 1
    return CacheShare(
        level.name, max(1, size // users), line, max(line, size // ways), bandwidth, latency
    )
