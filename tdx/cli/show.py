"""`tdx show`: a description, drawn for people or printed for programs."""

import argparse

from tdx.dialects.dlti_target import BaseTargetAttr, format_memory_string
from tdx.interfaces.errors import TdxError
from tdx.scopes import resolve
from tdx.sources import load_target
from tdx.sources.config.writing import to_json, to_mlir, to_toml


def _to_memory(target: BaseTargetAttr) -> str:
    levels = resolve(target).description.levels
    if not levels:
        raise TdxError("the selected target describes no memory")
    return format_memory_string(levels) + "\n"


_WRITERS = {"mlir": to_mlir, "json": to_json, "toml": to_toml, "memory": _to_memory}


def main(argv: list[str]) -> int:
    """Show the source that `argv` names."""
    parser = argparse.ArgumentParser(prog="tdx show", description="Show a machine's description.")
    parser.add_argument(
        "source",
        nargs="?",
        default="host",
        help="host (the default), a processor's name, a .toml, .json, .mlir, hwloc .xml, .dts or "
        ".dtb file, or a folder or tar archive that holds a machine's sys/ and proc/",
    )
    parser.add_argument(
        "--format",
        choices=("tree", *_WRITERS),
        default="tree",
        help="mlir, json and toml load back as an equal description; memory is the compact string "
        "of the target that runs code (default: tree)",
    )
    parser.add_argument("--device", metavar="PATH", help="show one sub-target, as passes see it")
    arguments = parser.parse_args(argv)
    target = load_target(arguments.source)
    if arguments.device is not None:
        target = resolve(target, arguments.device).description
    if arguments.format == "tree":
        from rich.console import Console

        from tdx.cli.drawing import draw

        Console().print(draw(target))
    else:
        print(_WRITERS[arguments.format](target), end="")
    return 0
