"""`tdx bench`: check and time functions, untransformed and transformed."""

import argparse
import multiprocessing
import signal
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass
from pathlib import Path

from rich.console import Console
from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp, StringAttr, SymbolRefAttr

from tdx.cli.kernel_table import kernel_table
from tdx.cli.progress import showing_progress
from tdx.cli.reading import read_file
from tdx.cli.reports import kernel_reports, runs_of
from tdx.cli.target_options import add_target_options, attach_target_options
from tdx.interfaces.errors import TdxError
from tdx.interfaces.wording import printable
from tdx.native import compile_module, peak_flops
from tdx.native.laps import add_laps
from tdx.native.precise_sums import widen_sums
from tdx.native.signature import parameter_of
from tdx.native.trial import Trial, largest_error, run_trial, with_sizes
from tdx.native.workload import Known, count_operations
from tdx.passes.optimize_by_target import optimize_by_target, optimize_kernels
from tdx.scopes import walk_with_targets
from tdx.scopes.lowering import lower_target
from tdx.xdsl_gaps.linalg_ops import is_structured


@dataclass(frozen=True)
class _Subject:
    """One function to measure, in a module that holds no function which it does not use."""

    name: str
    module: ModuleOp
    arguments: Sequence[Known]
    operations: Mapping[str, int] | None
    threads: int


def main(argv: list[str]) -> int:
    """Measure the file that `argv` names."""
    options = _parser().parse_args(argv)
    with showing_progress() as progress:
        progress(f"reading {options.file}")
        context, module = read_file(options.file)
    attach_target_options(options, context, module)
    subjects = [_subject(module, name, options.sizes) for name in _names(module, options.function)]
    for subject in subjects:
        (_measure_kernels if options.kernels else _measure)(subject, options.seconds)
    return 0


def _sizes(text: str) -> list[int]:
    words = [word.strip() for word in text.split(",")]
    if not all(word.isdecimal() for word in words):
        raise argparse.ArgumentTypeError(f"expected sizes such as 256 or 64,32,32,8, not {text!r}")
    return [int(word) for word in words]


def _seconds(text: str) -> float:
    if not 0 <= (seconds := float(text)) <= 3600:
        raise argparse.ArgumentTypeError(f"expected 0 to 3600 seconds, not {text}")
    return seconds


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="tdx bench",
        description="Compile functions untransformed and transformed, check that the two agree on "
        "random data, and time both.",
    )
    add = parser.add_argument
    add("file", help="an MLIR file, or - for standard input")
    add("--function", metavar="NAME", help="the function to measure (default: each public one)")
    add_target_options(parser)
    add("--kernels", action="store_true", help="time the transformed code alone, kernel by kernel")
    add(
        "--sizes",
        type=_sizes,
        default=[256],
        metavar="N[,N...]",
        help="one size for every ? and index among the arguments, or one for each (default: 256)",
    )
    add("--seconds", type=_seconds, default=0.5, help="how long to time each form (default: 0.5)")
    return parser


def _functions(module: ModuleOp) -> dict[str, func.FuncOp]:
    return {op.sym_name.data: op for op in module.ops if isinstance(op, func.FuncOp)}


def _names(module: ModuleOp, chosen: str | None) -> list[str]:
    public = [
        name
        for name, function in _functions(module).items()
        if not function.is_declaration and function.sym_visibility in (None, StringAttr("public"))
    ]
    if not public:
        raise TdxError("the file has no public function")
    if chosen is None:
        return public
    if chosen.removeprefix("@") not in public:
        raise TdxError(f"no public function {chosen!r}; the file has: {', '.join(public)}")
    return [chosen.removeprefix("@")]


def _subject(whole: ModuleOp, name: str, sizes: Sequence[int]) -> _Subject:
    module = whole.clone()
    unused = _functions(module)
    function = unused.pop(name)
    pending = [function]
    while pending:
        for op in pending.pop().walk():
            for value in (*op.properties.values(), *op.attributes.values()):
                if isinstance(value, SymbolRefAttr) and value.root_reference.data in unused:
                    pending.append(unused.pop(value.root_reference.data))
    for other in unused.values():
        module.body.block.erase_op(other)
    try:
        arguments = with_sizes([parameter_of(t) for t in function.function_type.inputs], sizes)
        operations = count_operations(function, arguments)
    except TdxError as error:
        raise TdxError(f"@{name}: {error}") from None
    targets = [target for op, target in walk_with_targets(module) if is_structured(op)]
    threads = max((target.options.num_threads for target in targets), default=1)
    return _Subject(name, module, arguments, operations, threads)


def _measure(subject: _Subject, budget_seconds: float) -> None:
    trials: dict[str, Trial] = {}
    with showing_progress() as progress:
        for form in ("untransformed", "transformed"):
            progress(f"@{subject.name}: compiling and timing it {form}")
            module = subject.module.clone()
            if form == "transformed":
                optimize_by_target(module)
            trials[form] = _run_apart(module, subject, form, budget_seconds)
        verdict = _verdict(subject, trials["untransformed"], trials["transformed"], progress)
    print(_report(subject, trials, verdict), flush=True)


