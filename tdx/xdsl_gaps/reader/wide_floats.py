"""Keeps every bit of an `f80` or `f128` constant that has been through `mlir-opt`.

Upstream prints such a constant with enough digits, but parses digits as an `f64`.
"""

import re
from fractions import Fraction

_TYPE = re.compile(r"[ x<]f(80|128)>*\Z")
_DECIMAL = re.compile(r"(?<![\w.])(-?)(\d+\.\d*(?:[eE][-+]?\d+)?)")
_BIAS = 16383
_FRACTION_BITS = {80: 63, 128: 112}


def with_bit_patterns(attribute: str) -> str:
    """The text of an attribute, with bit patterns for its numbers if its type is that wide.

    >>> with_bit_patterns("-1.00000000000000000011 : f80")
    '0xBFFF8000000000000001 : f80'
    """
    if (type := _TYPE.search(attribute)) is None:
        return attribute
    width = int(type[1])

    def pattern(number: re.Match[str]) -> str:
        bits = bool(number[1]) << width - 1 | _magnitude_bits(Fraction(number[2]), width)
        return f"0x{bits:0{width // 4}X}"

    return _DECIMAL.sub(pattern, attribute)


def _magnitude_bits(value: Fraction, width: int) -> int:
    fraction_bits = _FRACTION_BITS[width]
    exponent = value.numerator.bit_length() - value.denominator.bit_length() - 1
    exponent = max(exponent, 1 - _BIAS)
    while (
        significand := round(value / Fraction(2) ** (exponent - fraction_bits))
    ) >> fraction_bits > 1:
        exponent += 1
    is_normal = significand >> fraction_bits
    stored_bits = width - 16  # An f80 stores its leading one, and an f128 does not.
    return is_normal * (exponent + _BIAS) << stored_bits | significand % (1 << stored_bits)
