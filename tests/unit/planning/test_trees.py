"""Schedule trees from outside are checked, completed by the built-in model, and followed."""

from dataclasses import dataclass, replace

import numpy as np
import pytest
from xdsl.dialects import scf
from xdsl.dialects.builtin import f32

from benchmarks import bodies
from benchmarks.kernel import Kernel
from tdx import (
    Block,
    Collapsing,
    CpuAttr,
    Dot,
    DotGrouping,
    Guard,
    Loop,
    MicroKernel,
    Packing,
    Parallel,
    Schedule,
    Split,
    Stages,
    Storage,
    TdxError,
    tile_by_target,
)
from tdx.loops.body import Body
from tdx.loops.nest import Nest
from tdx.loops.stages import Buffer, NestTransform, Rewrite, Stage, over_loops
from tdx.planning.explanation import explain
from tests.unit.planning.programs import AVX2, compiled, decide, matmul, module_of

CPU = CpuAttr(units={"simd": AVX2["narrow"]})
PRODUCT = matmul(37, 45, 29)
ORDER = (0, 1, 2)
WIDE = MicroKernel(Block((3, 16, 1), vector_loop=1, lanes=8), ORDER)
PANELS = Packing(1, layout=(2, 1), cuts=((1, 16),))


@dataclass(frozen=True)
class LocalOutput(NestTransform):
    """A kind of stage that tdx lacks: accumulate each tile in a buffer, and then copy it out."""

    def summary(self):
        return "accumulate in a buffer"

    def apply(self, site):
        nest, (output,) = site.nest, site.nest.outputs
        buffer = Buffer.at(site, "local", f32, sorted(output.loops))

        def copy(name, source, destination):
            body = Body.of([f32, f32], 1, lambda _, arguments: arguments[:1])
            return Stage(name, Nest(over_loops(nest, output.loops), (source, destination), body))

        return Rewrite(
            replace(nest, accesses=(*nest.accesses[:-1], buffer.access)),
            before=(copy("load", output, buffer.access),),
            after=(copy("store", buffer.access, output),),
            buffers=(buffer,),
        )


def packed(body, **keys):
    return Loop(1, 32, Loop(2, 10, Stages(PANELS, body, **keys)))


TREES = {
    "gaps": Parallel((Split(0, parts=2),), Storage("packed 1", packed(None))),
    "own copy": packed(WIDE, schedules=(("copy", MicroKernel(Block((1, 16, 2), 1, 8), ORDER)),)),
    "packed twice": packed(Loop(1, 16, Loop(2, 4, Stages(Packing(1, (2, 1)), WIDE)))),
    "guard": Guard(0, 4, then=None, otherwise=Loop(0, 16, Guard(0, 5, None, packed(WIDE)))),
    "new stage": Storage("local", Loop(0, 8, Stages(LocalOutput(), packed(WIDE)), peeled=False)),
}


@pytest.mark.needs("mlir")
@pytest.mark.parametrize("form", ["memref", "dynamic"])
@pytest.mark.parametrize("name", TREES)
def test_a_tree_gives_the_right_numbers(name, form):
    function = compiled(module_of(PRODUCT.mlir(form), CPU), lambda _: TREES[name])["kernel"]
    for kernel in [PRODUCT, matmul(3, 17, 11)] if form == "dynamic" else [PRODUCT]:
        a, b, c = kernel.arrays()
        expected = c + a @ b
        function(a, b, c)
        np.testing.assert_allclose(c, expected, atol=1e-4)


@pytest.mark.parametrize(("form", "branches"), [("memref", 0), ("dynamic", 1)])
def test_a_guard_is_decided_at_compile_time_if_it_can_be(form, branches):
    module = module_of(PRODUCT.mlir(form), CPU)
    tile_by_target(module, lambda _: Guard(0, 4, None, None))
    assert sum(isinstance(op, scf.IfOp) for op in module.walk()) == branches


def test_storage_goes_in_its_memory_space():
    module = module_of(PRODUCT, CPU)
    tile_by_target(module, lambda _: Storage("packed 1", packed(WIDE), memory_space=3))
    (allocation,) = (op for op in module.walk() if op.name == "memref.alloc")
    assert str(allocation.memref.type) == "memref<2x10x16xf32, 3 : i64>"


def test_an_explanation_has_every_stage():
    scalar = MicroKernel(Block((1, 1, 1)), ORDER)
    stages = Stages(LocalOutput(), WIDE, (("load", scalar), ("store", scalar)))
    assert explain(decide(matmul(6, 16, 29), CPU, lambda _: Loop(0, 3, stages, "L1"))).tree == [
        "for d0 by 3 (L1)",
        '  allocate "local": memref<3x16xf32>',
        "  accumulate in a buffer",
        '    stage "load"',
        "      for d0 by 1",
        "        for d1 by 1",
        "          registers for one iteration",
        "    for d2 by 1",
        "      registers d0=3 d1=16, 8 lanes along d1",
        '    stage "store"',
        "      for d0 by 1",
        "        for d1 by 1",
        "          registers for one iteration",
    ]


BYTES = Kernel(
    "bytes", "[i,k] [k,j] [i,j]", dict.fromkeys("ijk", 32), bodies.BYTE_MULTIPLY_ADD, ("i8", "i32")
)
PIXELS = Kernel("add", "[h,c] [h,c] [h,c]", {"h": 16, "c": 3}, bodies.ADD)
WORDS = DotGrouping(Dot("i16", 2, 2))


@pytest.mark.parametrize(
    ("kernel", "tree", "message"),
    [
        (PRODUCT, Parallel((Split(2, 8),), None), "needs a parallel loop"),
        (PRODUCT, Parallel((Split(0, 8), Split(0, 4)), None), "needs different loops"),
        (PRODUCT, Storage("packed 1", WIDE), 'fills "packed 1"'),
        (PRODUCT, Storage("packed 1", Parallel((Split(0, 8),), packed(WIDE))), "same thread"),
        (PRODUCT, Storage("packed 1", packed(WIDE), alignment_bytes=24), "no power of two"),
        (PRODUCT, packed(Loop(1, 24, WIDE)), "would straddle two"),
        (PRODUCT, packed(Schedule(Block((1, 32, 1), 1, 8), ORDER)), "would straddle two"),
        (PRODUCT, packed(WIDE, schedules=(("fill", WIDE),)), 'there is no stage "fill"'),
        (PRODUCT.mlir("dynamic"), Stages(PANELS, WIDE), "has no bound on d1"),
        (PRODUCT.mlir("dynamic"), WIDE, "reduction of run-time size"),
        (PIXELS, Loop(0, 4, Stages(Collapsing(0, 1), None)), "inside the tiles of d0"),
        (BYTES, Stages(WORDS, WIDE), "operand 0 is not in memory until it is packed"),
        (BYTES, Stages(PANELS, Stages(WORDS, None)), "does not compute the body"),
        (BYTES, Stages(DotGrouping(Dot("u8i8", 2, 4)), None), "does not compute the body"),
        (PRODUCT, Loop(0, 4, "fast"), "a str is no schedule"),
    ],
)
def test_a_wrong_tree_is_refused(kernel, tree, message):
    with pytest.raises(TdxError, match=message):
        decide(kernel, CPU, lambda _: tree)
