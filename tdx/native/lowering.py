"""Lower a module to LLVM IR with upstream's passes."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from xdsl.dialects import func, memref, scf
from xdsl.dialects.builtin import IndexType, ModuleOp, StringAttr, UnitAttr
from xdsl.ir import Operation

from tdx.dialects.dlti_target.annotations import PREFIX
from tdx.graph.arrays import FREED_BY_HAND
from tdx.graph.deallocation import is_memref
from tdx.graph.decomposition import decompose
from tdx.graph.operands import is_tensor
from tdx.graph.size_checks import check_sizes
from tdx.graph.symbols import functions_in, is_public
from tdx.interfaces.errors import TdxError
from tdx.loops.index_width import stated_index_bits
from tdx.native.runtime_calls import use_runtime
from tdx.native.signature import Signature, parameter_of
from tdx.native.weights import Weights, take_weights
from tdx.native.written_arguments import may_write
from tdx.xdsl_gaps.linalg_ops import is_structured
from tdx.xdsl_gaps.reader import read_module
from tdx.xdsl_gaps.toolchain import find_toolchain, run_tool
from tdx.xdsl_gaps.writer import write_module

_BUFFERIZE = (
    "--convert-elementwise-to-linalg",
    "--one-shot-bufferize=bufferize-function-boundaries allow-return-allocs-from-loops "
    "function-boundary-type-conversion=identity-layout-map",
)
_DEALLOCATE = (
    "--expand-realloc=emit-deallocs=false",
    # Nothing may canonicalize before this: see `tdx.graph.bufferization.bufferize`.
    "--ownership-based-buffer-deallocation=private-function-dynamic-ownership",
    "--canonicalize",
    "--cse",
    "--canonicalize",
    "--buffer-deallocation-simplification",
    "--bufferization-lower-deallocations",
    "--convert-bufferization-to-memref",
)
_TO_LOOPS = (
    "--convert-linalg-to-loops",
    "--expand-strided-metadata",
    "--convert-vector-to-scf=full-unroll",
    "--convert-math-to-funcs",
    "--lower-affine",
    "--canonicalize",
    "--cse",
)
_TO_LLVM = (
    # OpenMP bodies sit in a one-block op, which is invalid from here until memrefs are lowered.
    "--verify-each=false",
    "--convert-scf-to-cf",
    "--convert-vector-to-llvm",
    "--convert-math-to-llvm",
    "--convert-math-to-libm",
    "--finalize-memref-to-llvm=use-generic-functions",
    "--convert-func-to-llvm",
    "--convert-arith-to-llvm",
    "--convert-to-llvm",
    "--reconcile-unrealized-casts",
)
_IGNORING_THE_LAYOUT = ("vector", "func", "arith")
"""The dialects whose own conversion to LLVM takes `index` for 64 bits, whatever the module says."""
_INDEX_PROBE = "tdx_takes_an_index"
MAX_THREADS = 4096


@dataclass(frozen=True)
class Entry:
    """A function that can be called from outside."""

    symbol: str
    signature: Signature


@dataclass(frozen=True)
class LoweredModule:
    """LLVM IR, the public functions that can be called, and why the others cannot."""

    llvm_ir: str
    entries: Sequence[Entry]
    uncallable: Mapping[str, str]
    weights: Weights
    threads: int
    index_bits: int
    returns_ownership: bool
    """Whether each function returns an `i1` for each of its buffers, after its results."""

    @property
    def signatures(self) -> list[Signature]:
        return [entry.signature for entry in self.entries]


def lower_to_llvm(module: str | ModuleOp, threads: int = 1) -> LoweredModule:
    """Lower `module`, which stays as it is. With `threads` above 1, `scf.parallel` uses them."""
    module = read_module(module) if isinstance(module, str) else module.clone()
    decompose(module)  # Upstream lowers neither a softmax nor a pack by itself.
    entries: list[Entry] = []
    uncallable: dict[str, str] = {}
    for function in public_functions(module):
        try:
            entries.append(Entry(function.sym_name.data, signature_of(function)))
        except TdxError as error:
            uncallable[function.sym_name.data] = str(error)
    for op in list(module.walk()):
        if op.dialect_name() == "dlti_target" or any(n.startswith(PREFIX) for n in op.attributes):
            raise TdxError(
                "upstream MLIR does not know the dlti_target dialect: run lower-target first"
            )
        if is_structured(op) and not _is_in_loop(op):
            check_sizes(op)
    return replace(lower_entries(module, entries, threads), uncallable=uncallable)


def _is_in_loop(op: Operation) -> bool:
    """Such an op is a tile, as a rule, whose sizes were checked before it was cut up."""
    return isinstance(op.parent_op(), scf.ForOp | scf.ParallelOp) and any(
        isinstance(value.owner, memref.SubviewOp) for value in op.operands
    )


def public_functions(module: ModuleOp) -> list[func.FuncOp]:
    functions = (op for op in module.ops if isinstance(op, func.FuncOp))
    return [each for each in functions if is_public(each) and not each.is_declaration]


def signature_of(function: func.FuncOp) -> Signature:
    arguments = (
        replace(parameter_of(each.type), written=is_tensor(each) or may_write(each))
        for each in function.body.blocks[0].args
    )
    results = tuple(map(parameter_of, function.function_type.outputs))
    return Signature(function.sym_name.data, tuple(arguments), results)


def lower_entries(
    module: ModuleOp, entries: Sequence[Entry], threads: int, prepared: Collection[str] = ()
) -> LoweredModule:
    """Lower `module`, which is used up. `prepared` is as for `take_weights`."""
    if not 1 <= threads <= MAX_THREADS:
        raise TdxError(f"threads must be at least 1 and at most {MAX_THREADS}, not {threads}")
    weights = take_weights(module, prepared)
    use_runtime(module)
    module.body.block.add_op(func.FuncOp.external(_INDEX_PROBE, [IndexType()], []))
    values = (v for op in module.walk() for v in (*op.results, *op.operands))
    types = (t for f in functions_in(module) for t in f.function_type.inputs)
    has_tensors = any(map(is_tensor, values)) or any(t.name == "tensor" for t in types)
    deallocates = has_tensors or _returns_allocations(module)
    passes = [*_BUFFERIZE * has_tensors, *_DEALLOCATE * deallocates, *_TO_LOOPS]
    if deallocates:
        _mark_own_frees(module)
        # A private function returns a flag of ownership with each buffer, where a public one would
        # return a copy of an argument that it updated in place. In LLVM IR both are exported.
        for function in functions_in(module):
            function.sym_visibility = StringAttr("private")
    if threads > 1:
        passes.append("--convert-scf-to-openmp")
    toolchain = find_toolchain()
    text = run_tool(toolchain.mlir_opt, *passes, *_to_llvm(module), text=write_module(module))
    llvm_ir = run_tool(toolchain.mlir_translate, "--mlir-to-llvmir", text=text)
    index_bits = int(llvm_ir.partition(f"@{_INDEX_PROBE}(i")[2].partition(")")[0])
    threads = threads if "@__kmpc_fork_call" in llvm_ir else 1
    return LoweredModule(llvm_ir, entries, {}, weights, threads, index_bits, deallocates)


def _to_llvm(module: ModuleOp) -> Sequence[str]:
    if stated_index_bits(module) in (None, 64):
        return _TO_LLVM
    left_out = [f"--convert-{dialect}-to-llvm" for dialect in _IGNORING_THE_LAYOUT]
    return [
        f"{name}=dynamic=true" if name == "--convert-to-llvm" else name
        for name in _TO_LLVM
        if name not in left_out
    ]


def _returns_allocations(module: ModuleOp) -> bool:
    returns = (op for op in module.walk() if isinstance(op, func.ReturnOp))
    return any(is_memref(value) for op in returns for value in op.operands)


def _mark_own_frees(module: ModuleOp) -> None:
    """Upstream's deallocation refuses a function that frees buffers, unless they are marked."""
    for function in functions_in(module):
        ops = [op for op in function.walk() if isinstance(op, memref.AllocOp | memref.DeallocOp)]
        if any(
            isinstance(op, memref.DeallocOp) and FREED_BY_HAND not in op.attributes for op in ops
        ):
            for op in ops:
                op.attributes[FREED_BY_HAND] = UnitAttr()
