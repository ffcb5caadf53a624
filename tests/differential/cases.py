"""One program on one target through one pipeline, made from a seed and a number alone."""

from dataclasses import dataclass
from random import Random

from tests.differential import programs
from tests.differential.descriptions import Target, random_target
from tests.differential.graphs import program as graphs

TILE, VECTORIZE, OPTIMIZE = "tile-by-target", "vectorize-by-target", "optimize-by-target"
# The weight of each pipeline for programs of one op, and for those of several.
PIPELINES = {(TILE, VECTORIZE): (5, 2), (TILE,): (2, 1), (VECTORIZE,): (2, 1), (OPTIMIZE,): (2, 5)}


@dataclass(frozen=True)
class Case:
    """With an `outer_target`, the function has that, and `target` is on its scopes."""

    seed: int
    number: int
    program: programs.Program | graphs.Graph
    target: Target
    passes: tuple[str, ...]
    outer_target: Target | None = None

    @property
    def name(self):
        return f"case{self.number}"

    @property
    def threads(self):
        return self.target.threads

    def reference_text(self):
        return self.program.text(self.name)

    def annotated_text(self):
        if self.outer_target is None:
            return self.program.text(self.name, self.target.keys("dlti_target."))
        outer = self.outer_target.keys("dlti_target.")
        return self.program.text(self.name, outer, self.target.keys())


def family_of(seed, number):
    """Even cases have one structured op, and odd ones several ops on tensors."""
    rng = Random(f"{seed}/{number}/family")
    if number % 2:
        return rng.choice(list(graphs.FAMILIES))
    return rng.choices(list(programs.FAMILIES), programs.FAMILIES.values())[0]


def make_case(seed, number):
    rng, family = Random(f"{seed}/{number}"), family_of(seed, number)
    target = random_target(rng)
    if family in graphs.FAMILIES:
        program = graphs.Graph(rng, family)
    else:
        program = programs.Program(rng, family, "strict_fp" in target.options)
    [passes] = rng.choices(list(PIPELINES), [weights[number % 2] for weights in PIPELINES.values()])
    has_scope = rng.random() < (0.85 if family == "scopes" else 0.08)
    outer_target = Target(random_target(rng).tree, {}) if has_scope else None
    return Case(seed, number, program, target, passes, outer_target)
