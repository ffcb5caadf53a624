"""Memrefs are followed through calls and control flow, to the memory that they come from."""

import pytest

from tdx.loops.overlap import Overlaps
from tdx.xdsl_gaps.reader import new_context, read_module

HELPERS = """
!m = memref<8xf32>
"memref.global"() <{sym_name = "g", type = !m, initial_value, sym_visibility = "private"}>
  : () -> ()
func.func private @external() -> !m
func.func private @make() -> !m {
  %m = memref.alloc() : !m
  return %m : !m
}
func.func private @make_two() -> (!m, !m) {
  %m = func.call @make() : () -> !m
  %n = func.call @make() : () -> !m
  return %m, %n : !m, !m
}
func.func private @make_twins() -> (!m, !m) {
  %m = func.call @make() : () -> !m
  return %m, %m : !m, !m
}
func.func private @second(%p: !m, %q: !m) -> !m {
  return %q : !m
}
func.func private @global() -> !m {
  %m = memref.get_global @g : !m
  return %m : !m
}
func.func private @make_or(%p: !m, %flag: i1) -> !m {
  cf.cond_br %flag, ^new, ^old
^new:
  %m = memref.alloc() : !m
  return %m : !m
^old:
  return %p : !m
}
func.func private @endless(%p: !m) -> !m {
  %m = func.call @endless(%p) : (!m) -> !m
  return %m : !m
}
"""
MAKE = "func.call @make() : () -> !m"
SECOND = "%x = func.call @second(%a, %b) : (!m, !m) -> !m"
MAKE_OR = "%x = func.call @make_or(%a, %flag) : (!m, i1) -> !m"
GLOBAL = "%x = func.call @global() : () -> !m\n%y = memref.get_global @g : !m"
WHILE = """%x = scf.while (%p = %a) : (!m) -> !m {
  scf.condition(%flag) %p : !m
} do {
^bb0(%q: !m):
  scf.yield %b : !m
}"""
REGION = "%x = scf.execute_region -> !m {\nscf.yield %a : !m\n}"
BRANCH = "cf.br ^next(%a : !m)\n^next(%x: !m):"
VIEW = '%x = "memref.transpose"(%a) <{permutation = affine_map<(i) -> (i)>}> : (!m) -> !m'


def may_overlap(setup, first, second, callers=""):
    context = new_context()
    context.allow_unregistered = True
    text = f"""{HELPERS}
    func.func @f(%a: !m, %b: !m, %c: !m, %flag: i1) {{
      {setup}
      "test.op"({first}, {second}) : (!m, !m) -> ()
      func.return
    }}
    {callers}"""
    module = read_module(text, ctx=context)
    [query] = [op for op in module.walk() if op.name == "test.op"]
    return Overlaps(module).may_overlap(*query.operands)


@pytest.mark.parametrize(
    ("setup", "first", "second", "expected"),
    [
        (f"%x = {MAKE}\n%y = {MAKE}", "%x", "%y", False),
        (f"%x = {MAKE}", "%x", "%a", False),
        (f"%x = {MAKE}", "%x", "%x", True),
        ("%x, %y = func.call @make_two() : () -> (!m, !m)", "%x", "%y", False),
        ("%x, %y = func.call @make_twins() : () -> (!m, !m)", "%x", "%y", True),
        (SECOND, "%x", "%a", False),
        (SECOND, "%x", "%b", True),
        (MAKE_OR, "%x", "%a", True),
        (MAKE_OR, "%x", "%b", False),
        (GLOBAL, "%x", "%y", True),
        (GLOBAL, "%x", "%a", False),
        ("%x = func.call @external() : () -> !m", "%x", "%a", True),
        ("%x = func.call @endless(%a) : (!m) -> !m", "%x", "%a", True),
        (WHILE, "%x", "%a", True),
        (WHILE, "%x", "%b", True),
        (WHILE, "%x", "%c", False),
        *[(setup, "%x", "%a", True) for setup in (REGION, BRANCH, VIEW)],
        *[(setup, "%x", "%b", False) for setup in (REGION, BRANCH, VIEW)],
        ('%x = "some.op"() : () -> !m', "%x", "%b", True),
    ],
)
def test_origins_within_a_function(setup, first, second, expected):
    assert may_overlap(setup, first, second) == expected


SIGNATURE = "(!m, !m, !m, i1) -> ()"
DIRECT = f"func.call @f(%x, %y, %x, %flag) : {SIGNATURE}"
INDIRECT = f"""%f = "func.constant"() <{{value = @f}}> : () -> ({SIGNATURE})
"func.call_indirect"(%f, %x, %y, %x, %flag) : ({SIGNATURE}, !m, !m, !m, i1) -> ()"""
IN_UNKNOWN_OP = f'"some.op"() ({{\n{DIRECT}\n"some.end"() : () -> ()\n}}) : () -> ()'


@pytest.mark.parametrize("call", [DIRECT, INDIRECT, IN_UNKNOWN_OP])
def test_arguments_are_what_callers_pass(call):
    caller = f"func.func @main(%flag: i1) {{\n%x = {MAKE}\n%y = {MAKE}\n{call}\nfunc.return\n}}"
    assert not may_overlap("", "%a", "%b", caller)
    assert may_overlap("", "%a", "%c", caller)


def test_a_long_chain_of_calls_is_given_up_on():
    links = (
        f"func.func private @link{n}() -> !m {{\n"
        f"%m = func.call @{f'link{n - 1}' if n else 'make'}() : () -> !m\nreturn %m : !m\n}}"
        for n in range(400)
    )
    assert may_overlap("%x = func.call @link399() : () -> !m", "%x", "%a", "\n".join(links))
