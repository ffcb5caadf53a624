"""Writes docs/api.md from the names that `tdx` exports: `python -m tests.api_reference`."""

import ast
import inspect
from importlib import import_module
from itertools import pairwise
from pathlib import Path

import tdx

PAGE = Path(__file__).parents[1] / "docs" / "api.md"
INTRODUCTION = """\
<!-- Generated from docstrings by `python -m tests.api_reference`. -->

# API reference

Import each of these from `tdx`. [Writing a pass](writing-a-pass.md) shows them in use, and
`help(tdx.NAME)` has the types and examples.
"""
# A name goes under the first heading that lists its module, or a package above it.
SECTIONS = {
    "Reading and writing IR": ("cli", "xdsl_gaps.reader", "xdsl_gaps.writer"),
    "Errors": ("interfaces.errors", "xdsl_gaps.diagnostics"),
    "Your own attributes": (
        "dialects.dlti_target.keys",
        "dialects.dlti_target.record",
        "interfaces.target",
    ),
    "Descriptions and scopes": ("dialects", "sources"),
    "Transformations": (
        "passes",
        "scopes.dlti_export",
        "scopes.lowering",
        "scopes.outlining",
        "xdsl_gaps",
    ),
    "Looking up a target": ("scopes", "interfaces.hardware"),
    "Cost models and schedules": ("",),
}


def declared_modules():
    """The module from which `tdx/__init__.py` tells type checkers that each name comes."""
    imports = ast.walk(ast.parse(inspect.getsource(tdx)))
    return {
        alias.name: node.module
        for node in imports
        if isinstance(node, ast.ImportFrom) and node.module.startswith("tdx.")
        for alias in node.names
    }


def first_paragraph(text):
    return " ".join((text or "").split("\n\n")[0].split())


def parameters(function):
    for argument in ast.walk(function.args):
        if isinstance(argument, ast.arg):
            argument.annotation = None
    return ast.unparse(function.args)


def definition(value):
    # xDSL's decorators replace a class by a copy, whose source `inspect` cannot always find.
    source = inspect.getsource(import_module(value.__module__))
    return next(n for n in ast.parse(source).body if getattr(n, "name", "") == value.__name__)


def members(node):
    """The fields of a dataclass, and the public methods and properties of any class."""
    for item in node.body:
        if isinstance(item, ast.AnnAssign) and "ClassVar" not in ast.unparse(item.annotation):
            yield item.target.id
        elif isinstance(item, ast.FunctionDef) and not item.name.endswith("_"):
            is_property = any("property" in ast.unparse(each) for each in item.decorator_list)
            yield item.name + ("" if is_property else "()")


def is_hook(cls, name):
    """Whether `name` only overrides what a base class has, such as `parse`."""
    return any(hasattr(base, name) for base in cls.__bases__)


def comment_on(name, module):
    """The string that follows the assignment to `name`."""
    for node, after in pairwise(ast.parse(inspect.getsource(import_module(module))).body):
        if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == name:
            return after.value.value if isinstance(after, ast.Expr) else None
    return None


def row(name, module):
    """What the page shows for `name`, and what it says of it."""
    value = getattr(tdx, name)
    if isinstance(value, str):
        return name, f"The attribute name `{value}`."
    if not (inspect.isclass(value) or inspect.isfunction(inspect.unwrap(value))):
        return name, first_paragraph(comment_on(name, module))
    node = definition(value)
    summary = first_paragraph(ast.get_docstring(node))
    if isinstance(node, ast.FunctionDef):
        return f"{name}({parameters(node)})", summary
    own = (each for each in members(node) if not is_hook(value, each.removesuffix("()")))
    public = ", ".join(f"`{each}`" for each in own if not each.startswith("_"))
    return name, f"{summary} Has {public}." if summary and public else summary


def page():
    rows = {heading: [] for heading in SECTIONS}
    for name, module in sorted(declared_modules().items(), key=lambda pair: pair[::-1]):
        inner = module.removeprefix("tdx.")
        heading = next(each for each, prefixes in SECTIONS.items() if inner.startswith(prefixes))
        shown, text = (cell.replace("|", "\\|") for cell in row(name, module))
        rows[heading].append(f"| `{shown}` | {text} |\n")
    tables = (
        f"\n## {heading}\n\n| Name | What it is |\n|---|---|\n{''.join(lines)}"
        for heading, lines in rows.items()
    )
    return INTRODUCTION + "".join(tables)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
