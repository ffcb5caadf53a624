"""Lower a module to LLVM IR with upstream's passes."""

from collections.abc import Mapping
from dataclasses import dataclass

from xdsl.dialects.builtin import ModuleOp

from tdx.interfaces.errors import TdxError
from tdx.native.bufferization import bufferize, needs_bufferizing
from tdx.native.deallocation import InPlace, plan_deallocation
from tdx.native.generic_form import defined_functions, to_generic_form
from tdx.native.signature import Signature, parameter_of
from tdx.xdsl_gaps.toolchain import ToolError, find_toolchain, run_tool
from tdx.xdsl_gaps.writer import write_module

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
    "--finalize-memref-to-llvm",
    "--convert-func-to-llvm",
    "--convert-arith-to-llvm",
    "--convert-to-llvm",
    "--reconcile-unrealized-casts",
)


@dataclass(frozen=True)
class LoweredModule:
    """LLVM IR, the public functions that Python can call, and why it cannot call the others."""

    llvm_ir: str
    signatures: Mapping[str, Signature]
    uncallable: Mapping[str, str]

    def signature(self, name: str) -> Signature:
        if name in self.uncallable:
            raise TdxError(f"@{name}: {self.uncallable[name]}")
        if name not in self.signatures:
            names = ", ".join(self.signatures) or "none"
            raise TdxError(f"no public function {name!r} in the module; it has: {names}")
        return self.signatures[name]


def lower_to_llvm(module: str | ModuleOp, threads: int = 1) -> LoweredModule:
    """Lower `module`. With `threads` above 1, `scf.parallel` goes through OpenMP."""
    if threads < 1:
        raise TdxError(f"threads must be at least 1, not {threads}")
    text = _read(module if isinstance(module, str) else write_module(module))
    functions = [function for function in defined_functions(text) if function.is_public]
    passes: list[str] = []
    in_place: InPlace = {}
    if needs_bufferizing(text):
        text = bufferize(text)
        deallocation = plan_deallocation(text)
        in_place = deallocation.in_place
        passes += deallocation.passes
    passes += _TO_LOOPS
    if threads > 1:
        passes.append(f"--convert-scf-to-openmp=num-threads={threads}")
    toolchain = find_toolchain()
    text = run_tool(toolchain.mlir_opt, *passes, *_TO_LLVM, text=text)
    llvm_ir = run_tool(toolchain.mlir_translate, "--mlir-to-llvmir", text=text)

    signatures: dict[str, Signature] = {}
    uncallable: dict[str, str] = {}
    for function in functions:
        try:
            signatures[function.name] = Signature(
                function.name,
                tuple(map(parameter_of, function.type.inputs)),
                tuple(map(parameter_of, function.type.outputs)),
                in_place.get(function.name, {}),
            )
        except TdxError as error:
            uncallable[function.name] = str(error)
    return LoweredModule(llvm_ir, signatures, uncallable)


def _read(text: str) -> str:
    try:
        return to_generic_form(text)
    except ToolError as error:
        if "dlti_target" in str(error):
            raise ToolError(
                "upstream MLIR does not know the dlti_target dialect: run lower-target first"
            ) from error
        raise
