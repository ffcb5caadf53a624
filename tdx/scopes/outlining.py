"""Turn a `dlti_target.scope` into a function that carries its target, and a call to it.

    func.func @f(%x: f32) {
      dlti_target.scope <device = "gpu0"> { use(%x) }
    }

becomes

    func.func @f(%x: f32) { call @f_scope0(%x) }
    func.func private @f_scope0(%x: f32) attributes {dlti_target.device = "gpu0"} { use(%x) }
"""

from collections.abc import Mapping
from functools import reduce
from itertools import count

from xdsl.dialects import func
from xdsl.dialects.builtin import MemRefType, StringAttr, UnrankedMemRefType
from xdsl.ir import Attribute, Operation, OpResult, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter
from xdsl.traits import ConstantLike, SymbolTable

from tdx.dialects.dlti_target import DEVICE, OPTIONS, OVERRIDE, SPEC, OptionsAttr, ScopeOp
from tdx.dialects.dlti_target.values import freeze, to_attribute
from tdx.scopes import ResolvedTarget, ScopeError, walk_with_targets
from tdx.scopes.in_force import Written
from tdx.scopes.lookup import lazy_target_of
from tdx.scopes.overrides import keys_of, merge_keys
from tdx.scopes.verification import runs_code, verify_targets


def captured_values(scope: ScopeOp) -> list[SSAValue]:
    """The values from outside that `scope` uses, in order of first use."""
    ops = list(scope.body.walk())
    inside = {*ops, *scope.walk_blocks()}
    return list(dict.fromkeys(v for op in ops for v in op.operands if v.owner not in inside))


def is_constant(value: SSAValue) -> bool:
    """Constants are copied into the function, where later passes can still see their values."""
    return isinstance(value, OpResult) and value.op.has_trait(
        ConstantLike, value_if_unregistered=False
    )


def _is_address(value: SSAValue) -> bool:
    return isinstance(value.type, MemRefType | UnrankedMemRefType) or value.type.name == "llvm.ptr"


def check_outlinable(scope: ScopeOp) -> None:
    """Refuse a scope that may yield its own stack memory, which a function frees on return."""
    pending = [v for end in scope.yields() for v in end.operands if _is_address(v)]
    seen = set(pending)
    while pending:
        owner = pending.pop().owner
        if not scope.is_ancestor(owner):
            continue
        if isinstance(owner, Operation):
            if owner.name in ("memref.alloca", "llvm.alloca"):
                raise ScopeError(
                    scope,
                    f"cannot become a function, as it yields memory from its own {owner.name}; "
                    "allocate that before the scope",
                )
            sources = list(owner.walk())
        else:
            sources = [use.operation for use in owner.uses] + [owner.parent_op() or scope]
        found = {v for op in sources for v in op.operands if _is_address(v)} - seen
        seen |= found
        pending += found


def _top_level(op: Operation) -> tuple[Operation, Operation]:
    """The nearest module around `op`, and the op directly in it that is or holds `op`."""
    inner = op
    while (outer := inner.parent_op()) is not None:
        if outer.has_trait(SymbolTable, value_if_unregistered=False):
            return outer, inner
        inner = outer
    raise ScopeError(op, "cannot become a function, as it is in no module")


def _symbol_name(op: Operation) -> str | None:
    name = op.get_attr_or_prop("sym_name")
    return name.data if isinstance(name, StringAttr) else None


