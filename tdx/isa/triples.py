"""LLVM target triples, such as `aarch64-unknown-linux-gnu`, and the architectures in them."""

import re

from tdx.isa.features import family_of

_SPELLINGS = {
    "amd64": "x86_64",
    "arm64": "aarch64",
    "arm64e": "aarch64",
    "powerpc": "ppc",
    "powerpc64": "ppc64",
    "powerpc64le": "ppc64le",
    "systemz": "s390x",
    "x86-64": "x86_64",
    "x86_64h": "x86_64",
}

# The first rule that matches an architecture gives the rest of its usual triple.
_SYSTEMS = {
    "nvptx(64)?": "nvidia-cuda",
    "amdgcn": "amd-amdhsa",
    "(arm|thumb)(eb)?(v.*)?": "unknown-linux-gnueabihf",
    "hexagon": "unknown-linux-musl",
    "(avr|bpf|lanai|msp430|r600|spirv|wasm|xcore).*": "unknown-unknown",
    ".*": "unknown-linux-gnu",
}
_IN_A_TRIPLE = {
    "arm": "armv7",
    "ppc": "powerpc",
    "ppc64": "powerpc64",
    "ppc64le": "powerpc64le",
    "x86": "i686",
}


def arch_name(text: str) -> str:
    """An architecture as descriptions spell it.

    >>> arch_name("AMD64"), arch_name("s390x")
    ('x86_64', 's390x')
    """
    return _SPELLINGS.get(text.lower(), text.lower())


def arch_of_triple(triple: str) -> str:
    """The architecture of `triple`, as descriptions spell it.

    >>> arch_of_triple("arm64-apple-macosx14.0.0")
    'aarch64'
    """
    return arch_name(triple.partition("-")[0])


def usual_triple(arch: str) -> str:
    """The triple for `arch` where none was given: Linux, or the vendor's runtime for a GPU.

    >>> usual_triple("ppc64le"), usual_triple("nvptx64")
    ('powerpc64le-unknown-linux-gnu', 'nvptx64-nvidia-cuda')
    """
    arch = arch_name(arch)
    system = next(system for rule, system in _SYSTEMS.items() if re.fullmatch(rule, arch))
    return f"{_IN_A_TRIPLE.get(arch, arch)}-{system}"


def is_gpu_arch(arch: str) -> bool:
    """Whether `arch` is that of a GPU."""
    return arch.startswith(("amdgcn", "nvptx", "r600", "spir"))


def same_family(arch: str, other: str) -> bool:
    """Whether two architectures differ at most in word size, byte order or version.

    >>> same_family("i686", "x86_64"), same_family("nvptx", "nvptx64"), same_family("arm", "arm64")
    (True, True, False)
    """

    def family(name: str) -> str:
        return family_of(name) or re.sub("(32|64|v9)?(el|eb)?$", "", name, count=1)

    return family(arch) == family(other)
