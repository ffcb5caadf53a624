"""The vector and matrix units that a set of features stands for."""

from collections.abc import Iterable

from tdx.isa.architecture import UnitKeys, Variant
from tdx.isa.architectures import architecture_of, is_64_bit
from tdx.isa.features import with_implied


def units_for(
    arch: str, features: Iterable[str], vector_bits: int | None = None
) -> dict[str, UnitKeys]:
    """The `units` of a CPU with these LLVM features, as far as the instruction set fixes them.

    `vector_bits` is the length of a scalable unit. Without it, the unit gets the least length that
    the features allow. Latencies and throughputs belong to a core, so the catalog adds those.

    >>> {name: unit["bits"] for name, unit in units_for("x86_64", ["avx2"]).items()}
    {'sse': 128, 'avx': 256, 'avx2': 256}
    >>> units_for("aarch64", ["sve"], vector_bits=512)["sve"]["bits"]
    512
    """
    architecture = architecture_of(arch)
    if architecture is None:
        return {}
    cpu = Variant(is_64_bit(arch), with_implied(arch, features), vector_bits)
    return dict(architecture.units(cpu))


def every_unit(arch: str) -> dict[str, UnitKeys]:
    """The units of the most capable CPU of `arch`.

    >>> list(every_unit("aarch64"))
    ['neon', 'sve', 'sme']
    """
    architecture = architecture_of(arch)
    return units_for(arch, architecture.newest if architecture else ())
