"""Numbers and sets of CPUs as machine files write them."""

import re

from tdx.interfaces.errors import TdxError

MAX_CPUS = 16_384
"""Twice the most that Linux can be built for."""

_FIGURE = re.compile(r"\s*(?:0[xX]([0-9a-fA-F]{1,15})|([0-9]{1,18}))\s*")


def figure(text: str | None) -> int | None:
    """A decimal or hexadecimal number, or `None` for anything else, such as -1 for unknown.

    >>> figure("0xd0c"), figure("12"), figure("-1"), figure("")
    (3340, 12, None, None)
    """
    match = _FIGURE.fullmatch(text or "")
    if match is None:
        return None
    return int(match[1], 16) if match[1] else int(match[2])


def cpus_in_list(text: str) -> frozenset[int]:
    """The CPUs of a list of ranges.

    >>> sorted(cpus_in_list("0-2,8"))
    [0, 1, 2, 8]
    """
    cpus: set[int] = set()
    for item in filter(None, text.split(",")):
        first, _, last = item.partition("-")
        low, high = figure(first), figure(last or first)
        if low is None or high is None:
            raise TdxError(f"{text[:60]!r} is not a list of CPUs, such as 0-3,8")
        _check_cpu(high)
        cpus.update(range(low, high + 1))
    return frozenset(cpus)


def cpus_in_mask(text: str) -> frozenset[int]:
    """The CPUs of a mask in 32-bit words, highest first. hwloc leaves out the words that are 0.

    >>> sorted(cpus_in_mask("0x00000001,,0x00000005"))
    [0, 2, 64]
    """
    cpus: list[int] = []
    for position, word in enumerate(reversed(text.split(","))):
        if not re.fullmatch(r"(0x)?[0-9a-fA-F]{1,16}|", word):
            raise TdxError(f"{text[:60]!r} is not a mask of CPUs, such as 000000ff")
        bits = int(word or "0", 16)
        cpus += (32 * position + bit for bit in range(bits.bit_length()) if bits >> bit & 1)
        _check_cpu(cpus[-1] if cpus else 0)
    return frozenset(cpus)


def _check_cpu(number: int) -> None:
    if number >= MAX_CPUS:
        raise TdxError(f"CPU number {number} is past the limit of {MAX_CPUS:,} CPUs")