def _verdict(
    subject: _Subject, before: Trial, after: Trial, progress: Callable[[str], None]
) -> str:
    """Raises `TdxError` if `after` agrees neither with `before` nor with a more precise form."""
    try:
        error = largest_error(before, after)
    except TdxError as disagreement:
        error = disagreement
    if not error:
        return "results are equal"
    if widen_sums(module := subject.module.clone()):
        progress(f"@{subject.name}: compiling and running it with sums in f64")
        precise = _run_apart(module, subject, "with sums in f64", 0)
        try:
            return f"results agree to {largest_error(precise, after):.1e} with sums in f64"
        except TdxError as disagreement:
            # Sums that keep their order drift as the original's do.
            error = disagreement if isinstance(error, TdxError) else error
    if isinstance(error, TdxError):
        raise TdxError(f"@{subject.name}: {error}")
    return f"results agree to {error:.1e}"


def _measure_kernels(subject: _Subject, budget_seconds: float) -> None:
    with showing_progress() as progress:
        progress(f"@{subject.name}: compiling and timing it")
        kernels = kernel_reports(subject.module)
        calls = {call: runs_of(call) for _, each in kernels for call in each}
        stopwatch = add_laps(subject.module, calls) if calls else []
        optimize_kernels(subject.module)
        trial = _run_apart(
            subject.module, subject, "transformed", budget_seconds, stopwatch, len(calls)
        )
    laps = iter(trial.laps)
    timed = [(sum(next(laps) for _ in each), report) for report, each in kernels]
    timed.sort(key=lambda pair: -pair[0])
    total = sum(seconds for seconds, _ in timed)
    print(f"{_heading(subject)}: {_duration(total).strip()} in {len(timed)} kernels")
    columns = {
        "time": [_duration(seconds) for seconds, _ in timed],
        "share": [f"{seconds / (total or 1):.0%}" for seconds, _ in timed],
    }
    Console().print(kernel_table([report for _, report in timed], columns))


def _run_apart(
    module: ModuleOp,
    subject: _Subject,
    form: str,
    budget_seconds: float,
    clang_arguments: Sequence[str | Path] = (),
    lap_count: int = 0,
) -> Trial:
    """In another process, which may crash, and which Ctrl-C stops even in compiled code."""
    lower_target(module)
    library = compile_module(module, threads=subject.threads, clang_arguments=clang_arguments)
    server = multiprocessing.get_context("forkserver")
    server.set_forkserver_preload([run_trial.__module__])
    with ProcessPoolExecutor(1, server, signal.signal, (signal.SIGINT, signal.SIG_DFL)) as pool:
        job = (library.path, subject.name, subject.arguments, budget_seconds, lap_count)
        try:
            return pool.submit(run_trial, *job).result()
        except MemoryError as error:
            raise TdxError(
                f"@{subject.name}: its arguments do not fit in memory: {error}"
            ) from None
        except BrokenProcessPool:
            raise TdxError(f"@{subject.name} crashed on random data, {form}") from None


def _duration(seconds: float) -> str:
    units = ((1.0, "s"), (1e-3, "ms"), (1e-6, "us"))
    scale, unit = next((each for each in units if seconds >= each[0]), (1e-9, "ns"))
    return f"{seconds / scale:7.2f} {unit:2}"


def _rate(subject: _Subject, seconds: float, threads: int) -> str:
    if not subject.operations:
        return ""
    floats = {name: count for name, count in subject.operations.items() if "f" in name}
    if not floats:
        return f"  {sum(subject.operations.values()) / seconds / 1e9:7.1f} GOP/s"
    peaks = {name: peak_flops("f64" if name == "f64" else "f32") * threads for name in floats}
    flops = sum(floats.values())
    least_seconds = sum(count / peaks[name] for name, count in floats.items())
    share = f"{least_seconds / seconds:4.0%} of the peak of {flops / least_seconds / 1e9:.0f}"
    return f"  {flops / seconds / 1e9:7.1f} GFLOP/s  {share}"


def _heading(subject: _Subject) -> str:
    shapes = ", ".join(
        "x".join(map(str, known)) if isinstance(known, tuple) and known else str(known or "scalar")
        for known in subject.arguments
    )
    threads = f" on {subject.threads} threads" if subject.threads > 1 else ""
    return printable(f"@{subject.name}({shapes}){threads}")


def _report(subject: _Subject, trials: Mapping[str, Trial], verdict: str) -> str:
    lines = [_heading(subject)]
    for (form, trial), used in zip(trials.items(), (1, subject.threads), strict=True):
        rate = _rate(subject, trial.seconds, used)
        lines.append(f"  {form:13} {_duration(trial.seconds)}{rate}".rstrip())
    before, after = (trial.seconds for trial in trials.values())
    return "\n".join([*lines, f"  {before / after:.2f}x the speed; {verdict}"])
