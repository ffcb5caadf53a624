"""A body's own loads from a table, for one vector of iterations.

table[row, j]       ->   one vector load, if `row` is equal in all lanes and `j` counts them
table[ids[j], 0]    ->   a scalar load for each lane
"""

from collections.abc import Sequence
from typing import NamedTuple

from xdsl.dialects import arith, vector
from xdsl.dialects.builtin import FixedBitwidthType, MemRefType, VectorType
from xdsl.ir import Operation, SSAValue
from xdsl.utils.hints import isa

from tdx.codegen.emitter import INDEX, Emitter
from tdx.codegen.vector.storage import read_vector
from tdx.loops.index import Index
from tdx.loops.layout import element_type
from tdx.xdsl_gaps.vector_arithmetic import element_of, vector_of, with_operands


class Consecutive(NamedTuple):
    """Indices that go up by 1 from lane to lane."""

    first: Index


def look_up(
    emitter: Emitter,
    op: Operation,
    table: SSAValue,
    indices: Sequence[SSAValue | Consecutive],
    lanes: int,
) -> SSAValue:
    """What `op`, a `memref.load` or a `tensor.extract`, gives in each lane."""
    *leading, last = indices
    row = [i for i in leading if isinstance(i, SSAValue) and not isinstance(i.type, VectorType)]
    if isinstance(last, Consecutive) and len(row) == len(leading) and _has_dense_rows(table):
        return read_vector(emitter, table, [*map(Index.of, row), last.first], lanes)

    def in_lane(lane: int) -> SSAValue:
        position = [_index_in_lane(emitter, index, lane) for index in indices]
        return emitter.result(with_operands(op, [table, *position], op.result_types))

    result = emitter.broadcast(in_lane(0), vector_of(element_type(table), lanes))
    for lane in range(1, lanes):
        result = emitter.result(vector.InsertOp(in_lane(lane), result, [lane]))
    return result


def _has_dense_rows(table: SSAValue) -> bool:
    element = element_type(table)
    if not isinstance(element, FixedBitwidthType) or element.bitwidth not in (8, 16, 32, 64):
        return False
    strides = table.type.get_strides() if isa(table.type, MemRefType) else None
    return strides is not None and strides[-1] == 1


def _index_in_lane(emitter: Emitter, index: SSAValue | Consecutive, lane: int) -> SSAValue:
    if isinstance(index, Consecutive):
        return emitter.value(index.first + lane)
    if not isinstance(index.type, VectorType):
        return index
    integer = emitter.result(vector.ExtractOp(index, [lane], element_of(index)))
    return emitter.result(arith.IndexCastOp(integer, INDEX))
