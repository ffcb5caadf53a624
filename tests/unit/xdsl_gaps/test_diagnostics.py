"""Our errors under stock `xdsl-opt`. Each `test_xdsl_still_*` fails once its workaround can go."""

import subprocess
import sys
from dataclasses import dataclass

import pytest
from xdsl.context import Context
from xdsl.dialects.builtin import BytesAttr, ModuleOp, StringAttr
from xdsl.parser import Parser
from xdsl.passes import ModulePass, PassPipeline
from xdsl.pattern_rewriter import PatternRewriteWalker, RewritePattern
from xdsl.universe import Universe
from xdsl.utils.exceptions import ParseError

from tdx import TdxError, reports_errors
from tdx.xdsl_gaps.reader import new_context


def opt(text, *arguments):
    command = [sys.executable, "-m", "xdsl.tools.xdsl_opt", *arguments]
    return subprocess.run(command, input=text, capture_output=True, text=True)


@pytest.mark.parametrize(
    ("text", "passes", "lines"),
    [
        (
            "#a = #dlti_target.cpu<cores = 0>",
            "",
            [
                "stdin:1:23: error: cores: expected a positive integer, got 0",
                "#a = #dlti_target.cpu<cores = 0>",
                "                      ^",
            ],
        ),
        (
            "module attributes {dlti_target.options = 1} {}",
            "lower-target",
            [
                "stdin:1:1: error: module: dlti_target.options: "
                "expected #dlti_target.options<...>, got 1"
            ],
        ),
        (
            'func.func @f() attributes {dlti_target.spec = 1} { return } loc("a.py":3:4)',
            "verify-target",
            [
                "a.py:3:4: error: function @f: dlti_target.spec: "
                "expected a target attribute, such as #dlti_target.cpu<...>, got 1"
            ],
        ),
        (
            "",
            "lower-target{cpu=k8}",
            ['lower-target: error: unknown option "cpu"; this pass has no options'],
        ),
    ],
    ids=["description", "annotation", "located", "option"],
)
def test_one_message_and_nothing_else(text, passes, lines):
    done = opt(text, "-p", passes)
    assert (done.returncode, done.stdout, done.stderr.splitlines()) == (1, "", lines)


class Refuse(RewritePattern):
    def match_and_rewrite(self, op, rewriter):
        raise TdxError("no")


@dataclass(frozen=True)
class Picky(ModulePass):
    name = "picky"

    num_threads: int | None = None
    functions: tuple[str, ...] = ()

    @reports_errors
    def apply(self, ctx, op):
        PatternRewriteWalker(Refuse()).rewrite_module(op)


def test_python_gets_an_ordinary_exception_without_the_module():
    with pytest.raises(TdxError, match=r"^no$") as raised:
        Picky().apply(Context(), ModuleOp([ModuleOp([])]))
    assert not isinstance(raised.value, SystemExit)
    assert not hasattr(raised.value, "__notes__")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("num-thread=4", 'unknown option "num-thread"; did you mean "num-threads"'),
        ("num_threads=many", 'option "num_threads": expected an integer, got many'),
        ("functions=f,2", 'option "functions": expected a list with commas, .* got f,2'),
    ],
)
def test_a_bad_option_is_named(options, message):
    with pytest.raises(TdxError, match=message):
        PassPipeline.parse_spec({"picky": lambda: Picky}, f"picky{{{options}}}")


def test_good_options_arrive():
    pipeline = PassPipeline.parse_spec({"picky": lambda: Picky}, "picky{num-threads=4}")
    assert pipeline.passes == (Picky(4),)


def test_xdsl_still_prints_a_traceback():
    assert "Traceback" in opt("%0 = arith.constant 1 : f33").stderr


def test_xdsl_still_dumps_the_module():
    with pytest.raises(TdxError) as raised:
        PatternRewriteWalker(Refuse()).rewrite_module(ModuleOp([ModuleOp([])]))
    assert "builtin.module" in raised.value.__notes__[0]


def test_xdsl_still_leaves_a_bad_option_unnamed():
    with pytest.raises(ValueError, match=r"^Incompatible types") as raised:
        PassPipeline.parse_spec(Universe.get_multiverse().all_passes, "mlir-opt{generic=3}")
    assert "generic" not in str(raised.value)


def test_xdsl_still_reads_its_own_escapes_as_bytes():
    assert isinstance(Parser(Context(), str(StringAttr("é"))).parse_attribute(), BytesAttr)


def test_xdsl_still_lacks_rocdl():
    with pytest.raises(ParseError, match="not registered"):
        Parser(new_context(), "#rocdl.target<>").parse_attribute()
