"""`attach-target`: put a description and options on the module, or on named functions."""

from dataclasses import dataclass
from typing import Self

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass
from xdsl.utils.arg_spec import ArgSpec

from tdx.dialects.dlti_target import OptionsAttr
from tdx.interfaces.errors import TdxError
from tdx.interfaces.wording import quoted
from tdx.scopes.attaching import Attachment, attach
from tdx.sources import load_target
from tdx.xdsl_gaps.diagnostics import reports_errors


@dataclass(frozen=True)
class AttachTargetPass(ModulePass):
    """Put a description and options on the module, or on named functions."""

    name = "attach-target"

    target: str | None = None
    """`host`, a processor's name or a path. By default the one in scope, or else `host`."""

    host: str | None = None
    """The machine that compiles, given in the same way."""

    functions: tuple[str, ...] = ()
    """The functions to annotate in place of the module."""

    device: str | None = None
    """The path of the sub-target that runs the code."""

    memory: str | None = None
    """A compact string that replaces the memory levels of that sub-target."""

    num_threads: int | None = None
    max_isa: str | None = None
    strict_fp: bool | None = None
    fast_math: bool | None = None

    @classmethod
    def from_spec(cls, spec: ArgSpec) -> Self:
        """A bare `strict_fp` or `fast_math` means true, as in MLIR. Others need a value."""
        parameters = dict(spec.normalize_parameter_names().parameters)
        for flag in ("strict_fp", "fast_math"):
            if parameters.get(flag) == ():
                parameters[flag] = (True,)
        for name, values in parameters.items():
            if not values:
                raise TdxError(f"option {quoted(name)}: expected a value, as in {name}=...")
        return super().from_spec(ArgSpec(spec.name, parameters))

    @reports_errors
    def apply(self, ctx: Context, op: ModuleOp) -> None:
        options = OptionsAttr(
            num_threads=self.num_threads,
            max_isa=self.max_isa,
            strict_fp=self.strict_fp,
            fast_math=self.fast_math,
        )
        attachment = Attachment(
            spec=None if self.target is None else load_target(self.target),
            host=None if self.host is None else load_target(self.host),
            device=self.device,
            memory=self.memory,
            options=options if options.data else None,
        )
        attach(op, attachment, self.functions)
