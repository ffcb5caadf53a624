"""The annotations in force at a point of the program, and the rule by which scopes nest."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, cast

from xdsl.ir import Attribute, Operation

from tdx.dialects.dlti_target.options import OptionsAttr
from tdx.dialects.dlti_target.values import to_attribute


class Written(NamedTuple):
    """The value of an annotation, and the op that carries it."""

    value: Attribute
    op: Operation | None
    is_implied: bool = False
    """Whether the value is no annotation, but follows from upstream's attributes or the op."""


@dataclass(frozen=True)
class InForce:
    """What the enclosing scopes add up to. `overrides` go from the outermost inward.

    `triple` is the nearest that an `llvm.target_triple` or an `llvm.target` gives.
    """

    spec: Written | None = None
    device: Written | None = None
    overrides: tuple[Written, ...] = ()
    options: Mapping[str, Written] = field(default_factory=dict[str, Written])
    triple: str | None = None

    def inside(
        self,
        op: Operation | None,
        annotations: Mapping[str, Attribute],
        implied: Mapping[str, Attribute] | None = None,
    ) -> "InForce":
        """A `spec` drops the outer `device`, either drops outer overrides, and options add up."""
        own = {key: Written(value, op) for key, value in annotations.items()}
        own |= {key: Written(value, op, is_implied=True) for key, value in (implied or {}).items()}
        spec = own.get("spec", self.spec)
        device = own.get("device", None if "spec" in own else self.device)
        overrides = () if "spec" in own or "device" in own else self.overrides
        if "override" in own:
            overrides += (own["override"],)
        options = dict(self.options)
        if "options" in own:
            outer = {key: written.value for key, written in options.items()}
            for key, value in cast(OptionsAttr, annotations["options"]).replacing(outer).items():
                options[key] = Written(to_attribute(value), op)
        return InForce(spec, device, overrides, options, self.triple)
