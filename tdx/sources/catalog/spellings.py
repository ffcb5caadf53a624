"""The one name of a processor, whichever way it is spelled."""

from collections.abc import Mapping
from functools import cache
from typing import Any, NamedTuple, cast

from tdx.isa.cpus import ARCHES, baseline_features, cpu_features, llvm_cpus
from tdx.isa.features import spelling_key
from tdx.sources.catalog.entries import names

ALIASES = {
    "bulldozer": "bdver1",
    "piledriver": "bdver2",
    "steamroller": "bdver3",
    "excavator": "bdver4",
    "k10": "amdfam10",
    "zen": "znver1",
    **{f"zen{n}": f"znver{n}" for n in range(1, 6)},
    "icelake": "icelake-client",
    "mic_knl": "knl",
    "skx": "skylake-avx512",
    "thunderx2": "thunderx2t99",
    **{f"m{n}": f"apple-m{n}" for n in range(1, 6)},
    "power7": "pwr7",
    **{f"power{n}{order}": f"pwr{n}" for n in range(8, 12) for order in ("", "le")},
    "u74mc": "sifive-u74",
    "x60": "spacemit-x60",
}
"""LLVM's name for each name of archspec that differs by more than case and separators."""


class Lineage(NamedTuple):
    """What archspec knows of a processor. `ancestors` has the nearest first."""

    arch: str
    flags: frozenset[str]
    ancestors: tuple[str, ...]


def canonical_name(name: str) -> str | None:
    """The catalog's or LLVM's spelling of `name`, if either knows it.

    >>> canonical_name("X86_64_V3"), canonical_name("zen4"), canonical_name("Tiger Lake")
    ('x86-64-v3', 'znver4', 'tigerlake')
    """
    key = spelling_key(name)
    return _catalog_names().get(key) or _llvm_names().get(key)


@cache
def llvm_arches() -> dict[str, str]:
    """The architecture of each CPU of LLVM's that can run a Linux distribution."""
    return {
        cpu: arch
        for arch in ARCHES
        for cpu in llvm_cpus(arch)
        if cpu != "generic" and set(cpu_features(arch, cpu) or ()) >= set(baseline_features(arch))
    }


@cache
def archspec_lineages() -> dict[str, Lineage]:
    """Every processor of archspec, under its canonical name where it has one."""
    from archspec.cpu import TARGETS  # pyright: ignore[reportMissingTypeStubs]

    def name_of(processor: Any) -> str:
        return canonical_name(processor.name) or processor.name

    processors = cast(Mapping[str, Any], TARGETS).values()
    return {
        name_of(processor): Lineage(
            processor.family.name,
            frozenset(processor.features),
            tuple(map(name_of, sorted(processor.ancestors, key=lambda a: -len(a.ancestors)))),
        )
        for processor in processors
    }


@cache
def _catalog_names() -> dict[str, str]:
    pairs = (*ALIASES.items(), *((name, name) for name in names()))
    return {spelling_key(spelling): name for spelling, name in pairs}


@cache
def _llvm_names() -> dict[str, str]:
    # LLVM lists a few CPUs in two spellings. In reverse order the one with a hyphen comes last and
    # wins: `icelake-client` over `icelake_client`.
    return {spelling_key(name): name for name in sorted(llvm_arches(), reverse=True)}
