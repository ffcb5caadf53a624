"""The description of the machine that tdx runs on."""

import os
import platform
import sys
from functools import cache
from pathlib import Path

from tdx.dialects.dlti_target import BaseTargetAttr, target_from_tree
from tdx.interfaces.errors import TdxError
from tdx.sources.machines.identification import Clues, identify_core
from tdx.sources.machines.linux import linux_topology
from tdx.sources.machines.linux_root import FolderRoot
from tdx.sources.machines.to_description import description_of
from tdx.sources.machines.topology import DetectedCore, Topology


@cache
def host_target() -> BaseTargetAttr:
    """This machine, as far as this process may use it. It is detected once.

    >>> host_target() is host_target()
    True
    """
    return target_from_tree(description_of(host_topology(sys.platform)))


def host_topology(system: str) -> Topology:
    """This machine, detected in the way that suits `system`, a value of `sys.platform`."""
    if system == "linux":
        return linux_topology(FolderRoot(Path("/")), platform.machine(), os.sched_getaffinity(0))
    if system == "darwin":
        from tdx.sources.machines.macos import macos_topology

        return macos_topology(_sysctl_output())
    return _archspec_topology()


def _sysctl_output() -> str:
    import subprocess

    command = ["/usr/sbin/sysctl", "hw", "machdep.cpu"]
    try:
        return subprocess.run(command, capture_output=True, text=True, check=False).stdout
    except OSError as error:
        raise TdxError(f"cannot run {command[0]}: {error.strerror}") from None


def _archspec_topology() -> Topology:
    import archspec.cpu  # pyright: ignore[reportMissingTypeStubs]

    found = archspec.cpu.host()
    clues = Clues(
        arch=platform.machine(), name=found.name, flags=tuple(sorted(found.features)) or None
    )
    # `os.cpu_count` counts threads, which may be more than the cores.
    cores = (DetectedCore(identify_core(clues)),) * (os.cpu_count() or 1)
    return Topology(cores, assumed=frozenset({"cores", "threads_per_core"}))
