"""Remarks on an op, for `tdx explain`. xDSL has none, so they ride in the op's location."""

from collections.abc import Iterator

from xdsl.dialects.builtin import LocationAttr, NameLoc, StringAttr

_PREFIX = "tdx: "


def with_note(location: LocationAttr, text: str) -> LocationAttr:
    """The note goes inside any names that `location` has, so that the op keeps its written name.

    >>> from xdsl.dialects.builtin import UnknownLoc
    >>> list(notes_in(with_note(with_note(UnknownLoc(), "first"), "second")))
    ['first', 'second']
    """
    if isinstance(location, NameLoc) and isinstance(location.location, LocationAttr):
        return NameLoc(location.desc, with_note(location.location, text))
    return NameLoc(StringAttr(_PREFIX + text), location)


def notes_in(location: LocationAttr) -> Iterator[str]:
    inner = location
    while isinstance(inner, NameLoc):
        if inner.desc.data.startswith(_PREFIX):
            yield inner.desc.data.removeprefix(_PREFIX)
        inner = inner.location
