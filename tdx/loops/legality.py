"""Whether a nest may be transformed at all."""

from xdsl.dialects.builtin import TensorType

from tdx.interfaces.hardware import Hardware
from tdx.loops.index import ZERO
from tdx.loops.layout import strides_of
from tdx.loops.nest import Nest
from tdx.loops.overlap import Overlaps
from tdx.loops.refusal import Refusal


def check_described(hardware: Hardware) -> None:
    if hardware.kind == "other" and not hardware.memory and not hardware.vector_units:
        raise Refusal("its target describes no memory and no units, and is no cpu or gpu")


def check_transformable(nest: Nest, overlaps: Overlaps | None) -> None:
    """Raise `Refusal` unless the iterations of parallel loops are independent of one another.

    With no `overlaps`, the operands are known not to overlap.
    """
    if (effect := nest.body.side_effect) is not None:
        raise Refusal(f"{effect.name} in the body may have side effects")
    if not nest.outputs:
        raise Refusal("it has no output")
    if ZERO in nest.extents:
        raise Refusal("it has no iterations")
    if any(isinstance(access.value.type, TensorType) for access in nest.accesses):
        raise Refusal("it has a tensor operand that could not be given a buffer")
    for access in nest.accesses:
        strides_of(access.value)
    if overlaps is not None:
        overlaps.check(nest)
