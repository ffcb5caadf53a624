"""Adding functions and globals beside an existing function."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import count

from xdsl.dialects import func
from xdsl.dialects.builtin import ArrayAttr, StringAttr
from xdsl.ir import Attribute, Block, Operation, Region
from xdsl.rewriter import InsertPoint, Rewriter
from xdsl.utils.hints import isa

_NO_INLINE = StringAttr("noinline")
_OWN_ATTRIBUTES = ("llvm.emit_c_interface", "llvm.linkage")
"""These say how a function is called. Its other attributes may say where it runs."""


def functions_in(root: Operation) -> Iterator[func.FuncOp]:
    """The functions with a body in `root` and in the modules inside it."""
    if isinstance(root, func.FuncOp):
        yield from [root] * (not root.is_declaration)
        return
    for region in root.regions:
        for op in list(region.ops) if len(region.blocks) == 1 else ():
            yield from functions_in(op)


def is_public(function: func.FuncOp) -> bool:
    return function.sym_visibility in (None, StringAttr("public"))


def target_attributes(function: func.FuncOp) -> dict[str, Attribute]:
    """What another function in the same module needs, to get the same target."""
    return {k: value for k, value in function.attributes.items() if k not in _OWN_ATTRIBUTES}


class Symbols:
    """The symbols of one module."""

    def __init__(self, block: Block | None) -> None:
        assert block is not None
        self._block = block
        self.by_name: dict[str, Operation] = {
            name.data: op
            for op in block.ops
            if isinstance(name := op.get_attr_or_prop("sym_name"), StringAttr)
        }
        self._numbers: dict[str, count[int]] = {}

    def fresh(self, stem: str) -> str:
        """`stem`, or else `stem` with a number."""
        numbers = self._numbers.setdefault(stem, count())
        names = (f"{stem}_{n}" if n else stem for n in numbers)
        return next(name for name in names if name not in self.by_name)

    def add(self, name: str, op: Operation) -> None:
        self.by_name[name] = op
        Rewriter.insert_op(op, InsertPoint.at_end(self._block))

    def remove(self, name: str) -> None:
        Rewriter.erase_op(self.by_name.pop(name))

    def add_function(
        self, stem: str, types: Sequence[Attribute], attributes: Mapping[str, Attribute]
    ) -> func.FuncOp:
        """A private function that only returns. LLVM is told to keep it out of its callers."""
        name, body = self.fresh(stem), Region(Block([func.ReturnOp()], arg_types=types))
        function = func.FuncOp(name, (types, ()), body, "private")
        hints = attributes.get("passthrough")
        kept = [hint for hint in hints if hint != _NO_INLINE] if isa(hints, ArrayAttr) else []
        function.attributes |= {**attributes, "passthrough": ArrayAttr([*kept, _NO_INLINE])}
        self.add(name, function)
        return function


class SymbolTables(dict[Block | None, Symbols]):
    """The symbols of each module, by its block."""

    def __missing__(self, block: Block | None) -> Symbols:
        return self.setdefault(block, Symbols(block))


def end_of(function: func.FuncOp) -> Operation:
    end = function.body.block.last_op
    assert end is not None
    return end
