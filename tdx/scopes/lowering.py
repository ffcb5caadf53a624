"""Remove the dialect, and give each function its stamp: LLVM's attributes for its CPU.

    func.func @f() attributes {dlti_target.spec = #znver4} {
      dlti_target.scope <spec = #haswell> { ... }
    }

becomes

    func.func @f() attributes {target_cpu = "znver4", ...} { call @f_scope0() }
    func.func private @f_scope0() attributes {target_cpu = "haswell", ...} { ... }

LLVM has one CPU for each function, so a scope for another CPU must become a function.
"""

from collections.abc import Iterable
from typing import cast

from xdsl.dialects import func, llvm
from xdsl.dialects.builtin import (
    ArrayAttr,
    DictionaryAttr,
    FixedBitwidthType,
    StringAttr,
    VectorType,
)
from xdsl.ir import Attribute, Operation, ParametrizedAttribute, TypeAttribute
from xdsl.rewriter import InsertPoint, Rewriter
from xdsl.utils.hints import isa

from tdx.dialects.dlti_target import ScopeOp
from tdx.dialects.dlti_target.annotations import PREFIX
from tdx.dialects.dlti_target.record import RecordAttr
from tdx.isa.triples import arch_of_triple, same_family
from tdx.scopes import ResolvedTarget, ScopeError, walk_with_targets
from tdx.scopes.holders import is_holder
from tdx.scopes.llvm_keys import TARGET_TRIPLE
from tdx.scopes.outlining import Outliner, captured_values, check_outlinable, is_constant
from tdx.scopes.stamping import write_stamp
from tdx.scopes.stamps import Stamp, stamp_of
from tdx.scopes.verification import runs_code, verify_targets
from tdx.sources.architecture import arch_of

_FUNCTIONS = (func.FuncOp, llvm.FuncOp)


def _stamp_of(holder: Operation, target: ResolvedTarget) -> Stamp | None:
    """`None` if the target is no CPU, or if `holder` only calls others and selects no device."""
    try:
        hardware, _ = target.hardware, target.options
    except ScopeError:
        if runs_code(holder):
            raise
        return None
    if hardware.kind != "cpu":
        return None
    _check_triple(holder, target)
    return stamp_of(target)


def _check_triple(holder: Operation, target: ResolvedTarget) -> None:
    """LLVM compiles a module for its triple, and would ignore a CPU of another architecture."""
    op: Operation | None = holder
    while op is not None and TARGET_TRIPLE not in op.attributes:
        op = op.parent_op()
    triple = None if op is None else op.attributes[TARGET_TRIPLE]
    arch = arch_of(target.description)
    if (
        isinstance(triple, StringAttr)
        and triple.data
        and arch
        and not same_family(arch_of_triple(triple.data), arch)
    ):
        problem = f"its target is a CPU of {arch}, but {TARGET_TRIPLE} is {triple}"
        raise ScopeError(holder, f"{problem}; change one of the two")


def _check_call(op: Operation, types: Iterable[Attribute], ends: tuple[Stamp | None, ...]) -> None:
    """Two functions with different vector registers disagree on where a wide vector is passed."""
    widths = sorted({(end or Stamp()).register_bits for end in ends})
    for each in types if len(widths) > 1 else ():
        if isa(each, VectorType) and each.get_shape():
            element = each.element_type
            bits = element.bitwidth if isinstance(element, FixedBitwidthType) else 64
            if bits == 1 or bits * each.get_shape()[-1] > widths[0]:
                raise ScopeError(
                    op,
                    f"{each} cannot pass between code for {widths[0]}-bit and {widths[1]}-bit "
                    "vectors, as LLVM would put it in different registers; pass it in a memref",
                )


def _plan(module: Operation) -> tuple[dict[Operation, Stamp | None], set[ScopeOp]]:
    """The stamp under which each function and scope compiles, and the scopes to outline."""
    stamps: dict[Operation, Stamp | None] = {}
    outlined: set[ScopeOp] = set()
    calls: list[func.CallOp] = []
    for op, target in walk_with_targets(module):
        if isinstance(op, func.CallOp):
            calls.append(op)
        elif isinstance(op, _FUNCTIONS) and op.body.blocks:
            stamps[op] = _stamp_of(op, target)
        elif isinstance(op, ScopeOp):
            outer = stamps.get(_enclosing_holder(op))
            follows_holder = target.is_default and outer is None
            stamps[op] = None if follows_holder else _stamp_of(op, target) or outer
            # Several blocks cannot be inlined into a loop's body; a function can hold them.
            if stamps[op] != outer or len(op.body.blocks) > 1:
                check_outlinable(op)
                passed = [value.type for value in captured_values(op) if not is_constant(value)]
                _check_call(op, [*passed, *op.result_types], (outer, stamps[op]))
                outlined.add(op)
    by_name = {
        (op.parent, op.sym_name): s for op, s in stamps.items() if isinstance(op, func.FuncOp)
    }
    for call in calls:
        caller = function = _enclosing_holder(call)
        while isinstance(function, ScopeOp):
            function = _enclosing_holder(function)
        callee = (function.parent, call.callee.root_reference)
        if function in stamps and callee in by_name:
            types = (*call.operand_types, *call.result_types)
            _check_call(call, types, (stamps.get(caller), by_name[callee]))
    return stamps, outlined


def _enclosing_holder(op: Operation) -> Operation:
    while (parent := op.parent_op()) is not None:
        op = parent
        if is_holder(op):
            break
    return op


def _inline(scope: ScopeOp) -> None:
    (end,) = scope.yields()
    results = tuple(end.operands)
    Rewriter.erase_op(end)
    Rewriter.inline_block(scope.body.block, InsertPoint.before(scope))
    Rewriter.replace_op(scope, [], results)


def _holds_description(attr: Attribute) -> bool:
    inner: Iterable[Attribute] = ()
    if isinstance(attr, DictionaryAttr):
        inner = attr.data.values()
    elif isinstance(attr, ArrayAttr):
        inner = cast(ArrayAttr[Attribute], attr).data
    elif isinstance(attr, ParametrizedAttribute) and not isinstance(attr, TypeAttribute):
        inner = attr.parameters
    return isinstance(attr, RecordAttr) or any(map(_holds_description, inner))


def lower_target(module: Operation) -> None:
    """Give each function LLVM's attributes for its CPU, and remove every scope and annotation.

    A scope for another CPU than its function's becomes a function; any other is inlined.

    >>> from tdx.xdsl_gaps.reader import read_module
    >>> module = read_module('''module attributes {
    ...   dlti_target.spec = #dlti_target.cpu<model = "cortex-a76", features = ["neon"]>
    ... } { func.func @f() { return } }''')
    >>> lower_target(module)
    >>> print(module.attributes, *module.ops.first.attributes.values())
    {} "cortex-a76" #llvm.target_features<["+neon"]>
    """
    verify_targets(module)
    stamps, outlined = _plan(module)
    targets = {op: target for op, target in walk_with_targets(module) if op in stamps}
    outliner = Outliner()
    for op, stamp in stamps.items():
        if not isinstance(op, ScopeOp):
            if stamp:
                write_stamp(op, stamp, targets[op])
        elif op in outlined:
            # If LLVM inlined it into a caller with more features, it would use those too.
            write_stamp(outliner.outline(op), stamp or Stamp(), targets[op], noinline=True)
        else:
            _inline(op)
    for op in module.walk():
        for name, value in list(op.attributes.items()):
            if name.startswith(PREFIX) or _holds_description(value):
                del op.attributes[name]
