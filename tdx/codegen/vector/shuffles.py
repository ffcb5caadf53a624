"""Moving lanes within and between vectors."""

from collections.abc import Iterable, Sequence

from xdsl.dialects import vector
from xdsl.dialects.builtin import DenseArrayBase, i64
from xdsl.ir import SSAValue

from tdx.codegen.emitter import Emitter
from tdx.xdsl_gaps.vector_arithmetic import element_of, lanes_of, vector_of


def shuffle(emitter: Emitter, first: SSAValue, second: SSAValue, lanes: Iterable[int]) -> SSAValue:
    """The given lanes of `first` and `second` laid end to end."""
    mask = list(lanes)
    if mask == list(range(lanes_of(first))):
        return first
    type = vector_of(element_of(first), len(mask))
    op = vector.ShuffleOp(first, second, DenseArrayBase.from_list(i64, mask), result_type=type)
    return emitter.result(op)


def resize(emitter: Emitter, value: SSAValue, lanes: int) -> SSAValue:
    """The first `lanes` lanes of `value`, with its last repeated if it has fewer."""
    return shuffle(emitter, value, value, (min(n, lanes_of(value) - 1) for n in range(lanes)))


def columns_of(emitter: Emitter, rows: Sequence[SSAValue]) -> list[SSAValue]:
    """Transpose rows whose common length is a power of two.

    The rows are joined into as many vectors as there are columns. Each round of separating
    even lanes from odd ones then moves one bit of the column number into the vector number.
    """
    width = lanes_of(rows[0])
    lanes = _padded(len(rows), width)
    vectors = [*rows, *[rows[-1]] * (lanes - len(rows))]
    while len(vectors) > width:
        joined = range(2 * lanes_of(vectors[0]))
        vectors = [shuffle(emitter, a, b, joined) for a, b in _pairs(vectors)]
    for _ in range(width.bit_length() - 1):
        halves = [
            [shuffle(emitter, a, b, range(parity, 2 * lanes, 2)) for parity in (0, 1)]
            for a, b in _pairs(vectors)
        ]
        vectors = [half[parity] for parity in (0, 1) for half in halves]
    return [resize(emitter, column, len(rows)) for column in vectors]


def rows_of(emitter: Emitter, columns: Sequence[SSAValue]) -> list[SSAValue]:
    """The inverse of `columns_of`."""
    width, count = len(columns), lanes_of(columns[0])
    lanes = _padded(count, width)
    vectors = [resize(emitter, column, lanes) for column in columns]
    zipped = [n // 2 + n % 2 * lanes for n in range(2 * lanes)]
    for _ in range(width.bit_length() - 1):
        vectors = [
            shuffle(emitter, a, b, zipped[start : start + lanes])
            for a, b in zip(vectors[: width // 2], vectors[width // 2 :], strict=True)
            for start in (0, lanes)
        ]
    places = (divmod(row * width, lanes) for row in range(count))
    return [shuffle(emitter, vectors[n], vectors[n], range(at, at + width)) for n, at in places]


def _padded(rows: int, width: int) -> int:
    return max(width, 1 << (rows - 1).bit_length())


def _pairs(vectors: Sequence[SSAValue]) -> Iterable[tuple[SSAValue, SSAValue]]:
    return zip(vectors[::2], vectors[1::2], strict=True)
