"""Normalizing a hand-written description: respell names as LLVM does, and fill in absent keys."""

from collections.abc import Set

from tdx.dialects.dlti_target import BaseTargetAttr, target_from_tree, target_to_tree
from tdx.isa import llvm_spellings
from tdx.isa.triples import arch_name
from tdx.sources.completion import complete_written, entry_for
from tdx.sources.config.removal import drop_hiding_levels
from tdx.sources.tree import Tree, shared_levels


def normalized(target: BaseTargetAttr) -> BaseTargetAttr:
    """`target`, respelled and completed. Doing this twice changes nothing more.

    >>> from tdx.dialects.dlti_target import CpuAttr
    >>> cpu = normalized(CpuAttr(model="ZEN5", features=["SSE4_1"]))
    >>> cpu.query("model"), cpu.query("features"), cpu.query("assumed")[:2]
    ('znver5', ['sse4.1'], ['arch', 'memory'])
    """
    tree = target_to_tree(target)
    _normalize(tree, frozenset())
    return target if tree == target_to_tree(target) else target_from_tree(tree)


def _normalize(target: Tree, enclosing: Set[str]) -> None:
    for sub_target in target.get("targets", {}).values():
        _normalize(sub_target, enclosing | shared_levels(target))
    if target.get("type") not in ("cpu", "gpu"):
        return
    entry = entry_for(target)
    if "model" in entry:
        target["model"] = entry["model"]
    if "arch" in target:
        target["arch"] = arch_name(target["arch"])
    for key in target.keys() & {"features", "disabled_features"}:
        target[key] = llvm_spellings(target.get("arch", entry.get("arch", "")), target[key])
    if entry and "targets" not in target:
        borrows_memory = "memory" not in target
        complete_written(target, entry)
        if borrows_memory:
            drop_hiding_levels(target, {}, entry.get("memory", {}).keys(), enclosing)
