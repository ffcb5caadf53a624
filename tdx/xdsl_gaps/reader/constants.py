"""Dense constants and resources, read bit for bit as upstream MLIR reads them."""

import math
import re
from collections.abc import Callable, Mapping

from xdsl.context import Context
from xdsl.dialect_interfaces.op_asm import OpAsmDialectInterface
from xdsl.dialects.builtin import (
    AnyDenseElement,
    AnyFloat,
    BytesAttr,
    ComplexType,
    DenseIntOrFPElementsAttr,
    FloatAttr,
    IntegerAttr,
    RankedStructure,
    TensorType,
    i1,
)
from xdsl.parser import Parser
from xdsl.utils.lexer import Span
from xdsl.utils.mlir_lexer import MLIRTokenKind

from tdx.interfaces.errors import TdxError
from tdx.xdsl_gaps.reader.source import CertainError
from tdx.xdsl_gaps.resources import Resource

_MAX_EXPANDED_SPLAT_BYTES = 1 << 16
"""xDSL stores every element of a splat. A larger one is kept as its one element."""


class ExactConstants(Parser):
    """xDSL reads the float `0xFF800000` as 4286578688.0, and takes a byte for each packed `i1`."""

    def __init__(self, ctx: Context, text: str, name: str) -> None:
        super().__init__(ctx, text, name)
        self.weights: Mapping[str, bytes] = {}
        """What was set aside when the text was loaded, by the string that stands in for it."""
        self._resources: dict[str, Resource] = {}

    def _parse_dialect_resource_handle(
        self, dialect_name: str, interface: OpAsmDialectInterface
    ) -> Resource:
        name = self.expect(
            self.parse_optional_identifier_or_str_literal, "expected a resource name"
        )
        return self.resource(name)

    def resource(self, name: str) -> Resource:
        """The resource that this text calls `name`."""
        if name not in self._resources:
            self._resources[name] = Resource(name)
        return self._resources[name]

    def _parse_resource(self, dialect_name: str, interface: OpAsmDialectInterface) -> None:
        resource = self._parse_dialect_resource_handle(dialect_name, interface)
        self.parse_punctuation(":")
        at = self._current_token.span
        try:
            resource.set_blob(self._decode_hex(self.parse_str_literal(), at))
        except TdxError as error:
            raise CertainError(at, str(error)) from None

    def _parse_external_resources(self) -> None:
        """They are for the tool that wrote them, such as a pipeline. Upstream drops them too."""

        def skip_entry(skip_value: Callable[[], object]) -> None:
            self.expect(self.parse_optional_identifier_or_str_literal, "expected a key")
            self.parse_punctuation(":")
            skip_value()

        def skip_entries(skip_value: Callable[[], object]) -> None:
            self.parse_comma_separated_list(self.Delimiter.BRACES, lambda: skip_entry(skip_value))

        skip_entries(lambda: skip_entries(self.parse_attribute))

    def parse_optional_builtin_int_or_float_attr(self) -> IntegerAttr | FloatAttr | None:
        """xDSL holds a float as a Python float, which loses a NaN's payload and an f128's bits."""
        literal = self._current_token.span
        attr = super().parse_optional_builtin_int_or_float_attr()
        if isinstance(attr, FloatAttr):
            is_wide = attr.type.bitwidth > 64
            if is_wide or (
                literal.text.lower().startswith("0x")
                and int.from_bytes(attr.type.pack([attr.value.data]), "little")
                != int(literal.text, 16)
            ):
                self.raise_error(f"xDSL cannot hold this {attr.type} exactly", literal)
        return attr

    def _decode_hex(self, text: str, at: Span) -> bytes:
        if text in self.weights:
            return self.weights[text]
        if not re.fullmatch("0x(?:[0-9A-Fa-f]{2})*+", text):
            raise CertainError(at, "expected pairs of hexadecimal digits after 0x")
        return bytes.fromhex(text[2:])

    def parse_dense_int_or_fp_elements_attr(
        self, type: RankedStructure[AnyDenseElement] | None
    ) -> DenseIntOrFPElementsAttr:
        self.parse_punctuation("<", " in dense attribute")
        first = self._current_token
        hex_string = self.parse_optional_str_literal()
        listed = hex_string is None and first.kind != MLIRTokenKind.GREATER
        elements, shape = self._parse_tensor_literal() if listed else ([], [0])
        self.parse_punctuation(">", " in dense attribute")
        if type is None:
            self.parse_punctuation(":", " in dense attribute")
            type = self._parse_dense_literal_type()

        element_type = type.get_element_type()
        count = math.prod(type.get_shape())
        size_bytes = count * element_type.compile_time_size
        if hex_string is not None:
            data = self._hex_bytes(hex_string, element_type, count, first.span)
        else:
            if listed and shape and shape != list(type.get_shape()):
                self.raise_error(f"a literal of shape {shape} does not fit {type}", first.span)
            data = self._literal_bytes(elements, element_type)
        is_splat = len(data) == element_type.compile_time_size
        if is_splat and size_bytes <= _MAX_EXPANDED_SPLAT_BYTES:
            data *= count
        if not is_splat and len(data) != size_bytes:
            self.raise_error(f"{type} takes {size_bytes} bytes, not {len(data)}", first.span)
        return DenseIntOrFPElementsAttr(type, BytesAttr(data))

    def _hex_bytes(self, text: str, element_type: AnyDenseElement, count: int, at: Span) -> bytes:
        data = self._decode_hex(text, at)
        if element_type != i1:
            return data
        if data in (b"\x00", b"\xff"):
            return i1.pack([-(data[0] & 1)])
        if len(data) != (count + 7) // 8:
            return data
        unpacked = bytearray(8 * len(data))
        for bit in range(8):
            unpacked[bit::8] = data.translate(bytes(-(n >> bit & 1) & 255 for n in range(256)))
        return bytes(memoryview(unpacked)[:count])

    def _literal_bytes(
        self,
        elements: list[Parser._TensorLiteralElement],  # pyright: ignore[reportPrivateUsage]
        element_type: AnyDenseElement,
    ) -> bytes:
        is_complex = isinstance(element_type, ComplexType)
        scalar_type = element_type.element_type if is_complex else element_type
        for element in elements:
            if isinstance(element.value, tuple) != is_complex:
                self.raise_error(f"expected a value of type {element_type}", element.span)
        if not isinstance(scalar_type, AnyFloat):
            values = [element.to_type(self, element_type) for element in elements]
            flat_type = TensorType(element_type, [len(values)])
            return DenseIntOrFPElementsAttr.from_list(flat_type, values).data.data  # pyright: ignore
        return b"".join(
            self._float_bytes(part.strip(), scalar_type, element.span)
            for element in elements
            for part in element.span.text.strip("()").split(",")
        )

    def _float_bytes(self, text: str, type: AnyFloat, at: Span) -> bytes:
        if "0x" not in text.lower():
            return type.pack([type.round(float(text))])
        bits = int(text, 16)
        if text.startswith("-") or bits.bit_length() > type.bitwidth:
            self.raise_error(f"{text} is not a bit pattern of {type}", at)
        return bits.to_bytes(type.compile_time_size, "little")
