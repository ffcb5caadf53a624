"""What lookup returns: the target and the options of one scope."""

from dataclasses import replace
from functools import cached_property
from operator import is_not
from typing import Any, cast

from xdsl.dialects.builtin import AnyFloat, IntegerType
from xdsl.ir import Attribute, Operation

from tdx.dialects.dlti_target.annotations import SPEC
from tdx.dialects.dlti_target.ops import ScopeOp
from tdx.dialects.dlti_target.record import REQUIRED
from tdx.dialects.dlti_target.references import verify_description
from tdx.dialects.dlti_target.targets import BaseTargetAttr, readable
from tdx.dialects.dlti_target.units import VectorUnitAttr
from tdx.dialects.dlti_target.values import unwrap
from tdx.interfaces.errors import DescriptionError
from tdx.interfaces.hardware import Hardware, MemoryLevel, Options
from tdx.interfaces.wording import choices, quoted
from tdx.scopes.holders import (
    GPU_OPS,
    annotations_of,
    blaming,
    label,
    name_of,
    triple_in,
)
from tdx.scopes.in_force import InForce, Written
from tdx.scopes.llvm_keys import TARGET_CPU, TARGET_FEATURES, llvm_keys_of, with_own_cpu
from tdx.scopes.overrides import sets
from tdx.scopes.view import View, view_of, with_override


def _has_unit(attr: Attribute, name: str) -> bool:
    target = readable(attr)
    return target is not None and (
        name in target.units or any(_has_unit(sub, name) for sub in target.sub_targets().values())
    )


