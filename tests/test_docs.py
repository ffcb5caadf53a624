"""Runs every `sh` and `python` block of the manual, parses every `mlir` block, and follows links.

A page's blocks run in order, in a scratch copy of the repository, and its Python blocks share one
namespace. `<!-- not run: reason -->` on the line before a block leaves that block out, and
`<!-- fails -->` says that the block shows an error: it must then fail, and not by a crash.
"""

import json
import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt

from tdx.interfaces.errors import TdxError
from tdx.xdsl_gaps.reader import read_module

ROOT = Path(__file__).parent.parent
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
LANGUAGES = {"sh", "python", "mlir", "text", "toml", "json"}
NEEDS_MLIR = re.compile(r"mlir-opt|tdx bench|tdx compile|tdx\.native")

# One interpreter runs a whole page, so that what a block registers or imports stays out of pytest.
RUN_PAGE = """
import json, linecache, subprocess, sys, types
page = sys.modules["page"] = types.ModuleType("page")
sys.path.insert(0, "")
for where, language, code, fails in json.load(sys.stdin):
    print(f"--- {where}", file=sys.stderr, flush=True)
    if language == "python":
        linecache.cache[where] = len(code), None, code.splitlines(True), where
        exec(compile(code, where, "exec"), page.__dict__)
        continue
    shell = ["bash", "-euo", "pipefail", "-c", code]
    done = subprocess.run(shell, stdin=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    sys.stderr.write(done.stderr)
    if (done.returncode != 0) != fails or "Traceback" in done.stderr:
        sys.exit(f"{where}: exit status {done.returncode}")
"""


@dataclass(frozen=True)
class Block:
    where: str
    language: str
    code: str
    not_run: bool
    fails: bool


def tokens_of(page):
    return MarkdownIt("commonmark").enable("table").parse(page.read_text(encoding="utf-8"))


def blocks_of(page):
    tokens = tokens_of(page)
    for before, token in pairwise([None, *tokens]):
        if token.type == "fence":
            comment = before.content.strip() if before and before.type == "html_block" else ""
            yield Block(
                where=f"{page.name}:{token.map[0] + 1}",
                language=token.info.strip(),
                code=token.content,
                not_run=bool(re.fullmatch(r"<!-- not run: \S.*-->", comment, re.DOTALL)),
                fails=comment == "<!-- fails -->",
            )


def commands_of(page):
    return [b for b in blocks_of(page) if b.language in ("sh", "python") and not b.not_run]


def run_page(page, directory, tools):
    """`./run X` stands for `X`, and `mlir-opt` for the one that tdx finds."""
    tools.mkdir()
    (directory / "run").write_text('#!/bin/sh\nexec "$@"\n')
    (directory / "run").chmod(0o755)
    blocks = commands_of(page)
    if any("mlir-opt" in block.code for block in blocks):
        from tdx.native import find_toolchain

        (tools / "mlir-opt").symlink_to(find_toolchain().mlir_opt)
    path = os.pathsep.join([str(tools), str(Path(sys.executable).parent), os.environ["PATH"]])
    return subprocess.run(
        [sys.executable, "-P", "-c", RUN_PAGE],
        input=json.dumps([(b.where, b.language, b.code, b.fails) for b in blocks]),
        cwd=directory,
        env={**os.environ, "PATH": path},
        capture_output=True,
        text=True,
        check=False,
    )


def anchors_of(page):
    """As GitHub makes them from headings."""
    tokens = tokens_of(page)
    return {
        re.sub(r"[^\w\- ]", "", text.content.lower()).replace(" ", "-")
        for opening, text in pairwise(tokens)
        if opening.type == "heading_open"
    }


def broken_links(page):
    inline = [child for token in tokens_of(page) for child in token.children or ()]
    for link in (child.attrs.get("href") or child.attrs.get("src") for child in inline):
        if not link or (url := urlsplit(link)).scheme:
            continue
        target = page.parent / unquote(url.path) if url.path else page
        checks_anchor = url.fragment and target.suffix == ".md"
        if not target.exists() or (checks_anchor and url.fragment not in anchors_of(target)):
            yield link


def mlir_errors(page):
    for block in blocks_of(page):
        if block.language == "mlir" and not block.not_run:
            try:
                # The extra op lets a block hold aliases alone.
                read_module(block.code + "\nmodule {}", block.where).verify()
            except TdxError as error:
                if not block.fails:
                    yield str(error)
            else:
                if block.fails:
                    yield f"{block.where} is marked as failing, but parses"


def page_id(page):
    return str(page.relative_to(ROOT))


def with_needs(page):
    needs_mlir = any(NEEDS_MLIR.search(block.code) for block in commands_of(page))
    return pytest.param(page, marks=[pytest.mark.needs("mlir")] * needs_mlir, id=page_id(page))


@pytest.mark.parametrize("page", [with_needs(page) for page in PAGES if commands_of(page)])
def test_commands_run(page, tmp_path):
    ignored = shutil.ignore_patterns(".*", "__pycache__", "Output", "build", "dist")
    checkout = shutil.copytree(ROOT, tmp_path / "checkout", ignore=ignored)
    done = run_page(page, checkout, tmp_path / "tools")
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("page", PAGES, ids=page_id)
def test_mlir_parses(page):
    assert list(mlir_errors(page)) == []


@pytest.mark.parametrize("page", PAGES, ids=page_id)
def test_every_block_names_a_known_language(page):
    assert [block.where for block in blocks_of(page) if block.language not in LANGUAGES] == []


@pytest.mark.parametrize("page", PAGES, ids=page_id)
def test_relative_links_lead_somewhere(page):
    assert list(broken_links(page)) == []


@pytest.mark.parametrize(
    ("markdown", "passes"),
    [
        ("```python\nx = 1\n```\n```python\nassert x == 1\n```", True),
        ("```sh\n./run touch a\n```\n```python\nopen('a').close()\n```", True),
        ("<!-- not run: it installs -->\n```sh\nfalse\n```", True),
        ("<!-- fails -->\n```sh\nfalse\n```", True),
        ("<!-- fails -->\n```sh\ntrue\n```", False),
        ("<!-- not run: -->\n```sh\nfalse\n```", False),
        ("```sh\nfalse | cat\ntrue\n```", False),
        ("```python\nassert False\n```", False),
    ],
)
def test_the_runner_tells_good_pages_from_bad(markdown, passes, tmp_path):
    page = tmp_path / "page.md"
    page.write_text(markdown)
    assert (run_page(page, tmp_path, tmp_path / "tools").returncode == 0) == passes


def test_the_checks_find_bad_links_and_bad_mlir(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("# A `b`\n[x](#a-b) [y](#c) [z](gone.md)\n```mlir\nfunc.func (\n```\n")
    assert list(broken_links(page)) == ["#c", "gone.md"]
    assert len(list(mlir_errors(page))) == 1
