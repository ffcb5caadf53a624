"""Check a batch of cases, with one compilation for many of them."""

import re
from dataclasses import dataclass
from functools import partial

from tdx.interfaces.errors import TdxError
from tdx.native import compile_module
from tests.differential import pipeline
from tests.differential.cases import Case
from tests.differential.copies import copies_added_by_bufferizing
from tests.differential.execution import run_isolated
from tests.differential.heap import CHECKED_HEAP

# What shows in the output, and is not in the input, when a transformation has taken place.
EFFECTS = {
    "tiled": r"scf\.for|scf\.parallel",
    "vectorized": r"vector<",
    "masked": r"vector\.(?:create_mask|masked)",
    "parallel": r"scf\.parallel",
}


@dataclass
class Outcome:
    case: Case
    output: str | None = None
    fault: str | None = None

    def effects(self):
        before = self.case.reference_text()
        return [
            effect
            for effect, sign in EFFECTS.items()
            if len(re.findall(sign, self.output or "")) > len(re.findall(sign, before))
        ]


def mergeable(name, text):
    """The contents of a module, with `name` in each symbol and resource, so that none collide."""
    text = re.sub(r"(?ms)^(?:builtin\.)?module[^\n]*\{$(.*?)^\}$", r"\1", text)
    before_a_name = r'@|sym_name = "|dense_resource<|(?<=\s)(?=\w+: "0x)'
    return re.sub(rf"({before_a_name})(?!{name}|llvm\.)(?=\w)", rf"\1{name}_", text)


def _together(outcomes, text_of, action, kind):
    """Pair each outcome with the result of `action` on a module that holds its text.

    If that fails, the halves are tried apart, until the cases at fault are known.
    """
    if not outcomes:
        return []
    try:
        result = action("\n".join(mergeable(each.case.name, text_of(each)) for each in outcomes))
    except TdxError as error:
        if len(outcomes) == 1:
            outcomes[0].fault = f"{kind}: {str(error).splitlines()[0]}"
            return []
        halves = (outcomes[: len(outcomes) // 2], outcomes[len(outcomes) // 2 :])
        return [pair for half in halves for pair in _together(half, text_of, action, kind)]
    return [(outcome, result) for outcome in outcomes]


def _reference(outcome):
    return outcome.case.reference_text()


def _output(outcome):
    return outcome.output


def _check_copies(outcomes):
    """The untransformed program sets the limit. If upstream cannot bufferize it, there is none."""
    added = dict(enumerate(copies_added_by_bufferizing(map(_output, outcomes))))
    suspects = [number for number, copies in added.items() if copies is None or copies > 0]
    limits = copies_added_by_bufferizing(_reference(outcomes[number]) for number in suspects)
    for number, limit in zip(suspects, limits, strict=True):
        if added[number] is None:
            outcomes[number].fault = "rejected by upstream: its bufferization fails"
        elif limit is not None and added[number] > limit:
            outcomes[number].fault = f"added copies: upstream makes {added[number]}, not {limit}"


def _sound(outcomes):
    return [outcome for outcome in outcomes if outcome.fault is None]


def check(cases, transform=pipeline.transform):
    """An `Outcome` for each case. `transform` gives a case's text for upstream, or a `Fault`."""
    outcomes = [Outcome(case) for case in cases]
    unevaluated = [outcome for outcome in outcomes if outcome.case.program.expected is None]
    compile_reference = partial(compile_module, optimization=0)
    references = {
        outcome.case.name: library
        for outcome, library in _together(unevaluated, _reference, compile_reference, "generator")
    }
    for outcome in _sound(outcomes):
        try:
            outcome.output = transform(outcome.case)
        except pipeline.Fault as fault:
            outcome.fault = str(fault)
    compiled = []
    for threaded in (False, True):
        group = [outcome for outcome in _sound(outcomes) if (outcome.case.threads > 1) == threaded]
        compile_output = partial(
            compile_module,
            threads=3 if threaded else 1,
            optimization=1,
            auto_vectorize=False,
            clang_arguments=CHECKED_HEAP,
        )
        compiled += _together(group, _output, compile_output, "rejected by upstream")
    runs = [(o.case, references.get(o.case.name), library) for o, library in compiled]
    for (outcome, _), fault in zip(compiled, run_isolated(runs), strict=True):
        outcome.fault = fault
    _check_copies([outcome for outcome in _sound(outcomes) if outcome.case.program.on_tensors])
    return outcomes
