"""Whatever tree binding accepts computes what the op does."""

from dataclasses import replace

import pytest
from xdsl.ir import Operation

from tdx import register_cost_model
from tests.differential.cases import TILE, VECTORIZE, make_case
from tests.differential.harness import check
from tests.unit.planning.random_trees import random_model


@pytest.mark.needs("mlir")
def test_random_trees_on_random_ops():
    cases = [replace(make_case(1, number), passes=(TILE, VECTORIZE)) for number in range(0, 24, 2)]
    accepted = []
    with register_cost_model(Operation, random_model(1, accepted)):
        outcomes = check(cases)
    assert len(accepted) >= len(cases) // 2
    assert {outcome.case.name: outcome.fault for outcome in outcomes if outcome.fault} == {}
