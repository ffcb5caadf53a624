"""Which vector units are worth planning an op for, and with how many lanes."""

from tdx.interfaces.hardware import Hardware, Options, VectorUnit
from tdx.interfaces.problem import Problem
from tdx.isa.instructions import DOT_KINDS, dot_kinds_of
from tdx.planning.defaults import DEFAULTS


def lanes_for(problem: Problem, unit: VectorUnit) -> int:
    """The lanes of the op's widest element type, rounded down to a power of two."""
    used = [operand for operand in problem.operands if operand.read or operand.written]
    if problem.selects and not problem.reorderable:
        # A search along the vectors keeps its outputs, such as a 64-bit position, in scalars.
        used = [operand for operand in used if not operand.written] or used
    widest = max(used, key=lambda operand: (operand.element_bytes, operand.written))
    bits = 8 * widest.element_bytes
    name = widest.element_type if "f" in widest.element_type else f"i{bits}"
    # A plain copy needs no arithmetic, so any unit can move its elements.
    lanes = unit.lanes(name, bits) if problem.work else max(1, unit.bits // bits)
    return 1 << (lanes.bit_length() - 1)


def suitable_units(problem: Problem, hardware: Hardware, options: Options) -> list[VectorUnit]:
    """The units that `max_isa` allows and that suit the op's types, the most capable first."""
    units = reversed(options.allowed_units(hardware))
    return [unit for unit in units if lanes_for(problem, unit) > 1]


def competing_units(problem: Problem, hardware: Hardware, options: Options) -> list[VectorUnit]:
    """The suitable units that no more capable one outdoes.

    A less capable unit can win only by a higher peak, or by a dot product that the other lacks.
    """

    def peak(unit: VectorUnit) -> float:
        throughput = unit.throughput_per_cycle or DEFAULTS.throughput_per_cycle
        return lanes_for(problem, unit) * throughput

    def group(unit: VectorUnit) -> int:
        """The most multiplications of the op that one instruction does in a lane."""
        inputs = problem.integer_product
        kinds = (DOT_KINDS[name] for name in dot_kinds_of(unit, hardware.features))
        usable = (k for k in kinds if inputs and any(k.takes(inputs, n) for n in (None, 0, 1)))
        return max((kind.instruction.group for kind in usable), default=1)

    kept: list[VectorUnit] = []
    for unit in suitable_units(problem, hardware, options):
        if not any(peak(other) >= peak(unit) and group(other) >= group(unit) for other in kept):
            kept.append(unit)
    return kept
