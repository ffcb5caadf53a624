"""The section of a file that holds the bytes of each `dense_resource`."""

import re

_SECTION = re.compile(r"\{-# dialect_resources: \{builtin: \{(.*)\}\} #-\}")


def _section(entries):
    return f"{{-# dialect_resources: {{builtin: {{{', '.join(entries)}}}}} #-}}\n" * bool(entries)


def resources_text(name, arrays):
    """The blobs are called `{name}_blob0` and so on. Each starts with its alignment."""
    return _section(
        [
            f'{name}_blob{n}: "0x{array.itemsize:02}000000{array.tobytes().hex().upper()}"'
            for n, array in enumerate(arrays)
        ]
    )


def side_by_side(texts):
    """One file with the functions of all `texts`, and their resources in one section."""
    text = "".join(texts)
    return _SECTION.sub("", text) + _section(_SECTION.findall(text))
