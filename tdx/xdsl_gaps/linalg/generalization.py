"""The `linalg.generic` that a named op stands for, worked out from its row in the table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from xdsl.dialects.builtin import (
    AffineMapAttr,
    ArrayAttr,
    DenseArrayBase,
    DenseIntOrFPElementsAttr,
    IntegerType,
    MemRefType,
    TensorType,
    UnregisteredAttr,
)
from xdsl.dialects.linalg import ops as linalg
from xdsl.dialects.linalg.attrs import IteratorTypeAttr
from xdsl.ir import Attribute, Region, SSAValue
from xdsl.ir.affine import AffineDimExpr, AffineExpr, AffineMap
from xdsl.utils.hints import isa

from tdx.xdsl_gaps.linalg.bodies import BodyBuilder, MeaninglessOpError
from tdx.xdsl_gaps.linalg.table import NAMED_OPS

_WINDOW_LOOPS = {"D": "dz", "H": "hy", "W": "wx"}


def element_type(value: SSAValue) -> Attribute:
    """What a linalg body sees of `value`."""
    type = value.type
    return type.get_element_type() if isa(type, TensorType | MemRefType) else type


def _rank(value: SSAValue) -> int:
    type = value.type
    return type.get_num_dims() if isa(type, TensorType | MemRefType) else 0


@dataclass(frozen=True)
class NamedCall:
    """One use of a named op. Its methods raise `MeaninglessOpError` if that has no meaning."""

    name: str
    inputs: Sequence[SSAValue]
    outputs: Sequence[SSAValue]
    attributes: Mapping[str, Attribute]

    def generic(self, result_types: Sequence[Attribute], body: Region) -> linalg.GenericOp:
        """A detached generic with the op's loops round `body`."""
        maps = self.indexing_maps()
        parallel = {loop for result in maps[-1].results for loop in result.used_dims()}
        iterators = [
            IteratorTypeAttr.parallel() if loop in parallel else IteratorTypeAttr.reduction()
            for loop in range(maps[-1].num_dims)
        ]
        map_attrs = [AffineMapAttr(map) for map in maps]
        return linalg.GenericOp(self.inputs, self.outputs, body, map_attrs, iterators, result_types)

    def body(self) -> Region:
        """The body that upstream builds when it parses the op's own syntax."""
        self._check_operand_counts()
        entry = NAMED_OPS[self.name]
        unsigned = entry.unsigned
        if unsigned is None:
            unsigned = self.keyword("cast") == "cast_unsigned"
        body = BodyBuilder(self.name, [*map(element_type, (*self.inputs, *self.outputs))], unsigned)
        compute = entry.compute or self.keyword("kind")
        if compute is None or not self.inputs:
            raise MeaninglessOpError(f"{self.name} needs inputs and a kind")
        if isinstance(compute, str):
            return body.finish(body.apply(compute, *body.inputs))
        return body.finish(compute(body))

    def indexing_maps(self) -> list[AffineMap]:
        self._check_operand_counts()
        if (given := self._get("indexing_maps")) is not None:
            count = len(self.inputs) + len(self.outputs)
            if not isa(given, ArrayAttr[AffineMapAttr]) or len(given) != count:
                raise MeaninglessOpError(
                    f"{self.name} needs {count} affine maps as its indexing_maps"
                )
            return [map.data for map in given]
        if (loops := NAMED_OPS[self.name].loops) is not None:
            return self._einsum_maps(loops)
        if self.name == "linalg.contract":
            raise MeaninglessOpError("linalg.contract needs indexing_maps")
        return self._maps_by_rank()

    def keyword(self, key: str) -> str | None:
        """The word in an attribute such as `#linalg.type_fn<cast_signed>`, which xDSL lacks."""
        attr = self._get(key)
        if attr is None:
            return None
        if not isinstance(attr, UnregisteredAttr) or not attr.attr_name.data.startswith("linalg."):
            raise MeaninglessOpError(f"{attr} is no {key} of {self.name}")
        word = attr.value.data.strip()
        if key == "cast" and word not in ("cast_signed", "cast_unsigned"):
            raise MeaninglessOpError(f"a cast is cast_signed or cast_unsigned, not {word}")
        return word

    def _get(self, key: str) -> Attribute | None:
        return self.attributes.get(key) if key in NAMED_OPS[self.name].keys else None

    def _check_operand_counts(self) -> None:
        entry = NAMED_OPS[self.name]
        inputs = len(entry.loops.split()) - 2 if entry.loops else entry.inputs
        outputs = max(1, len(self.inputs)) if self.name == "linalg.reduce" else 1
        if inputs not in (None, len(self.inputs)):
            raise MeaninglessOpError(f"{self.name} takes {inputs} ins, not {len(self.inputs)}")
        if len(self.outputs) != outputs:
            raise MeaninglessOpError(f"{self.name} takes {outputs} outs, not {len(self.outputs)}")

    def _einsum_maps(self, einsum: str) -> list[AffineMap]:
        loops, *operands = einsum.replace(":", "").split()
        index: dict[str, AffineExpr] = {loop: AffineDimExpr(n) for n, loop in enumerate(loops)}
        windows = [letter for letter in operands[0] if letter in _WINDOW_LOOPS]
        strides, dilations = (self._steps(key, len(windows)) for key in ("strides", "dilations"))
        for letter, stride, dilation in zip(windows, strides, dilations, strict=True):
            position, offset = _WINDOW_LOOPS[letter]
            index[letter] = index[position] * stride + index[offset] * dilation
        return [
            AffineMap(len(loops), 0, tuple(index[letter] for letter in word.strip("_.")))
            for word in operands
        ]

    def _steps(self, key: str, count: int) -> Sequence[int]:
        attr = self._get(key)
        if attr is None:
            return [1] * count
        if not isa(attr, DenseIntOrFPElementsAttr[IntegerType]) or attr.get_shape() != (count,):
            raise MeaninglessOpError(
                f"the {key} of {self.name} must be a dense list of {count} integers"
            )
        return attr.get_values()

    def _maps_by_rank(self) -> list[AffineMap]:
        """For the ops with one loop for each dimension of their largest operand."""
        reduces = self.name == "linalg.reduce"
        rank = _rank(self.inputs[0] if reduces and self.inputs else self.outputs[0])
        every = list(range(rank))
        of_inputs = of_outputs = every
        if self.name == "linalg.fill":
            of_inputs = []
        elif self.name == "linalg.transpose":
            permutation = self._dimensions("permutation", rank)
            if len(permutation) != rank:
                raise MeaninglessOpError(f"the permutation of {self.name} must have {rank} entries")
            of_inputs = [permutation.index(dimension) for dimension in every]
        elif "dimensions" in NAMED_OPS[self.name].keys:
            listed = self._dimensions("dimensions", rank)
            kept = [loop for loop in every if loop not in listed]
            of_inputs, of_outputs = (every, kept) if reduces else (kept, every)
        loops = [of_inputs] * len(self.inputs) + [of_outputs] * len(self.outputs)
        return [AffineMap(rank, 0, tuple(map(AffineDimExpr, used))) for used in loops]

    def _dimensions(self, key: str, rank: int) -> Sequence[int]:
        attr = self._get(key)
        if isa(attr, DenseArrayBase[IntegerType]):
            values = attr.get_values()
            if len(set(values) & set(range(rank))) == len(values):
                return values
        raise MeaninglessOpError(
            f"the {key} of {self.name} must list distinct dimensions below {rank}"
        )
