"""The words that an entry point reads its arguments from and writes its results to."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tdx.native.arguments import Array, aligned_empty, element_strides
from tdx.native.signature import Parameter, Signature

MESSAGE = 1
ALLOCATED, ALIGNED, OFFSET, SIZES = range(4)


@dataclass(frozen=True)
class Extent:
    """The bytes that a buffer's elements lie within, and where its first element is among them."""

    address: int
    size_bytes: int
    first_byte: int


class Frame:
    """One call's arguments, which it keeps alive, and room for its results."""

    def __init__(self, signature: Signature, arrays: Sequence[Array]) -> None:
        self.signature = signature
        outputs = (signature.results[n] for n in signature.outputs)
        buffers = (aligned_empty([n or 0 for n in each.shape], each.dtype) for each in outputs)
        self.arrays = arrays = [*arrays, *buffers]
        self.words = np.zeros(signature.starts[-1], np.int64)
        slots = list(zip((*signature.passed, *signature.returned), signature.starts, strict=False))
        self.argument_slots = slots[: len(arrays)]
        self.result_slots = slots[len(arrays) :]
        for (parameter, start), array in zip(self.argument_slots, arrays, strict=True):
            if parameter.kind == "scalar":
                self._scalar(parameter, start)[0] = array
            else:
                self.words[start : start + parameter.words] = _descriptor(parameter, array)

    def _scalar(self, parameter: Parameter, start: int) -> Array:
        return self.words[start : start + 1].view(parameter.dtype)

    def _geometry(self, parameter: Parameter, start: int) -> tuple[list[int], list[int]]:
        fields: list[int] = self.words[start + SIZES : start + parameter.words].tolist()
        rank = len(parameter.shape)
        return fields[:rank], [stride * parameter.dtype.itemsize for stride in fields[rank:]]

    def extent(self, parameter: Parameter, start: int) -> Extent:
        """Where the buffer whose descriptor is at word `start` lies."""
        shape, strides = self._geometry(parameter, start)
        item_bytes = parameter.dtype.itemsize
        first = int(self.words[start + ALIGNED]) + int(self.words[start + OFFSET]) * item_bytes
        if 0 in shape:
            return Extent(first, 0, 0)
        reach = [(size - 1) * stride for size, stride in zip(shape, strides, strict=True)]
        before = -sum(step for step in reach if step < 0)
        return Extent(first - before, sum(map(abs, reach)) + item_bytes, before)

    def view(self, parameter: Parameter, start: int, data: Any) -> Array:
        """That buffer as an array, given the bytes of its extent."""
        shape, strides = self._geometry(parameter, start)
        if 0 in shape:
            return np.empty(shape, parameter.dtype)
        return np.ndarray(
            shape, parameter.dtype, data, self.extent(parameter, start).first_byte, strides
        )

    def results(self, read: Callable[[Extent], Any]) -> Any:
        """After the call: nothing, the one result, or a tuple. `read` fetches a buffer's bytes."""
        returned = (self._result(*slot, read) for slot in self.result_slots)
        outputs = iter(self.arrays[len(self.signature.arguments) :])
        results = [
            next(outputs if position in self.signature.outputs else returned)
            for position in range(len(self.signature.results))
        ]
        return tuple(results) if len(results) > 1 else next(iter(results), None)

    def _result(self, parameter: Parameter, start: int, read: Callable[[Extent], Any]) -> Any:
        if parameter.kind == "scalar":
            return self._scalar(parameter, start)[0]
        data = read(self.extent(parameter, start))
        descriptor = self.words[start : start + parameter.words]
        for (argument, at), array in zip(self.argument_slots, self.arrays, strict=True):
            is_alike = argument.written and argument.element == parameter.element
            if is_alike and np.array_equal(self.words[at : at + argument.words], descriptor):
                return array
        return self.view(parameter, start, data).copy()


def _descriptor(parameter: Parameter, array: Array) -> list[int]:
    offset = parameter.offset
    if offset is None:  # As for a subview: the distance from the start of what it is a view of.
        whole = array.base if isinstance(array.base, np.ndarray) else array
        offset = (array.ctypes.data - whole.ctypes.data) // array.itemsize
    base = array.ctypes.data - offset * array.itemsize
    return [base, base, offset, *array.shape, *element_strides(parameter, array)]
