"""/proc/cpuinfo, whose layout differs from one architecture to the next."""

import re
from collections import ChainMap, defaultdict
from collections.abc import Mapping

from tdx.sources.machines.identification import Clues, identify_core, riscv_arch
from tdx.sources.machines.numbers import MAX_CPUS, figure
from tdx.sources.machines.topology import CoreModel, DetectedCache

_T_HEAD = 0x5B7


def kernel_size_bytes(text: str) -> int | None:
    """A cache size as the kernel prints it.

    >>> kernel_size_bytes("48K"), kernel_size_bytes("")
    (49152, None)
    """
    match = re.fullmatch(r"([0-9]{1,9}) ?([KM]?)B?", text)
    return int(match[1]) << {"": 0, "K": 10, "M": 20}[match[2]] if match else None


class CpuInfo:
    """The fields of each CPU, with those that the file gives once for all of them."""

    def __init__(self, text: str, arch: str | None, sve_bytes: int | None) -> None:
        self._arch = arch
        self._sve_bytes = sve_bytes
        self._own: dict[int, dict[str, str]] = {}
        self._common: dict[str, str] = {}
        self._designs: dict[Clues, CoreModel] = {}
        fields = self._common
        for line in text.splitlines():
            key, colon, value = line.partition(":")
            key, value = key.strip().lower(), value.strip()
            if not colon:
                fields = self._common
            elif key == "processor" and (cpu := figure(value)) is not None and cpu < MAX_CPUS:
                fields = self._own.setdefault(cpu, {})
            elif key.startswith("processor ") and (cpu := figure(key[10:])) is not None:
                self._own.setdefault(cpu, {}).update(_assignments(value))  # s390
            else:
                fields.setdefault(key, value)
        self.cpus = frozenset(self._own)
        self.caches = _s390_caches(self._common)
        self._cores: defaultdict[tuple[str, str], set[int]] = defaultdict(set)
        for cpu, own in self._own.items():
            if "physical id" in own and "core id" in own:
                self._cores[own["physical id"], own["core id"]].add(cpu)

    def siblings(self, cpu: int) -> frozenset[int]:
        """The threads of the core that holds `cpu`, which only x86 gives here."""
        own = self._own.get(cpu, {})
        return frozenset(self._cores.get((own.get("physical id", ""), own.get("core id", "")), ()))

    def package(self, cpu: int) -> int | None:
        return figure(self._own.get(cpu, {}).get("physical id"))

    def design(self, cpu: int, core_type: str | None) -> CoreModel:
        # Old Arm kernels print the fields once, after the last CPU's number.
        last = next(reversed(self._own.values()), dict[str, str]())
        clues = self._clues(ChainMap(self._own.get(cpu, {}), self._common, last), core_type)
        if clues not in self._designs:
            self._designs[clues] = identify_core(clues)
        return self._designs[clues]

    def _clues(self, fields: Mapping[str, str], core_type: str | None) -> Clues:
        arch = self._arch or _arch(fields)
        flags = fields.get("flags") or fields.get("features")
        if riscv_arch(fields.get("isa", "")):
            flags = fields["isa"]
        return Clues(
            arch=arch,
            name=fields.get("model name") or fields.get("cpu") or _s390_name(fields),
            flags=tuple(flags.split()) if flags else None,
            vendor=fields.get("vendor_id"),
            family=figure(fields.get("cpu family")),
            model_number=figure(fields.get("model")),
            stepping=figure(fields.get("stepping")),
            core_type=core_type,
            implementer=figure(fields.get("cpu implementer")),
            part=figure(fields.get("cpu part")),
            compatible=(fields["uarch"],) if "uarch" in fields else (),
            vector_bits=self._sve_bytes and self._sve_bytes * 8,
            draft_vectors=figure(fields.get("mvendorid")) == _T_HEAD
            and figure(fields.get("marchid")) == 0,
        )


def _arch(fields: Mapping[str, str]) -> str | None:
    if "flags" in fields:
        return "x86_64" if "lm" in fields["flags"].split() else "i686"
    if "cpu implementer" in fields:
        return "aarch64" if {"fp", "asimd"} & set(fields.get("features", "").split()) else "arm"
    if fields.get("vendor_id") == "IBM/S390":
        return "s390x"
    if power := re.match(r"POWER([0-9]{1,2})", fields.get("cpu", "")):
        # The file does not give the byte order; Linux has been little-endian since POWER8.
        return "ppc64le" if int(power[1]) >= 8 else "ppc64"
    if "loongarch64" in fields.get("isa", ""):
        return "loongarch64"
    return riscv_arch(fields.get("isa", ""))


def _assignments(text: str) -> dict[str, str]:
    return dict(re.findall(r"\b(\w+) ?= ?(\w+)", text))


def _s390_name(fields: Mapping[str, str]) -> str | None:
    is_s390 = fields.get("vendor_id") == "IBM/S390" and "machine" in fields
    return f"IBM {fields['machine']}" if is_s390 else None


def _s390_caches(fields: Mapping[str, str]) -> tuple[DetectedCache, ...]:
    """On s390, sysfs has only the private caches; the shared ones are here."""
    lines = (_assignments(text) for key, text in fields.items() if re.fullmatch(r"cache\d+", key))
    return tuple(
        DetectedCache(
            level,
            size_bytes=kernel_size_bytes(line.get("size", "")),
            line_bytes=figure(line.get("line_size")),
            ways=figure(line.get("associativity")),
            shared_by_cores=1 if line.get("scope") == "Private" else None,
        )
        for line in lines
        if (level := figure(line.get("level"))) and line.get("type") != "Instruction"
    )
