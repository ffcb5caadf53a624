"""The seeded quick run. `python -m tests.differential` makes long ones."""

from collections import Counter
from functools import cache

import pytest

from tests.differential import programs
from tests.differential.cases import PIPELINES, make_case, numbers_of
from tests.differential.floors import FLOORS, shortfalls
from tests.differential.graphs import program as graphs
from tests.differential.harness import check
from tests.differential.networks import program as networks

pytestmark = pytest.mark.needs("mlir")

SEED = 0
# With fewer programs, a family could meet its floors without being transformed.
SIZES = {
    **{family: max(7, weight * 3 // 4) for family, weight in programs.FAMILIES.items()},
    **dict.fromkeys(graphs.FAMILIES, 8),
    **dict.fromkeys(networks.FAMILIES, 12),
}
GROUPS = [list(SIZES)[start::5] for start in range(5)]


@cache
def cases_of(family):
    return [make_case(SEED, number) for number in numbers_of(SEED, [family], SIZES[family])]


@pytest.mark.parametrize("families", GROUPS, ids="-".join)
def test_transformed_programs_behave_as_the_originals(families):
    outcomes = check([case for family in families for case in cases_of(family)])
    problems = [
        f"python -m tests.differential --seed {SEED} --only {o.case.number}: {o.fault}"
        for o in outcomes
        if o.fault
    ]
    for group in sorted({group for outcome in outcomes for group in outcome.case.groups}):
        members = [outcome for outcome in outcomes if group in outcome.case.groups]
        counts = sum((outcome.counts() for outcome in members), Counter())
        problems += shortfalls(group, counts)
    assert not problems, "\n".join(problems)


def test_a_family_that_is_never_transformed_misses_a_floor():
    cases = [case for family in SIZES for case in cases_of(family) if case.passes]
    outputs = Counter(group for case in cases for group in case.groups)
    unnoticed = [name for name in FLOORS if not shortfalls(name, Counter(outputs=outputs[name]))]
    assert unnoticed == ["side_effect"]
    assert FLOORS.keys() == outputs.keys()


def test_the_quick_run_covers_every_kind_of_program():
    cases = [case for family in SIZES for case in cases_of(family)]
    assert {case.passes for case in cases} == {*PIPELINES, ()}
    text = "".join(case.annotated_text() for case in cases)
    signs = (
        "tensor<? memref<? strided< %shared floordiv mod linalg.index memref.store scf.for bf16 "
        "dlti_target.scope dlti_target.gpu strict_fp num_threads max_isa dot_products "
        "scf.if scf.while func.call cf.assert dense_resource writable tensor.pad tensor.concat "
        "tensor.insert_slice tensor.collapse_shape tensor.expand_shape tensor.generate tensor.dim "
        "tensor.from_elements tensor.cast linalg.conv_2d "
        "depthwise_conv_2d ngchw_gfchw pooling_nchw batch_matmul math.exp math.rsqrt fast_math"
    )
    assert [sign for sign in signs.split() if sign not in text] == []


@pytest.mark.parametrize("number", [6, 7, 9, 11])
def test_a_seed_and_a_number_make_the_same_case_again(number):
    assert make_case(3, number).annotated_text() == make_case(3, number).annotated_text()
    assert make_case(3, number).annotated_text() != make_case(4, number).annotated_text()
