"""Small programs and their decisions."""

from benchmarks.kernel import Kernel
from tdx import OPTIONS, SPEC, CpuAttr, OptionsAttr, tile_by_target, vectorize_by_target
from tdx.loops.overlap import Overlaps
from tdx.native import compile_module
from tdx.passes.lower_target import LowerTargetPass
from tdx.passes.structured_ops import generic_form, structured_ops
from tdx.passes.tile_by_target import decide_tiling
from tdx.xdsl_gaps.reader import new_context, read_module

# Units with these names imply no CPU feature, so their code runs on any machine.
AVX2 = {"narrow": {"bits": 256, "registers": 16}}
AVX512 = {"wide": {"bits": 512, "registers": 32, "masks": True}}
CPU = CpuAttr(memory="L1:32K/64/8-L2:1M/64/16-L3:32M/64/16@8", units=AVX512, cores=8)


def matmul(m, n, k, **keys):
    return Kernel("matmul", "[i,k] [k,j] [i,j]", {"i": m, "j": n, "k": k}, **keys)


def module_of(program, spec=CPU, **options):
    module = read_module(program if isinstance(program, str) else program.mlir(), "test")
    module.attributes[SPEC] = spec
    if options:
        module.attributes[OPTIONS] = OptionsAttr(**options)
    return module


def decide(program, spec=CPU, model=None, **options):
    """The decision for the program's last linalg op."""
    module = module_of(program, spec, **options)
    *_, (op, target) = structured_ops(module)
    with generic_form(op) as generic:
        return decide_tiling(op, generic, target, Overlaps(module), model)


def lowered(module, model=None, tile=True, vectorize=True):
    if tile:
        tile_by_target(module, model)
    if vectorize:
        vectorize_by_target(module)
    LowerTargetPass().apply(new_context(), module)
    return module


def compiled(module, model=None, **passes):
    return compile_module(lowered(module, model, **passes))
