"""Prints a module so that xDSL and upstream MLIR both read back the same numbers.

It also prints a repeated description once, as an alias, which xDSL reads but never writes.

>>> from tdx.xdsl_gaps.reader import read_module
>>> print(write_module(read_module("%0 = arith.constant dense<[0.0, -0.0]> : tensor<2xf32>")))
builtin.module {
  %0 = arith.constant dense<"0x0000000000000080"> : tensor<2xf32>
}
<BLANKLINE>
<BLANKLINE>
"""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from io import StringIO
from itertools import chain, count
from os import PathLike
from typing import IO, Any

from xdsl.context import Context
from xdsl.dialects.builtin import (
    BytesAttr,
    DenseIntOrFPElementsAttr,
    IntegerType,
    ModuleOp,
    TensorType,
    i1,
)
from xdsl.ir import Attribute, Operation
from xdsl.printer import Printer
from xdsl.syntax_printer import SyntaxPrinter
from xdsl.targets.mlir import MLIRTarget

from tdx.xdsl_gaps.output_file import replacing
from tdx.xdsl_gaps.resources import Resource, hex_pieces, resource_named, splat_bytes

_MAX_LISTED_ELEMENTS = 100
"""Above this, xDSL and upstream print a constant as a string of hexadecimal digits."""


class _Writer(Printer):
    aliases: dict[int, str]
    """By `id`: xDSL caches no hashes, and most attributes that pass by are no description."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.aliases = {}
        self._resources: dict[str, Resource] = {}
        self._resource_names: dict[str, str] = {}

    def print_attribute(self, attribute: Attribute) -> None:
        if alias := self.aliases.get(id(attribute)):
            self.print_string(alias)
        elif isinstance(attribute, DenseIntOrFPElementsAttr):
            self._print_dense(attribute)  # pyright: ignore[reportUnknownArgumentType]
        else:
            super().print_attribute(attribute)

    def _print_dense(self, dense: DenseIntOrFPElementsAttr[Any]) -> None:
        self.print_string("dense<")
        self._print_pieces(_dense_contents(dense))
        self.print_string("> : ")
        self.print_attribute(dense.type)

    def print_resource_handle(self, dialect: str, handle: str) -> None:
        if handle not in self._resource_names:
            resource = resource_named(handle)
            # Ops from two files may each bring a resource of one name.
            others = (f"{resource.name}_{number}" for number in count(1))
            name = next(n for n in chain([resource.name], others) if n not in self._resources)
            self._resource_names[handle], self._resources[name] = name, resource
        self.print_identifier_or_string_literal(self._resource_names[handle])

    def print_resources(self) -> None:
        """The section that holds the resources that were printed, and no others."""
        held = [entry for entry in self._resources.items() if entry[1].data is not None]
        if not held:
            return
        self.print_string("\n\n{-#\n  dialect_resources: {\n    builtin: {")
        for index, (name, resource) in enumerate(held):
            self.print_string(",\n      " if index else "\n      ")
            self.print_identifier_or_string_literal(name)
            self._print_pieces(chain([': "'], resource.hex_pieces(), ['"']))
        self.print_string("\n    }\n  }\n#-}")

    def _print_pieces(self, pieces: Iterable[str]) -> None:
        for piece in pieces:
            self.print_string(piece)


class _ColouredWriter(_Writer, SyntaxPrinter):
    pass


def _dense_contents(dense: DenseIntOrFPElementsAttr[Any]) -> Iterable[str]:
    """xDSL's own text where xDSL reads that back right, and else the bytes themselves."""
    element_type, data = dense.get_element_type(), dense.data.data
    first = splat_bytes(dense)
    is_splat = first is not None
    if first is not None:
        data = first
        dense = DenseIntOrFPElementsAttr(TensorType(element_type, []), BytesAttr(first))
    elif data and _is_padded(element_type):
        # The two tools pad such integers differently in a string. Lists suit both.
        values = dense.get_values()
        items = [str(bool(value)).lower() if element_type == i1 else str(value) for value in values]
        return [_nested_list(items, dense.get_shape())]
    if len(dense) <= _MAX_LISTED_ELEMENTS:
        stream = StringIO()
        dense.print_without_type(Printer(stream))
        text = stream.getvalue().removeprefix("dense<").removesuffix(">")
        # xDSL takes [0.0, -0.0] for a splat, and reads its own 0xFF800000 as an integer's value.
        if "0x" not in text and (is_splat or not data or text.startswith("[")):
            return [text]
    return chain(['"0x'], hex_pieces(data), ['"'])


def _is_padded(type: Attribute) -> bool:
    return isinstance(type, IntegerType) and type.bitwidth != 8 * type.compile_time_size


def _nested_list(items: list[str], shape: tuple[int, ...]) -> str:
    for size in reversed(shape):
        items = [f"[{', '.join(items[at : at + size])}]" for at in range(0, len(items), size)]
    return items[0]


def _spec_of(op: Operation) -> Attribute | None:
    if op.name == "dlti_target.scope":
        return op.properties.get("spec")
    return op.attributes.get("dlti_target.spec")


def _define_aliases(module: ModuleOp, writer: _Writer) -> None:
    """Whole descriptions only: upstream leaves an alias inside a foreign attribute dangling."""
    specs = [spec for op in module.walk() if (spec := _spec_of(op)) is not None]
    texts = {id(spec): "" for spec in specs}
    for spec in specs:
        texts[id(spec)] = texts[id(spec)] or str(spec)
    repeated = [text for text, uses in Counter(texts[id(s)] for s in specs).items() if uses > 1]
    names = {text: f"#target{index or ''}" for index, text in enumerate(repeated)}
    for text, name in names.items():
        writer.print_string(f"{name} = {text}\n")
    writer.aliases = {key: names[text] for key, text in texts.items() if text in names}


@dataclass(frozen=True)
class WriterTarget(MLIRTarget):
    """`xdsl-opt -t tdx`, and what `tdx opt` prints with."""

    name = "tdx"

    aliases: bool = True
    """Whether a description that several ops have is printed once."""

    def emit(self, ctx: Context, module: ModuleOp, output: IO[str]) -> None:
        writer = (_ColouredWriter if self.syntax_highlight else _Writer)(
            output,
            print_generic_format=self.print_generic_format,
            print_properties_as_attributes=self.print_properties_as_attributes,
            print_debuginfo=self.print_debuginfo,
        )
        if self.aliases:
            _define_aliases(module, writer)
        writer.print_op(module)
        writer.print_resources()
        output.write("\n\n")


def write_module(module: ModuleOp) -> str:
    """The text of `module`. Use it in place of `str(module)`, which can change constants."""
    output = StringIO()
    stream_module(module, output)
    return output.getvalue()


def write_file(module: ModuleOp, path: str | PathLike[str]) -> None:
    """Write `module` to `path`. If that fails, a file that was there stays as it was."""
    with replacing(path) as output:
        stream_module(module, output)


def stream_module(module: ModuleOp, output: IO[str]) -> None:
    """As `write_module`, without holding the text of the weights in memory."""
    WriterTarget().emit(Context(), module, output)
