"""LLVM's own attributes that say what machine a module or a function is for."""

from collections.abc import Mapping

from xdsl.dialects.builtin import ArrayAttr, StringAttr
from xdsl.dialects.llvm import TargetFeaturesAttr
from xdsl.ir import Attribute, Operation
from xdsl.utils.hints import isa

TARGET_CPU = "target_cpu"
TARGET_FEATURES = "target_features"
TARGET_TRIPLE = "llvm.target_triple"


def llvm_keys_of(op: Operation) -> set[str]:
    """Which of those three `op` has, in either spelling."""
    keys = with_own_cpu(op.attributes | op.properties)
    return keys.keys() & {TARGET_CPU, TARGET_FEATURES, TARGET_TRIPLE}


def with_own_cpu(keys: Mapping[str, Attribute]) -> dict[str, Attribute]:
    """A function's attributes, with the CPU and features in its `passthrough` as keys of their own.

    That is the older spelling: `passthrough = [["target-cpu", "haswell"]]`. Where a function has
    both, LLVM goes by `target_cpu`.
    """
    found = dict(keys)
    if not isa(entries := keys.get("passthrough"), ArrayAttr):
        return found
    others: list[Attribute] = []
    for entry in entries:
        match [part.data for part in entry] if isa(entry, ArrayAttr[StringAttr]) else None:
            case ["target-cpu", cpu]:
                found.setdefault(TARGET_CPU, StringAttr(cpu))
            case ["target-features", features]:
                switches = [StringAttr(each) for each in features.split(",") if each]
                found.setdefault(TARGET_FEATURES, TargetFeaturesAttr(ArrayAttr(switches)))
            case _:
                others.append(entry)
    return found | {"passthrough": ArrayAttr(others)}
