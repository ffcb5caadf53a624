"""From an op to its target."""

from collections.abc import Iterator

from xdsl.dialects.builtin import StringAttr
from xdsl.ir import Attribute, Operation

from tdx.dialects.dlti_target.annotations import (
    ANNOTATIONS,
    DEVICE,
    OVERRIDE,
    SPEC,
    check_annotation,
)
from tdx.dialects.dlti_target.ops import ScopeOp
from tdx.scopes.holders import GPU_OPS, check_names, is_holder, name_of
from tdx.scopes.in_force import InForce
from tdx.scopes.llvm_keys import llvm_keys_of
from tdx.scopes.resolved import ResolvedTarget

_NAMES = frozenset(ANNOTATIONS.values())


def _enter(outer: ResolvedTarget, op: Operation) -> ResolvedTarget:
    """The target of `op` and of what it holds, given that of the ops beside it."""
    if is_holder(op):
        return ResolvedTarget(outer, op)
    if not _NAMES.isdisjoint(op.attributes):
        check_names(op, op.attributes)
    return ResolvedTarget(outer, op) if name_of(op) in GPU_OPS else outer


def lazy_target_of(op: Operation | None) -> ResolvedTarget:
    """`target_of`, but a mistake in an annotation shows only once the result is used."""
    ancestors: list[Operation] = []
    while op is not None:
        ancestors.append(op)
        op = op.parent_op()
    target = ResolvedTarget(InForce())
    for ancestor in reversed(ancestors):
        target = _enter(target, ancestor)
    return target


def target_of(op: Operation) -> ResolvedTarget:
    """The target on which `op` runs. Each call reads the op's ancestors afresh.

    >>> from xdsl.dialects.builtin import ModuleOp
    >>> from xdsl.dialects.func import FuncOp
    >>> from tdx import SPEC, CpuAttr
    >>> function = FuncOp.external("f", [], [])
    >>> module = ModuleOp([function], {SPEC: CpuAttr(memory="L1:48K")})
    >>> target_of(function).query("memory", "L1", "size")
    49152
    """
    target = lazy_target_of(op)
    _ = target.attribute
    return target


def walk_with_targets(root: Operation) -> Iterator[tuple[Operation, ResolvedTarget]]:
    """`root.walk()`, each op with its target, at a constant cost for an op however deep it lies.

    As in `walk()`, the op just yielded may be replaced or erased.

    >>> from xdsl.dialects.builtin import ModuleOp
    >>> from tdx import SPEC, CpuAttr
    >>> module = ModuleOp([], {SPEC: CpuAttr(cores=8)})
    >>> [(op.name, target.query("cores")) for op, target in walk_with_targets(module)]
    [('builtin.module', 8)]
    """
    # Nested generators would pass each op up through every level, so this keeps its own stack.
    pending: list[tuple[Operation | None, ResolvedTarget]] = [
        (root, lazy_target_of(root.parent_op()))
    ]
    while pending:
        op, outer = pending.pop()
        while op is not None:
            following = None if op is root else op.next_op
            if op.regions:
                target = _enter(outer, op)
                yield op, target
                if target is not outer and target.is_outdated():
                    target = ResolvedTarget(outer, op)
                pending.append((following, outer))
                for region in reversed(op.regions):
                    block = region.last_block
                    while block is not None:
                        pending.append((block.first_op, target))
                        block = block.prev_block
                break
            if op.attributes and not _NAMES.isdisjoint(op.attributes):
                check_names(op, op.attributes)
            yield op, outer
            op = following


def resolve(description: Attribute, device: str | None = None) -> ResolvedTarget:
    """The target that `description` and `device` would give as annotations.

    >>> from tdx import CpuAttr, GpuAttr, TargetAttr
    >>> node = TargetAttr(default="cpu", targets={"cpu": CpuAttr(), "gpu0": GpuAttr()})
    >>> resolve(node).hardware.kind, resolve(node, "gpu0").hardware.kind
    ('cpu', 'gpu')
    """
    annotations = {"spec": description}
    if device is not None:
        annotations["device"] = StringAttr(device)
        check_annotation("device", annotations["device"], ("device",))
    target = ResolvedTarget(InForce().inside(None, annotations))
    _ = target.attribute
    return target


def record_default_target(module: Operation) -> None:
    """Write this machine's description on the outermost module, unless `module` has a target.

    A pass calls this once it has used a target that `is_default`. The output then says what it
    was made for, and later passes agree with it on any machine.

    Where some functions have an LLVM target of their own, it goes on each of the others instead:
    on the module it would also become the base to which their `target_features` are added.
    """
    target = lazy_target_of(module)
    if target.is_default:
        while (parent := module.parent_op()) is not None:
            module = parent
        _record(module, target.spec)


def _record(op: Operation, spec: Attribute) -> None:
    if is_holder(op) and not lazy_target_of(op).is_default:
        return
    if not is_holder(op) and op.parent is not None:
        return
    # A `spec` further in would drop this op's device and override.
    must_hold_it = DEVICE in op.attributes or OVERRIDE in op.attributes
    if must_hold_it or not any(map(llvm_keys_of, filter(is_holder, op.walk()))):
        op.attributes[SPEC] = spec
        return
    for region in op.regions:
        for block in region.blocks:
            for inner in block.ops:
                if not isinstance(inner, ScopeOp) and any(r.blocks for r in inner.regions):
                    _record(inner, spec)
