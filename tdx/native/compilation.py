"""From a module to a library, an object, assembly or LLVM IR, as `tdx compile` does it."""

from collections.abc import Callable
from contextlib import ExitStack
from os import PathLike
from pathlib import Path

from xdsl.dialects import func, llvm, memref
from xdsl.dialects.builtin import ModuleOp

from tdx.dialects.dlti_target.annotations import PREPARED
from tdx.graph.size_checks import check_sizes
from tdx.graph.symbols import functions_in
from tdx.interfaces.errors import TdxError
from tdx.native.c_functions import c_functions, c_names, header
from tdx.native.c_signatures import add_entries
from tdx.native.codegen import build, predefined_macros
from tdx.native.entry_points import entry_points, entry_table
from tdx.native.library import SHARED_FLAGS
from tdx.native.lowering import LoweredModule, lower_entries
from tdx.passes.optimize_by_target import optimize_by_target
from tdx.passes.structured_ops import structured_ops
from tdx.scopes import ScopeError, target_of
from tdx.scopes.lowering import lower_target
from tdx.scopes.stamps import triple_of
from tdx.scopes.verification import verify_targets
from tdx.xdsl_gaps.output_file import drafting

FORMS = {
    ".so": SHARED_FLAGS,
    ".o": ("-c",),
    # LLVM's own assembler would write out the weights that the file includes.
    ".s": ("-S", "-fno-integrated-as"),
    ".ll": ("-S", "-emit-llvm", "-fno-discard-value-names"),
}
"""clang's flags, by the output's suffix."""

Progress = Callable[[str], object]


def check_form(output: Path) -> None:
    if output.suffix not in FORMS:
        raise TdxError(
            f"cannot tell what to make of {output}: expected it to end in {', '.join(FORMS)}"
        )


def compile_file(
    module: ModuleOp, output: str | PathLike[str], progress: Progress = lambda _: None
) -> None:
    """Optimize `module` for its target, and write it in the form that the suffix of `output` names.

    A C header goes beside a library or an object. `progress` is told of each step. If any fails,
    old files stay as they were. `module` is left as it is.
    """
    output = Path(output)
    check_form(output)
    is_text = output.suffix in (".s", ".ll")
    with ExitStack() as files:
        draft = files.enter_context(drafting(output))
        lowered, triple = lower_for_c(module, progress)
        progress("compiling with LLVM")
        names = c_names(lowered.signatures, output.stem)
        exports = entry_points(lowered) + c_functions(lowered.signatures, names)
        flags = [
            "-O3",
            "-fPIC",
            "-w",
            *[f"--target={triple}"] * bool(triple),
            *FORMS[output.suffix],
        ]
        if output.suffix == ".so":
            exports += entry_table(lowered)
            # The system's linker knows this machine's architecture alone.
            flags += ["-fuse-ld=lld"] * _is_foreign(triple)
        weights = None
        if is_text and lowered.weights.size_bytes:
            weights = files.enter_context(drafting(output.with_suffix(".weights")))
        if not is_text:
            declarations = files.enter_context(drafting(output.with_suffix(".h")))
            declarations.write_text(header(lowered.signatures, names), encoding="utf-8")
        build(lowered, exports, draft, flags, keeps_blocks=True, weights_file=weights)


def lower_for_c(module: ModuleOp, progress: Progress) -> tuple[LoweredModule, str | None]:
    """An optimized copy of `module` in LLVM IR, and the triple that it is for."""
    progress("optimizing")
    module = module.clone()
    verify_targets(module)
    triple = _triple(module)
    entries = add_entries(module)
    for op in list(module.body.walk()):
        check_sizes(op)
    optimize_by_target(module, frees_all=True)
    threads = max((target_of(f).options.num_threads for f in functions_in(module)), default=1)
    globals = (op for op in module.ops if isinstance(op, memref.GlobalOp))
    prepared = {op.sym_name.data for op in globals if PREPARED in op.attributes}
    lower_target(module)
    for op in module.ops:
        if isinstance(op, func.FuncOp) and not op.is_declaration:
            op.attributes["llvm.linkage"] = llvm.LinkageAttr("internal")
    progress("lowering with MLIR")
    return lower_entries(module, entries, threads, prepared), triple


def _triple(module: ModuleOp) -> str | None:
    """That of all the code in `module`, which must be for CPUs of one architecture."""
    places = [(function, target_of(function)) for function in functions_in(module)]
    places += [(op, target) for op, target in structured_ops(module)]
    triples: dict[str, None] = {}
    for op, target in {id(target): (op, target) for op, target in places}.values():
        if target.hardware.kind == "gpu":
            raise ScopeError(op, "it is placed on a GPU, and only code for CPUs can be compiled")
        if (
            (triple := triple_of(target)) is not None
            and triples.setdefault(triple) is None
            and len(triples) > 1
        ):
            raise ScopeError(op, f"one output cannot hold code for both {' and '.join(triples)}")
    return next(iter(triples), None)


def _is_foreign(triple: str | None) -> bool:
    architectures = {"__x86_64__", "__aarch64__", "__riscv", "__powerpc64__", "__s390x__"}
    here, there = predefined_macros(()), predefined_macros((f"--target={triple}",) * bool(triple))
    return architectures & here != architectures & there