class ResolvedTarget:
    """The target of the ops in one scope, as the annotations stood when it was looked up.

    Nothing is worked out until it is asked for, so a module that has several devices and no
    default is fine for as long as nobody asks for the target of the module itself. Two resolved
    targets are equal when their attributes and their options are.

    >>> from tdx import CpuAttr, resolve
    >>> target = resolve(CpuAttr(cores=8, memory="L1:48K-L2:1M"))
    >>> target.query("memory", "L1", "size"), target.hardware.cores, target.options.num_threads
    (49152, 8, 1)
    """

    def __init__(self, outer: "ResolvedTarget | InForce", holder: Operation | None = None) -> None:
        self._outer = outer
        self._holder = holder
        self._attributes = {} if holder is None else holder.attributes.copy()
        self._properties = {} if holder is None else holder.properties.copy()
        self._in_force: InForce | None = None

    def is_outdated(self) -> bool:
        """Whether the innermost module, function or scope was edited after the lookup."""
        op = self._holder
        return op is not None and (
            op.properties != self._properties
            or op.attributes != self._attributes
            # Upstream's DLTI attributes compare equal even when they differ.
            or any(map(is_not, op.attributes.values(), self._attributes.values()))
        )

    @property
    def in_force(self) -> InForce:
        """The annotations that apply here, each with the op that carries it."""
        pending: list[ResolvedTarget] = []
        known: ResolvedTarget | InForce = self
        while isinstance(known, ResolvedTarget):
            if known._in_force is None:
                pending.append(known)
            known = known._in_force or known._outer
        for scope in reversed(pending):
            known = scope._in_force = scope._added_to(known)
        return known

    def _added_to(self, outer: InForce) -> InForce:
        """What is in force inside this target's op, where `outer` is in force around it."""
        if (op := self._holder) is None:
            return outer
        annotations = annotations_of(op, self._attributes, self._properties)
        keys = with_own_cpu(self._attributes | self._properties)
        with blaming(op):
            if "spec" in annotations and SPEC not in keys and not isinstance(op, ScopeOp):
                from tdx.scopes.dlti_export import check_copies_agree

                check_copies_agree(self._attributes)
            if triple := triple_in(self._attributes):
                outer = replace(outer, triple=triple)
            names_target = triple or TARGET_CPU in keys or TARGET_FEATURES in keys
            if "spec" in annotations or "device" in annotations:
                return outer.inside(op, annotations)
            if not names_target and name_of(op) not in GPU_OPS:
                return outer.inside(op, annotations)
            from tdx.scopes.upstream_targets import implied_annotations

            implied = implied_annotations(name_of(op), keys, ResolvedTarget(outer), outer.triple)
        return outer.inside(op, annotations, implied)

    @property
    def is_default(self) -> bool:
        """Whether nothing in scope names a target, so that this is the machine we run on."""
        return self.in_force.spec is None

    @cached_property
    def spec(self) -> Attribute:
        """The whole description. Its `links` and `host` are found here."""
        written = self.in_force.spec
        if written is None:
            from tdx.sources.machines.host import host_target

            return host_target()
        with blaming(written.op, "spec"):
            verify_description(written.value)
        return written.value

    @cached_property
    def _view(self) -> View:
        spec, device = self.spec, self.in_force.device
        if device is None:
            with blaming(self._holder):
                view = view_of(spec, None)
        else:
            with blaming(device.op, "device"):
                view = view_of(spec, cast(str, unwrap(device.value)))
        for override in self.in_force.overrides:
            with blaming(override.op, "override"):
                view = with_override(view, override.value)
        return view

    @property
    def attribute(self) -> Attribute:
        """The selected sub-target, overridden, with the enclosing levels that it reaches."""
        return self._view.attribute

    @property
    def description(self) -> BaseTargetAttr:
        """`attribute` with the typed accessors. That of an opaque, foreign target is empty."""
        return self._view.keys

    @property
    def device(self) -> str:
        """The path of the selected sub-target in `spec`; empty for the root."""
        return "/".join(self._view.selection.names)

    @property
    def hardware(self) -> Hardware:
        """The facts that planning uses, as plain values."""
        return self._view.hardware

    def query(self, *path: str, default: Any = REQUIRED) -> Any:
        """The value at `path`. Without a `default`, a missing key raises `MissingKeyError`."""
        return self.description.query(*path, default=default)

    def memory_chain(self) -> tuple[MemoryLevel, ...]:
        """The memory levels, from the core outward."""
        return self.hardware.memory

    def lanes(self, element_type: IntegerType | AnyFloat) -> int:
        """The most elements that a unit computes on at once, among those that `max_isa` allows."""
        units = self.description.units
        allowed = self.options.allowed_units(self.hardware)
        return max(
            (cast(VectorUnitAttr, units[unit.name]).lanes(element_type) for unit in allowed),
            default=1,
        )

    @cached_property
    def options(self) -> Options:
        """The options, each from the nearest scope that sets it."""
        given = {key: unwrap(written.value) for key, written in self.in_force.options.items()}
        return Options(
            num_threads=cast(int, given.get("num_threads", 1)),
            max_isa=self._max_isa(cast(str, given["max_isa"])) if "max_isa" in given else None,
            strict_fp=cast(bool, given.get("strict_fp", False)),
            fast_math=cast(bool, given.get("fast_math", False)),
        )

    def _max_isa(self, name: str) -> str | None:
        """A CPU must have the unit. Another device ignores a cap that was set for a CPU."""
        units = self.description.units
        if name in units:
            return name
        written_on = self.in_force.options["max_isa"].op
        chosen = self.in_force.device or self.in_force.spec
        set_further_out = bool(
            chosen and written_on and chosen.op and not chosen.op.is_ancestor(written_on)
        )
        is_cpu = self.hardware.kind == "cpu" or (self.hardware.kind == "other" and bool(units))
        if chosen and set_further_out and self._may_lack_unit(chosen, name):
            return None
        if not is_cpu and (set_further_out or _has_unit(self.spec, name)):
            return None
        help_ = choices(name, units, "its units are") if units else "it has no units"
        whose = f"the target of {label(self._holder)}" if self._holder else "the target"
        with blaming(written_on, "options"):
            raise DescriptionError(
                ("max_isa",), f"expected a unit of {whose}, got {quoted(name)}; {help_}"
            )

    def _may_lack_unit(self, chosen: Written, name: str) -> bool:
        """A function that has its own `target_cpu`, or an older CPU, may lack the module's unit."""
        from tdx.isa.units import every_unit

        has_own_cpu = chosen.op is not None and TARGET_CPU in llvm_keys_of(chosen.op)
        arch = self.query("arch", default="")
        return chosen.is_implied or has_own_cpu or name in every_unit(str(arch))

    @property
    def origin(self) -> str:
        """The scope that chose this target by a `spec` or a `device`, such as `function @f`."""
        chosen = self.in_force.device or self.in_force.spec
        if chosen is None:
            return "this machine"
        return "the given description" if chosen.op is None else label(chosen.op)

    def supplier(self, *path: str) -> Operation | None:
        """The op whose `override` or `spec` gave the value at `path`; `None` for this machine."""
        self.description.find(path)
        overriding = [each for each in self.in_force.overrides if sets(each.value, path)]
        written = overriding[-1] if overriding else self.in_force.spec
        return written.op if written else None

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ResolvedTarget) and self._identity == other._identity

    def __hash__(self) -> int:
        return hash(self._identity)

    @cached_property
    def _identity(self) -> tuple[str, Options]:
        return str(self.attribute), self.options

    def __repr__(self) -> str:
        return f"<target of {label(self._holder) if self._holder else self.origin}>"
