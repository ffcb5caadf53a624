from xdsl.dialects.memref import MemRef


def test_xdsl_still_lacks_a_prefetch_op():
    """Once it has one, `tdx.xdsl_gaps.prefetch` can emit that in place of LLVM's intrinsic."""
    assert "memref.prefetch" not in {op.name for op in MemRef.operations}
