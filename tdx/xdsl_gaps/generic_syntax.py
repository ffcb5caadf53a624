"""Has single ops print in MLIR's generic syntax, where xDSL's own syntax for them is wrong.

xDSL chooses the generic syntax for any op class that has no `print` of its own. An op that moves to
such a subclass is the same op to every pass, and so are its clones.
"""

from functools import cache

from xdsl.dialects.linalg.ops import GenericOp
from xdsl.ir import Operation


@cache
def _without_syntax(op_class: type[Operation]) -> type[Operation]:
    return type(op_class.__name__, (op_class,), {"print": Operation.print})  # pyright: ignore[reportReturnType]


def print_generically(op: Operation) -> None:
    """From now on, every printer writes `op` in the generic syntax."""
    if type(op).print is not Operation.print:
        op.__class__ = _without_syntax(type(op))


def keep_generics_parsable(root: Operation) -> None:
    """Have every multi-result `linalg.generic` under `root` print in a form that xDSL parses.

    xDSL prints `-> (tensor<...>, tensor<...>)` and then takes that for a function type.
    """
    for op in root.walk():
        if isinstance(op, GenericOp) and len(op.results) > 1:
            print_generically(op)
