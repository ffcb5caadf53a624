"""The vector and matrix units that a set of features stands for."""

import re
from collections.abc import Callable, Iterable, Iterator, Set
from typing import Any

from tdx.isa.features import family_of

_Tree = dict[str, Any]
_Units = Iterator[tuple[str, _Tree]]

_INTEGERS = ("i8", "i16", "i32", "i64")
_FLOATS = ("f32", "f64")

# As in LLVM, a feature that matches a pattern implies the one beside it, which later rows then see.
_IMPLIED = {
    "x86": (
        ("avx512(fp16|bf16|bitalg|vbmi2?)", "avx512bw"),
        ("avx512.*", "avx512f"),
        ("avx512f", "fma"),
        ("avx512f|avx(vnni|ifma|neconvert).*|vaes", "avx2"),
        ("avx2|fma4?|f16c|xop|vpclmulqdq", "avx"),
        ("avx|ss+e[34].*", "sse2"),
    ),
    "aarch64": (
        ("sve.+|f(32|64)mm", "sve"),
        ("sve|sme2?|fp16fml", "fullfp16"),
        ("sme2?", "bf16"),
        ("sve|dotprod", "neon"),
    ),
    "loongarch": (("lasx", "lsx"),),
    "ppc": (("power.*|mma", "power8-vector"), ("power.*", "vsx")),
    "riscv": (
        ("v", "zvl128b"),
        ("v", "zve64d"),
        ("zve64[df]|zvf.*", "zve32f"),
        ("zve64.", "zve64x"),
        ("zve64.", "zvl64b"),
        ("zve.*|zvbb", "zve32x"),
        ("zve.*", "zvl32b"),
    ),
    "s390": (("vector-enhancements.*", "vector"),),
}


def units_for(arch: str, features: Iterable[str], vector_bits: int | None = None) -> _Tree:
    """The `units` of a CPU with these LLVM features, as far as the instruction set fixes them.

    `vector_bits` is the length of a scalable unit. Without it, the unit gets the least length that
    the features allow. Latencies and throughputs belong to a core, so the catalog adds those.

    >>> {name: unit["bits"] for name, unit in units_for("x86_64", ["avx2"]).items()}
    {'sse': 128, 'avx': 256, 'avx2': 256}
    >>> units_for("aarch64", ["sve"], vector_bits=512)["sve"]["bits"]
    512
    """
    family = family_of(arch)
    if family is None:
        return {}
    has = set(features)
    for pattern, implied in _IMPLIED.get(family, ()):
        if any(re.fullmatch(pattern, feature) for feature in has):
            has.add(implied)
    match family:
        case "x86":
            return dict(_x86(has, registers=16 if "64" in arch else 8))
        case "aarch64":
            return dict(_aarch64(has, vector_bits))
        case "riscv":
            return dict(_riscv(has, vector_bits))
        case _:
            return dict(_OTHERS[family](has))


def _vector(
    features: Iterable[str],
    bits: int,
    registers: int,
    types: Iterable[str],
    dot_products: Iterable[str] = (),
    *,
    masks: bool = False,
    fma: bool = True,
    scalable: bool = False,
) -> _Tree:
    unit: _Tree = {
        "type": "vector_unit",
        "bits": bits,
        "registers": registers,
        "element_types": sorted(types),
        "masks": masks,
        "fma": fma,
        "features": sorted(features),
    }
    if dot_products := sorted(dot_products):
        unit["dot_products"] = dot_products
    if scalable:
        unit["scalable"] = True
    return unit


def _matrix(feature: str, types: Iterable[str], **shape: int) -> _Tree:
    return {"type": "matrix_unit", "element_types": sorted(types), "features": [feature], **shape}


def _given(has: Set[str], **needs: str) -> list[str]:
    """Those element types whose feature is there."""
    return [element_type for element_type, feature in needs.items() if feature in has]


def _x86(has: Set[str], registers: int) -> _Units:
    if "sse2" in has:
        yield "sse", _vector(["sse2"], 128, registers, _FLOATS + _INTEGERS, ["i16"], fma=False)
    if "avx" in has:
        yield "avx", _vector(["avx"], 256, registers, _FLOATS, fma="fma" in has)
    if "avx2" in has:
        dots = ["i16", *_given(has, i8="avxvnni")]
        yield "avx2", _vector(["avx2"], 256, registers, _FLOATS + _INTEGERS, dots)
    if "avx512f" in has:
        narrow = _given(has, i8="avx512bw", i16="avx512bw", f16="avx512fp16")
        types = [*_FLOATS, "i32", "i64", *narrow]
        dots = _given(has, i16="avx512bw", i8="avx512vnni", bf16="avx512bf16")
        yield (
            "avx512",
            _vector(["avx512f"], 512, 32 if registers > 8 else 8, types, dots, masks=True),
        )
    if types := _given(has, i8="amx-int8", bf16="amx-bf16", f16="amx-fp16"):
        yield "amx", _matrix("amx-tile", types, rows=16, columns=16, depth=512, registers=8)


def _aarch64(has: Set[str], vector_bits: int | None) -> _Units:
    types = [*_FLOATS, *_INTEGERS, *_given(has, f16="fullfp16")]
    if "neon" in has:
        yield "neon", _vector(["neon"], 128, 32, types, _given(has, i8="dotprod", bf16="bf16"))
    if "sve" in has:
        dots = _given(has, i8="sve", i16="sve2p1", bf16="bf16")
        bits = vector_bits or 128
        yield "sve", _vector(["sve"], bits, 32, types, dots, masks=True, scalable=True)
    if has & {"sme", "sme2"}:
        yield "sme", _matrix("sme", ["bf16", "f16", "f32", "i8"])


def _riscv(has: Set[str], vector_bits: int | None) -> _Units:
    if "zve32x" not in has:
        return
    least_bits = max(int(found[1]) for name in has if (found := re.fullmatch(r"zvl(\d+)b", name)))
    types = ["i8", "i16", "i32", *_given(has, i64="zve64x", f16="zvfh", f32="zve32f", f64="zve64d")]
    bits = vector_bits or least_bits
    yield "rvv", _vector(has & {"v", "zve32x"}, bits, 32, types, masks=True, scalable=True)


def _arm(has: Set[str]) -> _Units:
    if "neon" in has:
        yield "neon", _vector(["neon"], 128, 16, ["f32", *_INTEGERS])


def _loongarch(has: Set[str]) -> _Units:
    for name, bits in (("lsx", 128), ("lasx", 256)):
        if name in has:
            yield name, _vector([name], bits, 32, _FLOATS + _INTEGERS)


def _ppc(has: Set[str]) -> _Units:
    types, dots = ["f32", "i8", "i16", "i32"], ["i8", "i16"]
    if "vsx" in has:
        wide = ["f64", *_given(has, i64="power8-vector")]
        yield "vsx", _vector(["vsx"], 128, 64, types + wide, dots)
    elif "altivec" in has:
        yield "altivec", _vector(["altivec"], 128, 32, types, dots)
    if "mma" in has:
        yield "mma", _matrix("mma", ["bf16", "f16", *_FLOATS, "i8", "i16"])


def _s390(has: Set[str]) -> _Units:
    if "vector" in has:
        types = ["f64", *_INTEGERS, *_given(has, f32="vector-enhancements-1")]
        yield "vx", _vector(["vector"], 128, 32, types)


_OTHERS: dict[str, Callable[[Set[str]], _Units]] = {
    "arm": _arm,
    "loongarch": _loongarch,
    "ppc": _ppc,
    "s390": _s390,
}
