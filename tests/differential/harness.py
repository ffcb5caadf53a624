"""Check a batch of cases, with one compilation for many of them."""

from collections import Counter
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from xdsl.dialects.builtin import ModuleOp, StringAttr, SymbolRefAttr

from tdx.native import compile_file, compile_module, load
from tdx.xdsl_gaps.reader import read_module
from tdx.xdsl_gaps.writer import write_module
from tests.differential import pipeline
from tests.differential.cases import Case
from tests.differential.copies import copies_added_by_bufferizing
from tests.differential.execution import run_isolated
from tests.differential.heap import CHECKED_HEAP
from tests.differential.reference import compile_reference
from tests.differential.resources import side_by_side

OBJECTS_BETWEEN_COLLECTIONS = 100_000  # xDSL makes objects by the million.

# For each transformation, how the names start of the ops that it adds.
EFFECTS = {
    "tiled": ("scf.for", "scf.parallel"),
    "vectorized": ("vector.",),
    "masked": ("vector.create_mask", "vector.masked"),
    "parallel": ("scf.parallel",),
}


@dataclass(eq=False)
class Outcome:
    """`output` is None if a pass failed, and for `tdx compile`, which shows none."""

    case: Case
    output: ModuleOp | None = None
    fault: str | None = None

    def counts(self):
        """What this case adds to the tally of its family."""
        counts = Counter(programs=1, faults=int(bool(self.fault)))
        if self.output is not None:
            before, names = self.case.reference_text(), [op.name for op in self.output.walk()]
            counts["outputs"] = 1
            for effect, signs in EFFECTS.items():
                after = sum(name.startswith(signs) for name in names)
                counts[effect] = int(after > sum(map(before.count, signs)))
        return counts


def _make_symbols_unique(module, name):
    """Start each symbol that `module` defines with `name`."""
    renamed = {}
    for op in module.ops:
        symbol = op.get_attr_or_prop("sym_name")
        is_declaration = op.regions and not op.regions[0].blocks
        if symbol and not symbol.data.startswith(name) and not is_declaration:
            op.sym_name = StringAttr(f"{name}_{symbol.data}")
            renamed[SymbolRefAttr(symbol)] = SymbolRefAttr(op.sym_name)
    for op in module.walk() if renamed else ():
        for key, value in op.properties.items():
            if isinstance(value, SymbolRefAttr):
                op.properties[key] = renamed.get(value, value)


@contextmanager
def _merged(outcomes):
    """A module that borrows the ops of the outputs, with one of each declaration."""
    merged, homes = ModuleOp([]), {}
    for outcome in outcomes:
        _make_symbols_unique(outcome.output, outcome.case.name)
        for op in list(outcome.output.ops):
            if homes.setdefault(op.get_attr_or_prop("sym_name") or op, (op, op.parent))[0] is op:
                merged.body.block.add_op(op.parent.detach_op(op))
    try:
        yield merged
    finally:
        for op, block in homes.values():
            block.add_op(merged.body.block.detach_op(op))


def _compile_references(outcomes):
    return compile_reference(outcome.case.reference_text() for outcome in outcomes)


def _compile_outputs(threads, outcomes):
    with _merged(outcomes) as module:
        return compile_module(
            module,
            threads=threads,
            optimization=1,
            auto_vectorize=False,
            clang_arguments=CHECKED_HEAP,
        )


def _compile_inputs(outcomes):
    module = read_module(side_by_side(outcome.case.annotated_text() for outcome in outcomes))
    with TemporaryDirectory(prefix="tdx-") as folder:
        compile_file(module, Path(folder, "cases.so"))
        return load(Path(folder, "cases.so"))


def _together(outcomes, compile_all, kind):
    """The library for each outcome, made by `compile_all`.

    If that fails, the halves are tried apart, until the cases at fault are known.
    """
    if not outcomes:
        return {}
    try:
        return dict.fromkeys(outcomes, pipeline.attempt(kind, compile_all, outcomes))
    except pipeline.Fault as fault:
        if len(outcomes) == 1:
            outcomes[0].fault = str(fault)
            return {}
    half = len(outcomes) // 2
    first = _together(outcomes[:half], compile_all, kind)
    return first | _together(outcomes[half:], compile_all, kind)


def _check_copies(outcomes):
    """The untransformed program sets the limit. If upstream cannot bufferize it, there is none."""
    added = copies_added_by_bufferizing(write_module(outcome.output) for outcome in outcomes)
    suspects = {
        outcome: n for outcome, n in zip(outcomes, added, strict=True) if n is None or n > 0
    }
    limits = copies_added_by_bufferizing(outcome.case.reference_text() for outcome in suspects)
    for (outcome, copies), limit in zip(suspects.items(), limits, strict=True):
        if copies is None:
            outcome.fault = "rejected by upstream: its bufferization fails"
        elif limit is not None and copies > limit:
            outcome.fault = f"added copies: upstream makes {copies}, not {limit}"


def check(cases, transform=pipeline.transform):
    """An `Outcome` for each case. `transform` gives a case's module for upstream, or a `Fault`."""
    outcomes = [Outcome(case) for case in cases]

    def sound(is_wanted):
        return [each for each in outcomes if each.fault is None and is_wanted(each.case)]

    unevaluated = sound(lambda case: case.program.expected is None)
    references = _together(unevaluated, _compile_references, "generator")
    for outcome in sound(lambda case: case.passes):
        try:
            outcome.output = transform(outcome.case)
        except pipeline.Fault as fault:
            outcome.fault = str(fault)
    alone = sound(lambda case: case.passes and case.threads == 1)
    threaded = sound(lambda case: case.passes and case.threads > 1)
    libraries = {
        **_together(alone, partial(_compile_outputs, 1), "rejected by upstream"),
        **_together(threaded, partial(_compile_outputs, 3), "rejected by upstream"),
        **_together(sound(lambda case: not case.passes), _compile_inputs, "tdx compile failed"),
    }
    runs = [(each.case, references.get(each), library) for each, library in libraries.items()]
    for outcome, fault in zip(libraries, run_isolated(runs), strict=True):
        outcome.fault = fault
    _check_copies(sound(lambda case: case.passes and case.program.on_tensors and case.is_sampled))
    return outcomes
