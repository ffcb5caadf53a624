"""Run a function once on seeded random data, time it, and compare two such runs."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

import ml_dtypes
import numpy as np

from tdx.interfaces.errors import TdxError
from tdx.native.arguments import Array, aligned_empty
from tdx.native.laps import lap_seconds
from tdx.native.library import load
from tdx.native.signature import Parameter
from tdx.native.timing import best_seconds
from tdx.native.workload import Known

_LONG_CALL_SECONDS = 10


@dataclass(frozen=True)
class Trial:
    """`outputs` holds the results, then every memref argument, after one call."""

    outputs: dict[str, Array]
    seconds: float
    laps: Sequence[float] = ()


def with_sizes(parameters: Sequence[Parameter], sizes: Sequence[int]) -> list[Known]:
    """Each buffer's shape and each index's value. `sizes` is one for all, or one for each.

    >>> with_sizes([Parameter("memref<?x4x?xf32>", "memref", "f32", (None, 4, None))], [2, 3])
    [(2, 4, 3)]
    """
    needed = sum(p.shape.count(None) + (p.mlir_type == "index") for p in parameters)
    if len(sizes) not in (1, needed):
        types = ", ".join(parameter.mlir_type for parameter in parameters)
        raise TdxError(f"({types}) has {needed} dynamic sizes, but {len(sizes)} are given")
    left = iter(sizes if len(sizes) == needed else [sizes[0]] * needed)
    return [
        (next(left) if parameter.mlir_type == "index" else None)
        if parameter.kind == "scalar"
        else tuple(next(left) if size is None else size for size in parameter.shape)
        for parameter in parameters
    ]


def _empty(parameter: Parameter, shape: tuple[int, ...]) -> Array:
    if parameter.strides is None or 0 in shape:
        return aligned_empty(shape, parameter.dtype)
    strides = list(parameter.strides)
    reach = [(size - 1) * (stride or 0) for size, stride in zip(shape, strides, strict=True)]
    span = sum(map(abs, reach)) + 1
    for axis in reversed(range(len(shape))):
        if strides[axis] is None:
            strides[axis], span = span, span * shape[axis]
    item_bytes = parameter.dtype.itemsize
    first = -sum(step for step in reach if step < 0) * item_bytes
    byte_strides = [(stride or 0) * item_bytes for stride in strides]
    whole = aligned_empty([span * item_bytes], np.dtype(np.uint8))
    return np.ndarray(shape, parameter.dtype, whole, first, byte_strides)


def _random_argument(rng: np.random.Generator, parameter: Parameter, known: Known) -> Any:
    if isinstance(known, int):
        return known
    array = _empty(parameter, known or ())
    if array.dtype.kind == "b":
        array[...] = rng.integers(0, 2, array.shape)
    elif array.dtype.kind == "i":  # Small and positive, since they may be divisors or indices.
        array[...] = rng.integers(1, 8, array.shape)
    else:
        array[...] = rng.uniform(-1, 1, array.shape)
    return array[()] if parameter.kind == "scalar" else array


def run_trial(
    path: Path, name: str, known: Sequence[Known], budget_seconds: float, lap_count: int = 0
) -> Trial:
    """Try the function `name` of a library, on arguments that `with_sizes` gave."""
    library = load(path)
    function = library[name]
    parameters, rng = function.signature.arguments, np.random.default_rng(0)
    arguments = [_random_argument(rng, *each) for each in zip(parameters, known, strict=True)]
    returned: list[Any] = []
    seconds = best_seconds(lambda: returned.append(function.call_in_place(*arguments)), 0)
    count = len(function.signature.results)
    results = returned[0] if count > 1 else returned[:count]
    outputs = {f"result {n}": np.array(result) for n, result in enumerate(results)}
    for n, (parameter, argument) in enumerate(zip(parameters, arguments, strict=True)):
        if parameter.kind == "memref":
            outputs[f"argument {n}"] = argument.copy()
    # The first call also prepares the constants, so only a very long one stands for the others.
    if budget_seconds and seconds < max(budget_seconds, _LONG_CALL_SECONDS):
        seconds = min(seconds, best_seconds(function.bind(*arguments), budget_seconds))
    return Trial(outputs, seconds, lap_seconds(library, lap_count))


def largest_error(expected: Trial, actual: Trial) -> float:
    """The largest difference of two floats, as a share of the largest value in their array.

    Raises `TdxError` if that passes the square root of the precision of the narrowest float among
    the outputs, or if integers, NaNs or infinities differ at all.
    """
    floats = {a.dtype for a in expected.outputs.values() if a.dtype.kind not in "ib"}
    precisions = [float(cast(Any, ml_dtypes).finfo(dtype).eps) for dtype in floats]
    tolerance, largest = max(precisions, default=0.0) ** 0.5, 0.0
    for name, wanted in expected.outputs.items():
        got = actual.outputs[name]
        if got.shape != wanted.shape:
            raise TdxError(f"{name} has shape {got.shape} once transformed, not {wanted.shape}")
        wrong = np.asarray(got != wanted)
        if wanted.dtype in floats:
            a, b = wanted.astype(np.float64), got.astype(np.float64)
            scale = np.abs(a[np.isfinite(a)]).max(initial=np.finfo(np.float64).tiny)
            with np.errstate(all="ignore"):
                error = np.where(wrong & ~(np.isnan(a) & np.isnan(b)), np.abs(a - b) / scale, 0)
            wrong = ~(error <= tolerance)
            largest = max(largest, float(error.max(initial=0)))
        if wrong.any():
            first = tuple(np.argwhere(wrong)[0].tolist())
            raise TdxError(
                f"the transformed function disagrees in {np.count_nonzero(wrong)} elements of "
                f"{name}: at {list(first)} it gives {got[first]}, not {wanted[first]}"
            )
    return largest
