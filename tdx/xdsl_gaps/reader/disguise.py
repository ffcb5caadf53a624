"""Hides descriptions and scopes from `mlir-opt`, and puts them back afterwards.

It cannot parse `dlti_target.scope`, and it drops aliases that are used inside our attributes. So

    dlti_target.scope <device = "gpu0"> { ... }    {dlti_target.spec = #dlti_target.cpu<...>}

go to it as

    "scf.execute_region"() ({ ... }) {tdx.scope = 0}    {dlti_target.spec = #tdx.held0}

with every line where it was, so that its errors and locations point into the user's file.
"""

import re
from collections.abc import Sequence

from xdsl.context import Context
from xdsl.dialects.builtin import IntegerAttr, ModuleOp
from xdsl.ir import Attribute, Operation, Region
from xdsl.parser import Parser
from xdsl.rewriter import Rewriter

from tdx.xdsl_gaps.linalg_ops import written_name
from tdx.xdsl_gaps.reader.aliases import SKIPPED
from tdx.xdsl_gaps.reader.parser import Reader
from tdx.xdsl_gaps.reader.source import Source
from tdx.xdsl_gaps.reader.unknown import OWN_DIALECT

_SCOPE, _YIELD = f"{OWN_DIALECT}.scope", f"{OWN_DIALECT}.yield"
_MARK = "tdx.scope"
_TOKEN = re.compile(rf"{SKIPPED}|[{{}}]|#{OWN_DIALECT}\b|[\w$.#!@%^-]+")


class _HeaderReader(Reader):
    """Reads an op up to its region."""

    def parse_region(self, arguments: Sequence[Parser.Argument] | None = None) -> Region:
        if self._current_token.text != "{":
            self.raise_error("expected a region")
        return Region()


class Disguise:
    """The text to give to `mlir-opt`, and what was taken out of it."""

    def __init__(self, ctx: Context, source: Source) -> None:
        self._ctx = ctx
        self._scopes: list[Operation] = []
        self.attributes: dict[str, Attribute] = {}
        """By the name that stands in for each."""
        self.text = self._hide(source) if OWN_DIALECT in source.text else source.text

    def _hide(self, source: Source) -> str:
        text, reader = source.text, _HeaderReader.of(self._ctx, source)
        pieces: list[str] = []
        closings: list[list[str]] = []  # For each open brace, what is to take the closer's place.
        copied = position = 0
        while match := _TOKEN.search(text, position):
            position, new = match.end(), None
            if match[0] == "{":
                closings.append(["}"])
            elif match[0] == "}" and closings:
                new = "".join(closings.pop())
            elif match[0] == f"#{OWN_DIALECT}":
                new = f"#tdx.held{len(self.attributes)}"
                with reader.locating_errors(), reader.at(match.start()):
                    self.attributes[new], position = reader.parse_attribute(), reader.pos
            elif match[0] == _SCOPE:
                with reader.locating_errors(), reader.at(match.end()):
                    scope, position = self._ctx.get_op(_SCOPE).parse(reader), reader.pos + 1
                types = ", ".join(map(str, scope.result_types))
                closer = f"}}) {{{_MARK} = {len(self._scopes)}}} : () -> ({types})"
                closings.append([closer] if types else [" scf.yield ", closer])
                self._scopes.append(scope)
                new = '"scf.execute_region"() ({'
            elif match[0] in (_YIELD, f'"{_YIELD}"') and closings and closings[-1] != ["}"]:
                del closings[-1][:-1]  # The scope has a yield of its own.
                new = match[0].replace(_YIELD, "scf.yield")
            if new is not None:
                pieces += text[copied : match.start()], _padded(new, text[match.start() : position])
                copied = position
        return "".join([*pieces, text[copied:]])

    def restore_scopes(self, module: ModuleOp) -> None:
        for op in [op for op in module.walk() if _MARK in op.attributes and self._scopes]:
            index = op.attributes[_MARK]
            assert isinstance(index, IntegerAttr)
            header = self._scopes[index.value.data]
            for block in op.regions[0].blocks:
                if block.last_op is not None and written_name(block.last_op) == "scf.yield":
                    end = self._ctx.get_op(_YIELD).create(
                        operands=block.last_op.operands, location=block.last_op.location
                    )
                    Rewriter.replace_op(block.last_op, end)
            scope = header.create(
                result_types=op.result_types,
                properties=header.properties,
                attributes=header.attributes,
                regions=[op.detach_region(0)],
                location=op.location,
            )
            Rewriter.replace_op(op, scope)


def _padded(new: str, old: str) -> str:
    """`new`, and then blanks up to where `old` ended."""
    if lines := old.count("\n"):
        return new + "\n" * lines + " " * len(old.rpartition("\n")[2])
    return new.ljust(len(old))
