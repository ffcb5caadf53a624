"""Dense constants, read bit for bit as upstream MLIR reads them."""

import math

from xdsl.dialects.builtin import (
    AnyDenseElement,
    AnyFloat,
    BytesAttr,
    ComplexType,
    DenseIntOrFPElementsAttr,
    RankedStructure,
    TensorType,
    i1,
)
from xdsl.parser import Parser
from xdsl.utils.lexer import Span
from xdsl.utils.mlir_lexer import MLIRTokenKind

MAX_CONSTANT_BYTES = 1 << 30
"""xDSL stores every element of a splat, so a short file could otherwise fill the memory."""


class ExactConstants(Parser):
    """xDSL reads the float `0xFF800000` as 4286578688.0, and takes a byte for each packed `i1`."""

    _constant_bytes = 0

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
        self._constant_bytes += size_bytes
        if self._constant_bytes > MAX_CONSTANT_BYTES:
            self.raise_error(
                f"the constants of one file may hold {MAX_CONSTANT_BYTES >> 30} GiB at most",
                first.span,
            )

        if hex_string is not None:
            data = self._hex_bytes(hex_string, element_type, count, first.span)
        else:
            if listed and shape and shape != list(type.get_shape()):
                self.raise_error(f"a literal of shape {shape} does not fit {type}", first.span)
            data = self._literal_bytes(elements, element_type)
        if len(data) == element_type.compile_time_size:
            data *= count
        if len(data) != size_bytes:
            self.raise_error(f"{type} takes {size_bytes} bytes, not {len(data)}", first.span)
        return DenseIntOrFPElementsAttr(type, BytesAttr(data))

    def _hex_bytes(self, text: str, element_type: AnyDenseElement, count: int, at: Span) -> bytes:
        if not text.startswith("0x"):
            self.raise_error("expected a string of hexadecimal digits after 0x", at)
        data = bytes.fromhex(text[2:])
        if element_type != i1:
            return data
        if data in (b"\x00", b"\xff"):
            return i1.pack([-(data[0] & 1)])
        if len(data) != (count + 7) // 8:
            return data
        return i1.pack([-(data[index // 8] >> index % 8 & 1) for index in range(count)])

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
