"""RISC-V, 32-bit and 64-bit."""

import re
from collections.abc import Set

from tdx.interfaces.hardware import VectorUnit
from tdx.isa.architecture import Architecture, Units, Variant, vector_unit

_LENGTHS = {1 << power: f"zvl{1 << power}b" for power in range(5, 17)}
"""The feature that promises each least vector length."""


def _units(cpu: Variant) -> Units:
    has = cpu.features
    if "zve32x" in has:
        bits = cpu.vector_bits or max(bits for bits, name in _LENGTHS.items() if name in has)
        wide = cpu.types_with(i64="zve64x", f16="zvfh", f32="zve32f", f64="zve64d")
        types, enabling = ["i8", "i16", "i32", *wide], {"v", "zve32x"}.intersection(has)
        yield "rvv", vector_unit(enabling, bits, 32, types, masks=True, scalable=True)


def _extensions(flag: str) -> list[str]:
    """The extensions in an ISA string such as `rv64i2p1mafdc_zba1p0`, or in a single name."""
    extensions: list[str] = []
    unversioned = re.sub(r"(?<![0-9])[0-9]+p[0-9]+", "", flag.lower())
    if isa := re.fullmatch(r"rv(?:32|64)(.*)", unversioned):
        # Longer names start with s, x or z. Old firmware ends the letters with the modes `su`.
        for part in isa[1].split("_"):
            extensions += re.findall(r"su?$|su(?=[sxz])|[sxz].*|[a-z]", part)
    else:
        extensions.append(unversioned)
    if "g" in extensions:
        extensions += ["m", "a", "f", "d", "zicsr", "zifencei"]
    if "b" in extensions:
        extensions += ["zba", "zbb", "zbs"]
    return extensions


def _features_for_unit(unit: VectorUnit, enabling: Set[str], is_all_we_know: bool) -> set[str]:
    return {_LENGTHS[unit.bits]} if unit.scalable and unit.bits in _LENGTHS else set()


RISCV = Architecture(
    name="riscv",
    pattern=r"riscv(32|64)(be)?",
    features="""
        a c d f m v zba zbb zbc zbs zfa zfbfmin zfh zfhmin zicond zicsr zifencei zvbb zve32f zve32x
        zve64d zve64f zve64x zvfbfmin zvfbfwma zvfh zvfhmin
    """
    + " ".join(_LENGTHS.values()),
    units=_units,
    newest=("v",),
    split_flag=_extensions,
    features_for_unit=_features_for_unit,
)
