"""Putting a description, a device and options on a module or on functions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.ir import Attribute, Operation
from xdsl.traits import SymbolTable

from tdx.dialects.dlti_target import DEVICE, OPTIONS, SPEC, OptionsAttr
from tdx.interfaces.errors import TdxError
from tdx.interfaces.wording import choices, quoted
from tdx.scopes import ScopeError, record_default_target
from tdx.scopes.holders import annotations_of, blaming, is_holder
from tdx.scopes.lookup import lazy_target_of
from tdx.scopes.selection import select
from tdx.scopes.verification import verify_targets
from tdx.sources.editing import with_host, with_memory


@dataclass(frozen=True)
class Attachment:
    """What to attach. What is `None`, and each option that is absent, stays as it is in force."""

    spec: Attribute | None = None
    host: Attribute | None = None
    device: str | None = None
    memory: str | None = None
    options: OptionsAttr | None = None


def attach(module: ModuleOp, attachment: Attachment, functions: Sequence[str] = ()) -> None:
    """Annotate `functions`, or else `module`. After an error, `module` is as it was.

    >>> from tdx.dialects.dlti_target import CpuAttr
    >>> module = ModuleOp([])
    >>> attach(module, Attachment(spec=CpuAttr(cores=8), memory="L1:48K"))
    >>> module.attributes[SPEC]
    #dlti_target.cpu<cores = 8, memory = {L1 = #dlti_target.memory<size = 49152>}>
    """
    holders = _functions(module, functions) if functions else [module]
    before = {op: dict(op.attributes) for op in filter(is_holder, module.walk())}
    try:
        for op in holders:
            _annotate(op, attachment)
        verify_targets(module)
    except TdxError:
        for op, attributes in before.items():
            op.attributes = attributes
        raise


def _functions(module: ModuleOp, names: Sequence[str]) -> list[Operation]:
    by_name: dict[str, list[Operation]] = {}
    for op in module.walk():
        name = op.get_attr_or_prop("sym_name")
        if isinstance(name, StringAttr) and is_holder(op) and not op.has_trait(SymbolTable):
            by_name.setdefault(name.data, []).append(op)
    wanted = dict.fromkeys(name.removeprefix("@") for name in names)
    for name in wanted:
        if name not in by_name:
            known = choices(name, by_name, "the functions are")
            raise TdxError(f"functions: there is no function {quoted(name)}; {known}")
    return [op for name in wanted for op in by_name[name]]


def _annotate(op: Operation, attachment: Attachment) -> None:
    options = _own_options(op)
    if attachment.options:
        options |= attachment.options.replacing(options)
    edits_spec = attachment.memory is not None or attachment.host is not None
    if attachment.spec is not None:
        op.attributes[SPEC] = attachment.spec
    if attachment.device is not None:
        op.attributes[DEVICE] = StringAttr(attachment.device)
    # Skip this if the module is about to get an edited description: this machine's may be recorded
    # on its functions, where it would take precedence.
    if not edits_spec or op.parent is not None:
        record_default_target(op)
    if edits_spec:
        _edit_spec(op, attachment)
    # Once the op has a `spec`, lookup ignores its upstream DLTI. Copy the options that came from
    # there, such as `num_threads`, so that they are not lost.
    if options and (attachment.options or SPEC in op.attributes):
        op.attributes[OPTIONS] = OptionsAttr(options)


def _own_options(op: Operation) -> dict[str, object]:
    options = annotations_of(op, op.attributes, op.properties).get("options")
    data: Mapping[str, object] = options.data if isinstance(options, OptionsAttr) else {}
    return dict(data)


def _edit_spec(op: Operation, attachment: Attachment) -> None:
    """Give `op` its own copy of the description in force, changed."""
    target = lazy_target_of(op)
    spec, in_force = target.spec, target.in_force
    if any(override.op is not op for override in in_force.overrides):
        problem = "a changed description here would drop the override around it; give `target` too"
        raise ScopeError(op, problem)
    device = in_force.device.value if in_force.device else None
    if attachment.memory is not None:
        with blaming(op):
            names = select(spec, device.data if isinstance(device, StringAttr) else None).names
        spec = with_memory(spec, names, attachment.memory)
    op.attributes[SPEC] = spec if attachment.host is None else with_host(spec, attachment.host)
    if device is not None:
        op.attributes[DEVICE] = device
