"""Getting an operand's elements into the lanes of a vector and back, whatever its layout."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from xdsl.dialects import vector
from xdsl.ir import SSAValue

from tdx.codegen.emitter import Emitter
from tdx.codegen.vector.points import Point
from tdx.codegen.vector.shuffles import columns_of, rows_of, shuffle
from tdx.codegen.vector.storage import read_scalar, read_vector, write_scalar, write_vector
from tdx.interfaces.problem import Operand
from tdx.loops.index import Index
from tdx.loops.lane_access import LaneAccess, lane_access, power_of_two_parts, transposing_loop
from tdx.loops.layout import array_type, element_type, memory_order
from tdx.loops.nest import Access
from tdx.xdsl_gaps.vector_arithmetic import vector_of


@dataclass
class BlockOperand:
    """One operand within one register block. It reads no element twice."""

    emitter: Emitter
    access: Access
    operand: Operand
    origin: Mapping[int, Index]
    sizes: tuple[int, ...]
    vector_loop: int | None
    _values: dict[object, SSAValue] = field(default_factory=dict[object, SSAValue])
    _unwritten: dict[object, dict[int, SSAValue]] = field(
        default_factory=dict[object, dict[int, SSAValue]]
    )

    def __post_init__(self) -> None:
        self.array = self.access.value
        self.kind = lane_access(self.operand, self.vector_loop, self.sizes)
        self._base = [subscript.at(self.origin) for subscript in self.access.subscripts]
        self._axes = [n for n in memory_order(self.array) if self.access.subscripts[n].terms]
        self._axis = self._axes[-1] if self._axes else 0

    def rank(self, point: Point) -> list[int]:
        """Sorts points by the address of their element."""
        element = self.element(point)
        return [element[axis] for axis in self._axes]

    def element(self, point: Point) -> tuple[int, ...]:
        """Where the first lane of `point` is, from the start of the block."""
        return tuple(
            sum(point.offsets[loop] * coefficient for loop, coefficient in subscript.terms)
            for subscript in self.access.subscripts
        )

    def load(self, point: Point) -> SSAValue:
        """A vector, or a scalar where all lanes would be equal."""
        if array_type(self.array) is None:
            return self.array
        key = self._key(point)
        if key not in self._values:
            self._values[key] = self._load(point)
        return self._values[key]

    def assume(self, point: Point, value: SSAValue) -> None:
        """Have `load` give `value`, and leave memory alone."""
        self._values[self._key(point)] = value

    def store(self, point: Point, value: SSAValue) -> None:
        emitter = self.emitter
        if self.kind is LaneAccess.UNIFORM or point.lanes is None:
            write_scalar(emitter, value, self.array, self._position(point))
        elif self.kind is LaneAccess.CONTIGUOUS:
            position, mask = self._position(point), point.mask(emitter)
            write_vector(emitter, value, self.array, position, mask)
        elif len(group := self._group(point)) > 1:
            columns = self._unwritten.setdefault(group[0], {})
            columns[group.index(point)] = value
            if len(columns) == len(group):
                rows = rows_of(emitter, [columns[n] for n in range(len(group))])
                for lane, row in enumerate(rows):
                    position = self._position(group[0], lane)
                    write_vector(emitter, row, self.array, position)
        else:
            for lane in range(point.lanes):
                scalar = emitter.result(vector.ExtractOp(value, [lane], element_type(self.array)))
                write_scalar(emitter, scalar, self.array, self._position(point, lane))

    def _key(self, point: Point) -> object:
        uniform = self.kind is LaneAccess.UNIFORM
        return self.element(point), None if uniform else (point.lanes, point.active)

    def _position(self, point: Point, lane: int = 0) -> list[Index]:
        if lane:
            assert self.vector_loop is not None
            point = point.moved(self.vector_loop, lane)
        return [base + offset for base, offset in zip(self._base, self.element(point), strict=True)]

    def _load(self, point: Point) -> SSAValue:
        emitter, lanes = self.emitter, point.lanes
        if self.kind is LaneAccess.UNIFORM or lanes is None:
            return read_scalar(emitter, self.array, self._position(point))
        if self.kind is LaneAccess.CONTIGUOUS:
            mask = point.mask(emitter)
            return read_vector(emitter, self.array, self._position(point), lanes, mask)
        if self.kind is LaneAccess.STRIDED:
            return self._load_strided(point, lanes)
        group = self._group(point)
        if len(group) > 1:
            rows = [
                read_vector(emitter, self.array, self._position(group[0], n), len(group))
                for n in range(lanes)
            ]
            columns = columns_of(emitter, rows)
            self._values.update(zip(map(self._key, group), columns, strict=True))
            return columns[group.index(point)]
        scalars = [read_scalar(emitter, self.array, self._position(point, n)) for n in range(lanes)]
        value = emitter.broadcast(scalars[0], vector_of(scalars[0].type, lanes))
        for lane, scalar in enumerate(scalars[1:], 1):
            value = emitter.result(vector.InsertOp(scalar, value, [lane]))
        return value

    def _load_strided(self, point: Point, lanes: int) -> SSAValue:
        """Pick the lanes out of two loads, which overlap so as to end on the last element."""
        assert self.vector_loop is not None
        step = self.operand.steps[self.vector_loop]
        lowest = self._position(point, 0 if step > 0 else lanes - 1)
        reach = (lanes - 1) * abs(step) + 1
        length = 1 << (reach.bit_length() - 1)
        low = high = read_vector(self.emitter, self.array, lowest, length)
        if reach > length:
            lowest[self._axis] += reach - length
            high = read_vector(self.emitter, self.array, lowest, length)
        wanted = range(0, reach, abs(step))[:: 1 if step > 0 else -1]
        return shuffle(
            self.emitter, low, high, (n if n < length else n + 2 * length - reach for n in wanted)
        )

    def _group(self, point: Point) -> list[Point]:
        """The points that are transposed along with `point`, whose lanes lie side by side."""
        loop = transposing_loop(self.operand, self.vector_loop, self.sizes)
        if loop is None or point.lanes is None:
            return [point]
        start, offset = 0, point.offsets[loop]
        for width in power_of_two_parts(self.sizes[loop], point.lanes):
            if offset < start + width:
                return [point.moved(loop, start + n - offset) for n in range(width)]
            start += width
        raise AssertionError(f"{point} lies outside its block")
