"""The `mlir-opt` pipe that brings in the ops and forms that xDSL lacks."""

import shlex

_FLAGS = "--linalg-generalize-named-ops --mlir-print-op-generic --mlir-print-local-scope"

_SPELLED_OUT = ("linalg.generic", "linalg.index", "linalg.yield")
# These have no generic form. In the generic syntax they can still pass through, untransformed.
_OPAQUE = ("linalg.pack", "linalg.softmax", "linalg.unpack", "linalg.winograd")
_UNREGISTERED = " --allow-unregistered-dialect"
_XDSL_GAPS = ("does not have a custom format", "undefined symbol alias '#loc")


def pipe_hint(op_name: str, message: str, file_name: str, text: str) -> str:
    """Lines to add to an error in an op called `op_name`, or "" where the pipe would not help."""
    is_named_linalg = op_name.startswith("linalg.") and op_name not in _SPELLED_OUT
    if not is_named_linalg and not any(gap in message for gap in _XDSL_GAPS):
        return ""
    flags = _FLAGS + _UNREGISTERED * ("dlti_target." in text)
    file = "FILE" if file_name == "stdin" else shlex.quote(file_name)
    our_flags = _UNREGISTERED * any(name in text for name in _OPAQUE)
    return (
        "\nnote: xDSL lacks some upstream ops and forms. If MLIR accepts this file, pipe it in:"
        f"\n  mlir-opt {flags} {file} | tdx opt{our_flags}"
    )
