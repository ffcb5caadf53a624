"""Replace the built-in cost model for a class of ops.

>>> from xdsl.dialects.linalg.ops import MatmulOp
>>> def fixed_tiles(request: Request) -> TileSizes:
...     return TileSizes((64, 128, 0))
>>> with register_cost_model(MatmulOp, fixed_tiles):
...     cost_model_for(MatmulOp) is fixed_tiles
True
>>> cost_model_for(MatmulOp) is None
True
"""

from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass

from xdsl.ir import Operation

from tdx.interfaces.hardware import Hardware, Options, VectorUnit
from tdx.interfaces.problem import Problem
from tdx.interfaces.schedule import ScheduleTree


@dataclass(frozen=True)
class Request:
    """All that a cost model may look at."""

    op: Operation
    problem: Problem
    hardware: Hardware
    options: Options
    unit: VectorUnit | None
    """The most capable vector unit that computes on the op's element types, if any does."""


@dataclass(frozen=True)
class TileSizes:
    """One tile size for each loop, where 0 or a missing size leaves the loop whole.

    The tile loops nest in the op's loop order. The built-in model picks the register block.
    """

    sizes: tuple[int, ...]


CostModel = Callable[[Request], ScheduleTree | TileSizes | None]
"""Plans one op, or returns `None` to leave it to the built-in model."""

_registered: list[tuple[type[Operation], CostModel]] = []


def register_cost_model(
    op_class: type[Operation], model: CostModel
) -> AbstractContextManager[object]:
    """Plan `op_class` and its subclasses with `model` from now on.

    Used in a `with` statement, the registration ends with the block.
    """
    _registered.append((op_class, model))
    undo = ExitStack()
    undo.callback(_registered.remove, (op_class, model))
    return undo


def cost_model_for(op_class: type[Operation]) -> CostModel | None:
    """The model last registered for the nearest class in `op_class`'s ancestry."""
    models = dict(_registered)
    return next((models[base] for base in op_class.__mro__ if base in models), None)
