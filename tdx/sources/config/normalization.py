"""What every description that a person wrote gets: LLVM's spellings, and completion."""

from collections.abc import Iterable

from tdx.dialects.dlti_target import BaseTargetAttr, target_from_tree, target_to_tree
from tdx.isa import llvm_features
from tdx.sources.completion import complete_written, entry_for
from tdx.sources.machines.identification import arch_name
from tdx.sources.tree import Tree


def finish_written(target: BaseTargetAttr) -> BaseTargetAttr:
    """`target`, respelled and completed. Doing this twice changes nothing more.

    >>> from tdx.dialects.dlti_target import CpuAttr
    >>> cpu = finish_written(CpuAttr(model="ZEN5", features=["SSE4_1"]))
    >>> cpu.query("model"), cpu.query("features"), cpu.query("assumed")[:2]
    ('znver5', ['sse4.1'], ['arch', 'memory'])
    """
    tree = target_to_tree(target)
    _finish(tree)
    return target if tree == target_to_tree(target) else target_from_tree(tree)


def llvm_spellings(arch: str, flags: Iterable[str]) -> list[str]:
    """`flags` as LLVM spells them. One that tdx does not know stays as it is."""
    return sorted({name for flag in flags for name in llvm_features(arch, [flag]) or [flag]})


def _finish(target: Tree) -> None:
    for sub_target in target.get("targets", {}).values():
        _finish(sub_target)
    if target.get("type") not in ("cpu", "gpu"):
        return
    entry = entry_for(target)
    if "model" in entry:
        target["model"] = entry["model"]
    if "arch" in target:
        target["arch"] = arch_name(target["arch"])
    if "features" in target:
        arch = target.get("arch", entry.get("arch", ""))
        target["features"] = llvm_spellings(arch, target["features"])
    if entry and "targets" not in target:
        complete_written(target, entry)
