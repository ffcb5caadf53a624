"""What the scalar body of a linalg op computes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from xdsl.dialects import arith, memref, tensor
from xdsl.dialects.builtin import (
    BFloat16Type,
    Float16Type,
    IndexType,
    IntegerAttr,
    IntegerType,
    i32,
)
from xdsl.dialects.linalg import ops as linalg
from xdsl.ir import Attribute, Block, Operation, SSAValue
from xdsl.traits import is_side_effect_free
from xdsl.utils.hints import isa

from tdx.loops.functions import formula_for
from tdx.loops.layout import placeholder
from tdx.xdsl_gaps.vector_arithmetic import has_vector_form, is_lane_type

COMBINERS: dict[
    type[arith.FloatingPointLikeBinaryOperation | arith.SignlessIntegerBinaryOperation], str
] = {
    arith.AddfOp: "add",
    arith.AddiOp: "add",
    arith.MulfOp: "mul",
    arith.MuliOp: "mul",
    arith.AndIOp: "and",
    arith.OrIOp: "or",
    arith.XOrIOp: "xor",
    arith.MinSIOp: "minsi",
    arith.MinUIOp: "minui",
    arith.MinnumfOp: "minnumf",
    arith.MinimumfOp: "minimumf",
    arith.MaxSIOp: "maxsi",
    arith.MaxUIOp: "maxui",
    arith.MaxnumfOp: "maxnumf",
    arith.MaximumfOp: "maximumf",
}
"""The ops by which a reduction may be regrouped, with their `vector.kind`."""
_DIVISIONS = (
    arith.DivSIOp,
    arith.DivUIOp,
    arith.RemSIOp,
    arith.RemUIOp,
    arith.CeilDivSIOp,
    arith.CeilDivUIOp,
    arith.FloorDivSIOp,
)
LOOKUPS = (memref.LoadOp, tensor.ExtractOp)
_EXTENSIONS = (arith.ExtFOp, arith.ExtSIOp, arith.ExtUIOp)


@dataclass
class BodyBuilder:
    """Appends ops to a block that is in no function."""

    block: Block
    _numbers: dict[int, SSAValue] = field(default_factory=dict[int, SSAValue])

    def result(self, op: Operation) -> SSAValue:
        self.block.add_op(op)
        return op.results[0]

    def i32(self, number: int) -> SSAValue:
        if number not in self._numbers:
            self._numbers[number] = self.result(arith.ConstantOp(IntegerAttr(number, i32)))
        return self._numbers[number]


@dataclass(frozen=True)
class Body:
    """A block with one argument for each operand, of which the first `inputs` are inputs."""

    block: Block
    inputs: int
    captured: Mapping[SSAValue, SSAValue] = field(
        default_factory=dict[SSAValue, SSAValue], compare=False
    )
    """The outer value that each placeholder in the block stands for.

    A rewritten body holds placeholders, so that planning adds no use to a value of the program.
    """

    @staticmethod
    def of(
        types: Sequence[Attribute],
        inputs: int,
        compute: Callable[[BodyBuilder, Sequence[SSAValue]], Sequence[SSAValue]],
    ) -> "Body":
        """A new body, which yields what `compute` makes of its arguments."""
        block = Block(arg_types=types)
        block.add_op(linalg.YieldOp(*compute(BodyBuilder(block), block.args)))
        return Body(block, inputs)

    def rewritten(
        self,
        types: Sequence[Attribute],
        rewrite: Callable[[BodyBuilder, Operation, list[SSAValue]], SSAValue | None],
    ) -> "Body":
        """A copy with arguments of these `types`.

        `rewrite` gets each op and its new operands. It returns the value that replaces the op's
        result, or `None` to keep the op.
        """
        ops = BodyBuilder(Block(arg_types=types))
        values: dict[SSAValue, SSAValue] = dict(zip(self.block.args, ops.block.args, strict=True))
        captured: dict[SSAValue, SSAValue] = {}
        for value in (value for op in self.block.walk() for value in op.operands):
            if value not in values and not self.block.is_ancestor(value.owner):
                values[value] = placeholder(value.type)
                captured[values[value]] = self.captured.get(value, value)
        for op in self.block.ops:
            if (new := rewrite(ops, op, [values[value] for value in op.operands])) is None:
                ops.block.add_op(op.clone(values))
            else:
                values[op.results[0]] = new
        return Body(ops.block, self.inputs, captured)

    def without_extension(self, operand: int) -> "Body":
        """This body on an input that is as wide already as `extension(operand)` makes it."""
        extension, types = self._extensions[operand], list(self.block.arg_types)
        types[operand] = extension.results[0].type
        return self.rewritten(types, lambda _, op, new: new[0] if op is extension else None)

    @cached_property
    def results(self) -> tuple[SSAValue, ...]:
        assert self.block.last_op is not None
        return tuple(self.block.last_op.operands)

    @cached_property
    def ops(self) -> tuple[Operation, ...]:
        """The ops that the results depend on, in order."""
        return self.ops_for(self.results)

    def ops_for(self, values: Sequence[SSAValue]) -> tuple[Operation, ...]:
        needed = set(values)
        live: list[Operation] = []
        for op in reversed(self.block.ops):
            if not needed.isdisjoint(op.results):
                live.append(op)
                needed.update(value for inner in op.walk() for value in inner.operands)
        return tuple(reversed(live))

    @cached_property
    def side_effect(self) -> Operation | None:
        """An op that does more than compute a value or read memory."""
        return next((op for op in self.block.walk() if not _only_reads(op)), None)

    @cached_property
    def loaded(self) -> tuple[SSAValue, ...]:
        """The memrefs that the body reads by itself."""
        return tuple(op.memref for op in self.block.walk() if isinstance(op, memref.LoadOp))

    @cached_property
    def may_trap(self) -> bool:
        """Whether it could fault on values that no iteration gives it."""
        return any(isinstance(op, (*_DIVISIONS, *LOOKUPS)) for op in self.ops)

    @cached_property
    def uses_indices(self) -> bool:
        return any(isinstance(op, linalg.IndexOp) for op in self.block.walk())

    @cached_property
    def vector_obstacle(self) -> str | None:
        """Why the body has no vector form, if it has none."""
        for argument in self.block.args:
            used = argument.first_use is not None or argument.index >= self.inputs
            if used and (isinstance(argument.type, IndexType) or not is_lane_type(argument.type)):
                return f"there are no vectors of {argument.type}"
        varying: set[SSAValue] = set(self.block.args)
        for op in self.ops:
            if isinstance(op, linalg.IndexOp):
                varying.add(op.result)
            elif op.regions or not varying.isdisjoint(op.operands):
                is_lookup = isinstance(op, LOOKUPS) and is_lane_type(op.results[0].type)
                if is_lookup and isinstance(op.results[0].type, IndexType):
                    return "there are no vectors of index"
                if not (is_lookup or has_vector_form(op) or formula_for(op, strict_fp=True)):
                    return f"{op.name} has no vector form"
                varying.update(op.results)
        return None

    def reads(self, operand: int) -> bool:
        return self.block.args[operand].first_use is not None

    def extension(self, operand: int) -> Operation | None:
        """The op that widens this input, if nothing else uses it."""
        return self._extensions.get(operand)

    @cached_property
    def _extensions(self) -> dict[int, Operation]:
        users = (argument.get_user_of_unique_use() for argument in self.block.args[: self.inputs])
        return {
            number: user
            for number, user in enumerate(users)
            if isinstance(user, _EXTENSIONS) and user.parent is self.block
        }

    def combiner(self, output: int) -> str | None:
        """The `vector.kind` by which this output accumulates, if that is all that it does."""
        old, new = self.block.args[self.inputs + output], self.results[output]
        op = new.owner
        if not isinstance(op, Operation) or op.parent is not self.block or not new.has_one_use():
            return None
        if isinstance(op, arith.SelectOp):
            return _selected_extreme(op, old)
        kind = next((kind for cls, kind in COMBINERS.items() if isinstance(op, cls)), None)
        return kind if old.get_user_of_unique_use() is op else None

    @cached_property
    def selects(self) -> bool:
        """Whether each output is a minimum, a maximum, or a select by a test of the outputs."""
        olds = self.block.args[self.inputs :]

        def chooses(old: SSAValue, new: SSAValue) -> bool:
            op = new.owner
            if not isinstance(op, Operation) or old not in op.operands:
                return False
            if isinstance(op, arith.SelectOp):
                tests = self.ops_for([op.cond])
                return op.cond is not old and any(v in olds for t in tests for v in t.operands)
            return any(
                isinstance(op, cls) and k[:3] in ("min", "max") for cls, k in COMBINERS.items()
            )

        return not self.may_trap and all(map(chooses, olds, self.results))

    def rounds_coarsely(self, output: int) -> bool:
        """Whether this output is a sum or a product that is rounded to 16 bits at each step."""
        narrow = isinstance(self.results[output].type, Float16Type | BFloat16Type)
        return narrow and self.combiner(output) in ("add", "mul")

    def product(self, output: int) -> arith.MulfOp | arith.MuliOp | None:
        """The multiplication whose result this output adds up."""
        if self.combiner(output) != "add":
            return None
        add = self.results[output].owner
        assert isinstance(add, Operation)
        for value in add.operands:
            op = value.owner
            if isinstance(op, arith.MulfOp | arith.MuliOp) and op.parent is self.block:
                return op if value.has_one_use() else None
        return None

    @cached_property
    def integer_product(self) -> tuple[str, str] | None:
        """The inputs' types, such as `u8` and `i8`, if the body adds their product to an `i32`."""
        if self.inputs != 2 or len(self.results) != 1 or self.results[0].type != i32:
            return None
        product, extensions = self.product(0), [self.extension(0), self.extension(1)]
        if product is None or {value.owner for value in product.operands} != set(extensions):
            return None
        first, second = (
            f"{'u' if isinstance(op, arith.ExtUIOp) else 'i'}{argument.type.bitwidth}"
            for op, argument in zip(extensions, self.block.args[:2], strict=True)
            if isa(argument.type, IntegerType)
        )
        return first, second


def _only_reads(op: Operation) -> bool:
    # xDSL leaves the effects of many arith and math ops undeclared.
    return (
        op.dialect_name() in ("arith", "math", "complex")
        or op.name in ("scf.if", "scf.for", "scf.yield")
        or isinstance(op, linalg.IndexOp | linalg.YieldOp | memref.LoadOp | tensor.ExtractOp)
        or (not op.regions and is_side_effect_free(op))
    )


def _selected_extreme(select: arith.SelectOp, old: SSAValue) -> str | None:
    """The `vector.kind`, if a compare and select of `old` and one other value is a min or max."""
    compare = select.cond.owner
    if not isinstance(compare, arith.CmpiOp) or not compare.result.has_one_use():
        return None
    pair = {select.lhs, select.rhs}
    users = {use.operation for use in old.uses}
    if len(pair) != 2 or pair != set(compare.operands) or users != {select, compare}:
        return None
    predicate = arith.CMPI_COMPARISON_OPERATIONS[compare.predicate.value.data]
    if predicate in ("eq", "ne"):
        return None
    keeps_greater = (predicate[1] == "g") == (select.lhs is compare.lhs)
    return f"{'max' if keeps_greater else 'min'}{predicate[0]}i"