class Outliner:
    """Outlines scopes, outer ones first. Each new function follows the one that it came from."""

    def __init__(self) -> None:
        self._taken: dict[Operation, set[str | None]] = {}
        self._numbers: dict[Operation, count[int]] = {}
        self._origins: dict[Operation, Operation] = {}
        self._last: dict[Operation, Operation] = {}

    def _fresh_name(self, module: Operation, origin: Operation) -> str:
        if module not in self._taken:
            self._taken[module] = {_symbol_name(op) for op in module.regions[0].ops}
        stem = f"{name}_scope" if (name := _symbol_name(origin)) else "scope"
        names = (f"{stem}{number}" for number in self._numbers.setdefault(origin, count()))
        name = next(name for name in names if name not in self._taken[module])
        self._taken[module].add(name)
        return name

    def outline(self, scope: ScopeOp) -> func.FuncOp:
        """Replace `scope` by a call, and return the new function, which has no annotations."""
        module, top = _top_level(scope)
        origin = self._origins.get(top, top)
        name = self._fresh_name(module, origin)
        captured = captured_values(scope)
        inside = set(scope.walk())
        entry = scope.body.blocks[0]
        start = entry.first_op
        assert start is not None
        arguments = [value for value in captured if not is_constant(value)]
        for value in captured:
            if isinstance(value, OpResult) and is_constant(value):
                entry.insert_op_before(copy := value.op.clone(), start)
                local = copy.results[value.index]
            else:
                local = entry.insert_arg(value.type, len(entry.args))
            value.replace_uses_with_if(local, lambda use: use.operation in inside)
        for end in scope.yields():
            Rewriter.replace_op(end, func.ReturnOp(*end.operands))

        body = Rewriter.move_region_contents_to_new_regions(scope.body)
        function = func.FuncOp(name, (entry.arg_types, scope.result_types), body, "private")
        function.attributes |= scope.attributes
        call = func.CallOp(name, arguments, scope.result_types)
        function.location = call.location = scope.location
        Rewriter.insert_op(function, InsertPoint.after(self._last.get(origin, top)))
        self._origins[function], self._last[origin] = origin, function
        Rewriter.replace_op(scope, call)
        return function


def _one_override(overrides: list[Written]) -> Attribute:
    def merged(so_far: Mapping[str, object], override: Written) -> Mapping[str, object]:
        return merge_keys(so_far, keys_of(override.value) or {})

    return to_attribute(freeze(reduce(merged, overrides, dict[str, object]()), ()))


def annotations_for(scope: ScopeOp, target: ResolvedTarget) -> dict[str, Attribute]:
    """The annotations that the outlined function needs to keep the target of `scope`."""
    module, _ = _top_level(scope)

    def is_left_behind(written: Written) -> bool:
        return written.op is not None and not written.op.is_ancestor(module)

    in_force = target.in_force
    chosen = {SPEC: in_force.spec, DEVICE: in_force.device}
    found = {name: each.value for name, each in chosen.items() if each and is_left_behind(each)}
    if overrides := list(filter(is_left_behind, in_force.overrides)):
        found[OVERRIDE] = _one_override(overrides)
    options = {key: each.value for key, each in in_force.options.items() if is_left_behind(each)}
    if "max_isa" in options and runs_code(scope) and target.options.max_isa is None:
        del options["max_isa"]
    if options:
        found[OPTIONS] = OptionsAttr(options)
    if len(overrides) > 1 and not _gives(found, module, target):
        # Some sequences of overrides cannot be merged into one: a compact string replaces every
        # level, and a later override changes one of those. Store the resolved target instead.
        kept = {OPTIONS: found[OPTIONS]} if options else {}
        return {SPEC: target.attribute, **kept}
    return found


def _gives(annotations: dict[str, Attribute], module: Operation, target: ResolvedTarget) -> bool:
    trial = func.FuncOp.external("trial", [], [])
    trial.attributes |= annotations
    try:
        return ResolvedTarget(lazy_target_of(module), trial) == target
    except ScopeError:
        return False


def outline_target_scopes(module: Operation) -> None:
    """Outline every scope in `module`. Each op keeps its target and its options.

    >>> from tdx.xdsl_gaps.reader import read_module
    >>> module = read_module('''func.func @f() {
    ...   dlti_target.scope <spec = #dlti_target.gpu<>> {}
    ...   return
    ... }''')
    >>> outline_target_scopes(module)
    >>> [(op.sym_name.data, op.attributes) for op in module.ops]
    [('f', {}), ('f_scope0', {'dlti_target.spec': #dlti_target.gpu<>})]
    """
    verify_targets(module)
    annotations: dict[ScopeOp, dict[str, Attribute]] = {}
    for op, target in walk_with_targets(module):
        if isinstance(op, ScopeOp):
            check_outlinable(op)
            annotations[op] = annotations_for(op, target)
    outliner = Outliner()
    for scope, carried in annotations.items():
        outliner.outline(scope).attributes |= carried
