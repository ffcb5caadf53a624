"""What an importer found on a machine, before it is grouped, named and completed.

Every importer returns a `Topology`, and `description_of` turns it into a description.
`None` means that the source does not say.
"""

from collections.abc import Hashable
from dataclasses import dataclass, field


@dataclass(frozen=True)
class DetectedCache:
    """A data or unified cache, as one core sees it. A figure of 0 means unknown too.

    Caches compare by geometry. Cores that use the same physical cache give it the same `instance`.
    """

    level: int
    size_bytes: int | None = None
    line_bytes: int | None = None
    ways: int | None = None
    shared_by_cores: int | None = field(default=None, compare=False)
    instance: Hashable = field(default=None, compare=False)


@dataclass(frozen=True)
class CoreModel:
    """What a core is. `model` and `features` are in LLVM's spelling, `name` in the source's."""

    arch: str | None = None
    model: str | None = None
    name: str | None = None
    features: frozenset[str] | None = None
    vector_bits: int | None = None


@dataclass(frozen=True)
class DetectedCore:
    """One physical core. Cores that compare equal are of one kind.

    `label` is what the source calls the kind. A higher `rank` is a faster core.
    """

    design: CoreModel
    threads: int = 1
    caches: tuple[DetectedCache, ...] = ()
    label: str | None = None
    rank: int | None = field(default=None, compare=False)
    frequency_hz: int | None = field(default=None, compare=False)


@dataclass(frozen=True)
class Gpu:
    """One GPU."""

    arch: str | None = None
    model: str | None = None
    name: str | None = None
    cores: int | None = None
    shared_memory_bytes: int | None = None
    l2_bytes: int | None = None
    global_memory_bytes: int | None = None


@dataclass(frozen=True)
class Topology:
    """A whole machine. `assumed` lists the keys of a `cpu` that the importer had to guess."""

    cores: tuple[DetectedCore, ...]
    packages: int | None = None
    numa_nodes: int | None = None
    gpus: tuple[Gpu, ...] = ()
    name: str | None = None
    assumed: frozenset[str] = frozenset()
