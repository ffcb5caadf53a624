"""Check Python values against a function's parameters, and lay them out as MLIR expects."""

from collections.abc import Sequence
from itertools import combinations
from math import prod
from numbers import Integral, Real
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from tdx.interfaces.errors import TdxError
from tdx.native.signature import Parameter, Signature

Array = NDArray[Any]

ALIGNMENT_BYTES = 64


def aligned_empty(shape: Sequence[int], dtype: np.dtype[Any]) -> Array:
    """A dense array that starts on a cache line, as MLIR's own buffers do.

    >>> aligned_empty((3, 5), np.dtype("f4")).ctypes.data % 64
    0
    """
    raw = np.empty(prod(shape) * dtype.itemsize + ALIGNMENT_BYTES, np.uint8)
    return np.ndarray(tuple(shape), dtype, raw, -raw.ctypes.data % ALIGNMENT_BYTES)


def checked_arguments(
    signature: Signature, values: Sequence[object], copy_tensors: bool
) -> list[Array]:
    """`values` as arrays that the machine code can be given; scalars become 0-d arrays."""
    if len(values) != len(signature.arguments):
        types = ", ".join(argument.mlir_type for argument in signature.arguments)
        raise TdxError(
            f"@{signature.name} takes {len(signature.arguments)} arguments ({types}), "
            f"not {len(values)}"
        )
    arrays: list[Array] = []
    for number, (parameter, value) in enumerate(zip(signature.arguments, values, strict=True)):
        try:
            if parameter.kind == "scalar":
                arrays.append(_scalar(parameter, value))
            else:
                arrays.append(_buffer(parameter, value, copy_tensors))
        except TdxError as error:
            where = f"argument {number} of @{signature.name} is {parameter.mlir_type}"
            raise TdxError(f"{where}, but {error}") from None
    _check_apart(signature, arrays)
    return arrays


def _check_apart(signature: Signature, arrays: Sequence[Array]) -> None:
    """Code is transformed on the assumption that what it writes has no other name."""
    buffers = [(n, p) for n, p in enumerate(signature.arguments) if p.kind != "scalar"]
    for (first, one), (second, other) in combinations(buffers, 2):
        if (one.written or other.written) and np.shares_memory(arrays[first], arrays[second]):
            raise TdxError(
                f"arguments {first} and {second} of @{signature.name} overlap, and it writes to "
                f"argument {second if other.written else first}: pass a copy"
            )


def element_strides(parameter: Parameter, array: Array) -> list[int]:
    """The strides that the function will use on `array`."""
    if parameter.strides is None:
        return [prod(array.shape[axis + 1 :]) for axis in range(array.ndim)]
    return [
        actual // array.itemsize if declared is None else declared
        for declared, actual in zip(parameter.strides, array.strides, strict=True)
    ]


def _scalar(parameter: Parameter, value: object) -> Array:
    dtype = parameter.dtype
    if type(value) is dtype.type:
        return np.array(value)
    if dtype.kind in "ib":
        if not isinstance(value, Integral):
            raise TdxError(f"got {type(value).__name__}, which is no integer")
        low, high = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
        if not low <= int(value) <= high:
            raise TdxError(f"{value} is outside {low}..{high}")
    elif not isinstance(value, Real):
        raise TdxError(f"got {type(value).__name__}, which is no number")
    return np.array(value, dtype)


def _buffer(parameter: Parameter, value: object, copy_tensors: bool) -> Array:
    if not isinstance(value, np.ndarray):
        raise TdxError(f"got {type(value).__name__}, which is no NumPy array")
    array = cast(Array, value)
    if array.dtype != parameter.dtype:
        raise TdxError(f"the array holds {array.dtype}, not {parameter.dtype}")
    if array.ndim != len(parameter.shape) or any(
        size not in (None, actual)
        for size, actual in zip(parameter.shape, array.shape, strict=True)
    ):
        raise TdxError(f"the array has shape {array.shape}")
    if parameter.kind == "tensor" and not parameter.written:
        return np.require(array, requirements=("C", "A"))
    if parameter.kind == "tensor" and copy_tensors:
        copy = aligned_empty(array.shape, array.dtype)
        copy[...] = array
        return copy
    if parameter.written and not array.flags.writeable:
        raise TdxError("the array is read-only, and the function may write to it")
    if not array.flags.aligned:
        raise TdxError("the array is not aligned to its elements")
    expected = tuple(stride * array.itemsize for stride in element_strides(parameter, array))
    strides = zip(array.shape, expected, array.strides, strict=True)
    if array.size and any(size > 1 and wanted != actual for size, wanted, actual in strides):
        raise TdxError(f"the array has byte strides {array.strides}, not {expected}")
    return array
