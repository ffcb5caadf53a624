"""Reading the loop nest of a generic."""

import pytest
from xdsl.dialects.linalg.ops import GenericOp

from tdx.loops.nest import read_nest
from tdx.loops.refusal import Refusal
from tdx.xdsl_gaps.reader import read_module


def test_a_loop_that_no_operand_bounds_is_refused():
    """No verifier accepts this op, so only a caller from Python can pass it in."""
    module = read_module("""
    func.func @f(%out: memref<16xf32>) {
      linalg.generic {indexing_maps = [affine_map<(i) -> (i * 2)>], iterator_types = ["parallel"]}
          outs(%out : memref<16xf32>) {
      ^bb0(%old: f32):
        linalg.yield %old : f32
      }
      func.return
    }""")
    [generic] = [op for op in module.walk() if isinstance(op, GenericOp)]
    with pytest.raises(Refusal, match="no operand gives the extent of loop d0"):
        read_nest(generic)
