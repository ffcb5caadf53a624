"""Checking every annotation in a module, whether or not a pass would come to read it."""

from typing import cast

from xdsl.dialects.builtin import ArrayAttr, DictionaryAttr
from xdsl.dialects.func import CallOp
from xdsl.ir import Operation
from xdsl.traits import IsTerminator, SymbolTable
from xdsl.utils.hints import isa

from tdx.dialects.dlti_target.annotations import PREFIX
from tdx.dialects.dlti_target.ops import ScopeOp
from tdx.dialects.dlti_target.references import follow
from tdx.dialects.dlti_target.tile import read_marker
from tdx.dialects.dlti_target.values import unwrap
from tdx.interfaces.wording import shortened
from tdx.scopes.holders import ScopeError, blaming, check_names, is_holder
from tdx.scopes.lookup import walk_with_targets
from tdx.scopes.resolved import ResolvedTarget


def runs_code(holder: Operation) -> bool:
    """False of a module, of a declaration, and of a body that only hands work to other scopes."""
    if holder.has_trait(SymbolTable):
        return False
    blocks = [block for region in holder.regions for block in region.blocks]
    work = [op for block in blocks for op in block.ops if not op.has_trait(IsTerminator)]
    return bool(blocks) and not (work and all(isinstance(op, ScopeOp | CallOp) for op in work))


def _check_signature(function: Operation) -> None:
    for key in ("arg_attrs", "res_attrs"):
        if isa(dictionaries := function.get_attr_or_prop(key), ArrayAttr[DictionaryAttr]):
            for name in (name for each in dictionaries for name in each.data):
                if name.startswith(PREFIX):
                    problem = "expected on the function, not on an argument or a result"
                    raise ScopeError(function, f"{shortened(name)}: {problem}")


def _check_holder(op: Operation, target: ResolvedTarget) -> None:
    _check_signature(op)
    in_force = target.in_force
    if in_force.spec:
        _ = target.spec
    # With no annotation there is nothing to check, and no reason to look at this machine.
    annotated = in_force.spec or in_force.device or in_force.overrides or in_force.options
    if annotated and runs_code(op):
        _ = target.attribute, target.options
        return
    # An op that runs no code, such as a module, may leave the choice of device to the ops inside
    # it. So check only the annotations that it carries itself.
    if in_force.device and in_force.device.op is op:
        with blaming(op, "device"):
            follow(target.spec, cast(str, unwrap(in_force.device.value)), ())
    if in_force.overrides and in_force.overrides[-1].op is op:
        _ = target.attribute
    cap = in_force.options.get("max_isa")
    if cap and cap.op is op and not any(map(runs_code, filter(is_holder, op.walk()))):
        _ = target.options


def verify_targets(module: Operation) -> None:
    """Raise `ScopeError` at the first annotation that is wrong or out of place.

    >>> from xdsl.dialects.builtin import ModuleOp, StringAttr
    >>> from tdx import DEVICE, SPEC, CpuAttr
    >>> verify_targets(ModuleOp([], {SPEC: CpuAttr(), DEVICE: StringAttr("gpu0")}))
    Traceback (most recent call last):
    tdx.scopes.holders.ScopeError: module: dlti_target.device: expected the path of a sub-target, \
got "gpu0"; there are none there
    """
    for op, target in walk_with_targets(module):
        if is_holder(op):
            _check_holder(op, target)
        else:
            check_names(op, op.attributes)
            with blaming(op):
                read_marker(op)
