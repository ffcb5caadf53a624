"""Refuse code that this machine cannot run, before it dies of an illegal instruction."""

import re
from collections.abc import Sequence
from functools import cache

from tdx.interfaces.errors import TdxError
from tdx.native.codegen import assembly_of_ir, machine_flags
from tdx.xdsl_gaps.toolchain import ToolError, find_toolchain, run_tool

_ATTRIBUTES = re.compile(r"^attributes #\d+ = \{.*\}$", re.MULTILINE)
_CPU = re.compile(r'"target-cpu"="([^"]*)"')
_FEATURES = re.compile(r'"target-features"="([^"]*)"')
_ADVICE = "compile it for the host, or run it under an emulator"


def _listed(attributes: str) -> list[str]:
    match = _FEATURES.search(attributes)
    return match[1].split(",") if match and match[1] else []


def _enabled(features: Sequence[str]) -> frozenset[str]:
    signs = {feature[1:]: feature[0] for feature in features}
    return frozenset(name for name, sign in signs.items() if sign == "+")


@cache
def _features_of(cpu: str) -> tuple[str, ...]:
    """What clang switches on for a CPU of this machine's architecture."""
    flag = machine_flags()[0].replace("native", cpu)
    command = (find_toolchain().clang, flag, "-S", "-emit-llvm", "-x", "c", "-", "-o", "-")
    try:
        return tuple(_listed(run_tool(*command, text="void f(void) {}")))
    except ToolError as error:
        raise TdxError(
            f"the module is for {cpu}, which is no CPU of this machine's architecture: {_ADVICE}"
        ) from error


def host_features() -> frozenset[str]:
    """This machine's features, in LLVM's spelling."""
    return _enabled(_features_of("native"))


def require_runnable(llvm_ir: str, flags: Sequence[str]) -> None:
    """Raise if the machine code would depend on a feature that this machine lacks."""
    missing: set[str] = set()

    def without_missing(match: re.Match[str]) -> str:
        attributes, listed = match[0], _listed(match[0])
        cpu = _CPU.search(attributes)
        implied = _features_of(cpu[1]) if cpu and cpu[1] != "generic" else ()
        wanted = _enabled([*implied, *listed])
        # With no list of its own, a function gets this machine's features whatever its CPU.
        if not listed or not (lacking := wanted - host_features()):
            return attributes
        missing.update(lacking)
        features = ",".join([*listed, *(f"-{name}" for name in sorted(lacking))])
        return _FEATURES.sub(lambda _: f'"target-features"="{features}"', attributes)

    restricted = _ATTRIBUTES.sub(without_missing, llvm_ir)
    # Most features of a CPU go unused: they matter only if the code differs without them.
    if missing and assembly_of_ir(llvm_ir, flags) != assembly_of_ir(restricted, flags):
        raise TdxError(
            "the module's code depends on features that this machine lacks (among "
            f"{', '.join(sorted(missing))}): {_ADVICE}"
        )
