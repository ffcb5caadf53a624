"""The description in an .mlir file: an attribute, the last alias of one, or a program's."""

from contextlib import suppress
from pathlib import Path

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Attribute
from xdsl.utils.exceptions import ParseError
from xdsl.utils.mlir_lexer import MLIRTokenKind

from tdx.dialects.dlti_target import SPEC, BaseTargetAttr, verify_description
from tdx.interfaces.errors import TdxError
from tdx.interfaces.target import TargetInterface
from tdx.sources.config.normalization import normalized
from tdx.sources.dlti.system_spec import target_from_dlti
from tdx.sources.files import FileError
from tdx.xdsl_gaps.positions import describe_parse_error
from tdx.xdsl_gaps.reader import Reader, Source, SourceError, new_context
from tdx.xdsl_gaps.reader.fallback import read_source

_ALIAS_KINDS = (MLIRTokenKind.HASH_IDENT, MLIRTokenKind.EXCLAMATION_IDENT)


def mlir_target(path: Path) -> BaseTargetAttr:
    """The description in the file at `path`, which is MLIR text or bytecode."""
    try:
        found = _read(Source.load(path))
    except ParseError as error:
        raise FileError(describe_parse_error(error).partition("\n")[0]) from None
    except SourceError as error:
        raise FileError(str(error).partition("\n")[0]) from None
    attr = _of_program(found) if isinstance(found, ModuleOp) else found
    return normalized(verify_description(attr))


def _read(source: Source) -> Attribute | ModuleOp:
    ctx = new_context()
    ctx.allow_unregistered = True
    try:
        reader = _DescriptionReader.of(ctx, source)
        with reader.locating_errors():
            attr = reader.parse_description()
    except ParseError as error:
        # A program may start with an alias that only upstream parses.
        with suppress(ParseError, TdxError):
            if (module := read_source(source, ctx, verify=False)).ops:
                return module
        raise error from None
    return read_source(source, ctx, verify=False) if attr is None else attr


class _DescriptionReader(Reader):
    def parse_description(self) -> Attribute | None:
        """Parse the leading aliases, and the description too unless ops follow them."""
        # An alias has no dot in its name, unlike a dialect's attribute.
        while self._current_token.kind in _ALIAS_KINDS and "." not in self._current_token.text:
            self._parse_alias_def()
        if self._current_token.kind == MLIRTokenKind.HASH_IDENT:
            attr = self.parse_attribute()
            self._parse_token(MLIRTokenKind.EOF, "expected nothing after the description")
            return attr
        if self._current_token.kind != MLIRTokenKind.EOF:
            return None
        for attr in reversed(self.attribute_aliases.values()):
            if isinstance(attr, TargetInterface):
                return attr
        self.raise_error("the file holds no description")


def _of_program(module: ModuleOp) -> Attribute:
    """The module's description, or else the only one inside it."""
    found: set[Attribute] = set()
    for op in module.walk():
        attr = op.attributes.get(SPEC)
        if attr is None and (upstream := target_from_dlti(op)):
            attr = upstream[0]
        if attr is not None:
            if op is module:
                return attr
            found.add(attr)
    if len(found) != 1:
        inside = f"its ops have {len(found)} different ones" if found else "nor has any op in it"
        raise TdxError(f"the module has no {SPEC}, and {inside}")
    return found.pop()
