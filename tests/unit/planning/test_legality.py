"""Which memrefs count as overlapping."""

import pytest

from tdx.loops.refusal import Refusal
from tests.unit.planning.programs import decide

T = "memref<8x8xf32>"


def transposing(setup, source, destination):
    return f"""
    "memref.global"() <{{sym_name = "g", type = {T}, initial_value,
        sym_visibility = "private"}}> : () -> ()
    func.func private @unknown() -> {T}
    func.func @f(%a: {T}, %b: {T}, %c: {T}, %flag: i1, %n: index) {{
      {setup}
      linalg.transpose ins({source} : {T}) outs({destination} : {T}) permutation = [1, 0]
      func.return
    }}"""


SWAPPING_LOOP = f"""%x, %y = scf.for %i = %n to %n step %n
  iter_args(%p = %a, %q = %b) -> ({T}, {T}) {{
  scf.yield %q, %p : {T}, {T} }}"""
GLOBAL = f"%x = memref.get_global @g : {T}"


@pytest.mark.parametrize(
    ("setup", "source", "destination"),
    [
        ("", "%a", "%a"),
        (f"%x = arith.select %flag, %a, %b : {T}", "%x", "%b"),
        (SWAPPING_LOOP, "%x", "%b"),
        (f"{GLOBAL}\n%y = memref.get_global @g : {T}", "%x", "%y"),
        (f"%x = func.call @unknown() : () -> {T}", "%x", "%b"),
    ],
)
def test_may_overlap(setup, source, destination):
    with pytest.raises(Refusal, match="operands 0 and 1 may overlap"):
        decide(transposing(setup, source, destination))


@pytest.mark.parametrize(
    ("setup", "source", "destination"),
    [
        ("", "%a", "%b"),
        (f"%x = arith.select %flag, %a, %b : {T}", "%x", "%c"),
        (SWAPPING_LOOP, "%x", "%c"),
        (GLOBAL, "%x", "%a"),
        (f"%x = memref.alloc() : {T}", "%a", "%x"),
    ],
)
def test_apart(setup, source, destination):
    assert decide(transposing(setup, source, destination)).problem.extents == (8, 8)


def test_an_overlap_is_followed_through_calls():
    callers = f"""
    func.func @middle(%p: {T}, %q: {T}, %flag: i1, %n: index) {{
      func.call @f(%p, %q, %q, %flag, %n) : ({T}, {T}, {T}, i1, index) -> ()
      func.return
    }}
    func.func @outer(%p: {T}, %q: {T}, %flag: i1, %n: index) {{
      func.call @middle(%p, SECOND, %flag, %n) : ({T}, {T}, i1, index) -> ()
      func.return
    }}"""
    program = transposing("", "%a", "%b") + callers
    assert decide(program.replace("SECOND", "%q")).untiled == ()
    with pytest.raises(Refusal, match="may overlap"):
        decide(program.replace("SECOND", "%p"))


def test_an_output_whose_elements_share_memory_is_left_alone():
    type = "memref<8x8xf32, strided<[4, 1]>>"
    with pytest.raises(Refusal, match="elements of operand 1 share memory"):
        decide(
            f"func.func @f(%x: f32, %a: {type}) {{ "
            f"linalg.fill ins(%x : f32) outs(%a : {type})\nfunc.return }}"
        )
