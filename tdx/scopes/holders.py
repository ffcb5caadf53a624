"""Holders: the ops that may carry annotations, which are modules, functions and scopes.

This file says which ops those are, how messages name them, and what annotations each has.
"""

from collections.abc import Generator, Mapping
from contextlib import contextmanager
from functools import cache
from itertools import starmap
from typing import cast

from xdsl.dialects.builtin import ModuleOp, StringAttr, UnregisteredOp
from xdsl.ir import Attribute, Operation
from xdsl.traits import SymbolOpInterface, SymbolTable

from tdx.dialects.dlti_target.annotations import ANNOTATIONS, MARKERS, PREFIX, check_annotation
from tdx.dialects.dlti_target.ops import ScopeOp
from tdx.dialects.dlti_target.options import OptionsAttr
from tdx.dialects.dlti_target.values import mismatch, show
from tdx.interfaces.errors import TdxError
from tdx.interfaces.wording import choices, shortened
from tdx.scopes.llvm_keys import TARGET_TRIPLE
from tdx.xdsl_gaps.linalg_ops import written_name

GPU_OPS = frozenset({"gpu.module", "gpu.launch"})
"""The ops whose regions run on a GPU."""

_KEYS = {name: key for key, name in ANNOTATIONS.items()}


@cache
def _can_hold(kind: type[Operation]) -> bool:
    traits = (SymbolTable, SymbolOpInterface)
    return kind is ScopeOp or any(kind.has_trait(t, value_if_unregistered=False) for t in traits)


def is_holder(op: Operation) -> bool:
    """Whether `op` is a module or a function, of any dialect, or a `dlti_target.scope`."""
    return bool(op.regions) and _can_hold(type(op))


def name_of(op: Operation) -> str:
    """The name of `op` as the IR has it, also where xDSL does not know the op."""
    return op.op_name.data if isinstance(op, UnregisteredOp) else op.name


def label(op: Operation) -> str:
    """`op` as messages name it: `module`, `function @f`, `scope in function @f`."""
    if is_holder(op) and not isinstance(op, ScopeOp):
        kind = "module" if op.has_trait(SymbolTable) else "function"
        name = op.get_attr_or_prop("sym_name")
        return f"{kind} @{shortened(name.data)}" if isinstance(name, StringAttr) else kind
    outer = op.parent_op()
    while outer is not None and (isinstance(outer, ScopeOp) or not is_holder(outer)):
        outer = outer.parent_op()
    kind = "scope" if isinstance(op, ScopeOp) else written_name(op)
    return kind if outer is None else f"{kind} in {label(outer)}"


class ScopeError(TdxError):
    """A mistake in the annotations that apply to `op`."""

    def __init__(self, op: Operation, problem: str) -> None:
        super().__init__(f"{label(op)}: {problem}")
        self.op = op


@contextmanager
def blaming(op: Operation | None, key: str | None = None) -> Generator[None]:
    """Say, in any error raised inside, which op it is about, and which of its annotations."""
    try:
        yield
    except ScopeError:
        raise
    except TdxError as error:
        if op is None:
            raise
        name = key if key is None or isinstance(op, ScopeOp) else ANNOTATIONS[key]
        raise ScopeError(op, f"{name}: {error}" if name else str(error)) from None


def check_names(op: Operation, attributes: Mapping[str, Attribute]) -> None:
    """Refuse any `dlti_target.*` among the discardable `attributes` that `op` may not have."""
    for name, value in attributes.items():
        if not name.startswith(PREFIX) or MARKERS.get(name) == name_of(op):
            continue
        if name in MARKERS:
            problem = f"expected only on {MARKERS[name]}"
        elif name not in _KEYS:
            problem = f"unknown annotation, set to {show(value)}; "
            problem += choices(name, _KEYS, "the annotations are")
        elif isinstance(op, ScopeOp):
            problem = f"expected among the keys of the scope, as <{_KEYS[name]} = ...>"
        elif not is_holder(op):
            problem = (
                "expected only on a module or a function; for one op, wrap it in "
                f"dlti_target.scope <{_KEYS[name]} = ...> {{ ... }}"
            )
        else:
            continue
        raise ScopeError(op, f"{shortened(name)}: {problem}")


def triple_in(attributes: Mapping[str, Attribute]) -> str | None:
    """The triple that an op's `llvm.target_triple`, or else its `llvm.target`, gives."""
    if (triple := attributes.get(TARGET_TRIPLE)) is not None:
        if not isinstance(triple, StringAttr):
            raise mismatch((TARGET_TRIPLE,), "a triple in a string", triple)
        if triple.data:
            return triple.data
    if (target := attributes.get("llvm.target")) is None:
        return None
    from tdx.sources.dlti.llvm_target import parsed_llvm_target

    return parsed_llvm_target(target).triple.data or None


def _may_be_dlti(name: str, value: Attribute) -> bool:
    return "dlti." in name or name == "llvm.target" or value.name.startswith("dlti.")


def annotations_of(
    op: Operation, attributes: Mapping[str, Attribute], properties: Mapping[str, Attribute]
) -> dict[str, Attribute]:
    """The annotations among these attributes and properties of `op`, by key, type-checked."""
    check_names(op, attributes)
    if isinstance(op, ScopeOp):
        found = {key: properties[key] for key in ANNOTATIONS if key in properties}
    else:
        found = {key: attributes[name] for key, name in ANNOTATIONS.items() if name in attributes}
    for key, value in found.items():
        with blaming(op, key):
            check_annotation(key, value, ())
    if "spec" not in found and any(starmap(_may_be_dlti, attributes.items())):
        from tdx.sources.dlti.system_spec import target_from_dlti

        # `attributes` is a snapshot from the time of the lookup, and `op` may have been edited
        # since. So read them from a temporary module instead of from `op`.
        with blaming(op):
            imported = target_from_dlti(ModuleOp([], attributes))
        if imported is not None:
            found["spec"], options = imported
            if options is not None:
                ours = cast(OptionsAttr, found.get("options", options))
                found["options"] = OptionsAttr({**options.data, **ours.replacing(options.data)})
    return found
