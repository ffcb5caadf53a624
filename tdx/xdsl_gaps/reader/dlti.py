"""The parts of upstream's DLTI syntax that xDSL's parser rejects."""

from typing import Any

from xdsl.dialects import dlti
from xdsl.dialects.builtin import ArrayAttr, StringAttr
from xdsl.dialects.llvm import TargetFeaturesAttr
from xdsl.ir import Attribute, Data, ParametrizedAttribute
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser, Parser
from xdsl.printer import Printer
from xdsl.utils.lexer import Position

_MAPS = {
    kind.name: kind
    for kind in (
        dlti.DataLayoutSpecAttr,
        dlti.MapAttr,
        dlti.TargetDeviceSpecAttr,
        dlti.TargetSystemSpecAttr,
    )
}


@irdl_attr_definition
class LLVMTargetAttr(ParametrizedAttribute):
    """Upstream's `#llvm.target<triple = "...", chip = "...", features = <[...]>>`."""

    name = "llvm.target"

    triple: StringAttr
    chip: StringAttr
    features: ArrayAttr[StringAttr]

    @classmethod
    def parse_parameters(cls, parser: AttrParser) -> tuple[Attribute, ...]:
        start = parser.pos
        fields: dict[str, Attribute] = {}

        def parse_field() -> None:
            key = parser.parse_identifier()
            if key in fields or key not in ("triple", "chip", "features"):
                parser.raise_error(
                    f"#llvm.target takes triple, chip and features once each, got {key}", start
                )
            parser.parse_punctuation("=")
            if key != "features":
                fields[key] = StringAttr(parser.parse_str_literal())
                return
            # Upstream prints the features without their `#llvm.target_features`.
            features = parser.parse_optional_attribute()
            if features is None:
                features = TargetFeaturesAttr.new(TargetFeaturesAttr.parse_parameters(parser))
            if not isinstance(features, TargetFeaturesAttr):
                parser.raise_error(f"expected #llvm.target_features, got {features}", start)
            fields[key] = features.features

        parser.parse_comma_separated_list(parser.Delimiter.ANGLE, parse_field)
        if "triple" not in fields:
            parser.raise_error("#llvm.target needs a triple", start)
        return (
            fields["triple"],
            fields.get("chip", StringAttr("")),
            fields.get("features", ArrayAttr([])),
        )

    def print_parameters(self, printer: Printer) -> None:
        with printer.in_angle_brackets():
            printer.print_string(f"triple = {self.triple}, chip = {self.chip}")
            if self.features:
                printer.print_string(f", features = <{self.features}>")


class DltiSyntax(Parser):
    """Reads `#dlti.dl_entry` lists, `"CPU" : spec` entries and `#llvm.target`."""

    def _parse_dialect_type_or_attribute_body(
        self, attr_name: str, is_type: bool, is_opaque: bool, starting_opaque_pos: Position | None
    ) -> ParametrizedAttribute | Data[Any]:
        if not is_type and not is_opaque:
            if attr_name in _MAPS:
                entries = self.parse_comma_separated_list(self.Delimiter.ANGLE, self._parse_entry)
                return _MAPS[attr_name].new((ArrayAttr(entries),))
            if attr_name == LLVMTargetAttr.name:
                return LLVMTargetAttr.new(LLVMTargetAttr.parse_parameters(self))
        return super()._parse_dialect_type_or_attribute_body(
            attr_name, is_type, is_opaque, starting_opaque_pos
        )

    def _parse_entry(self) -> dlti.DataLayoutEntryAttr:
        key = self.parse_attribute()
        if isinstance(key, dlti.DataLayoutEntryAttr):
            return key
        # MLIR 19 wrote a colon between a device's name and its spec.
        if self.parse_optional_punctuation(":") is None:
            self.parse_punctuation("=", " after a DLTI key")
        return dlti.DataLayoutEntryAttr.new((key, self.parse_attribute()))
