"""One program on one target through one pipeline, made from a seed and a number alone."""

from dataclasses import dataclass, replace
from itertools import count, islice
from random import Random

from tests.differential import programs
from tests.differential.descriptions import Target, network_target, random_target
from tests.differential.graphs import program as graphs
from tests.differential.networks import program as networks

TILE, VECTORIZE, OPTIMIZE = "tile-by-target", "vectorize-by-target", "optimize-by-target"
# The weight of each pipeline for programs of one op, and for those of several.
PIPELINES = {(TILE, VECTORIZE): (5, 2), (TILE,): (2, 1), (VECTORIZE,): (2, 1), (OPTIMIZE,): (2, 5)}
# Of the cases that may, the share that goes through `tdx compile` and not `optimize-by-target`.
COMPILED_SHARE = 0.2
NETWORK_SHARE = 0.25
FAMILIES = [*programs.FAMILIES, *graphs.FAMILIES, *networks.FAMILIES]


@dataclass(frozen=True)
class Case:
    """With no `passes`, it goes through `tdx compile`.

    With an `outer_target`, the function has that, and `target` is on its scopes.
    """

    seed: int
    number: int
    program: programs.Program | graphs.Graph | networks.Network
    target: Target
    passes: tuple[str, ...]
    outer_target: Target | None = None

    @property
    def name(self):
        return f"case{self.number}"

    @property
    def threads(self):
        return self.target.threads

    @property
    def groups(self):
        """Its family and, for a program of several ops, the traits that have floors too."""
        arrays = [argument for argument in self.program.arguments if argument.shape]
        traits = {
            "with threads": self.threads > 1,
            "with read-only": any(argument.read_only for argument in arrays),
            "with few rows": any(len(each.shape) == 2 and each.shape[0] <= 6 for each in arrays),
        }
        has_traits = self.program.family in graphs.FAMILIES
        return [self.program.family, *(name for name, has in traits.items() if has and has_traits)]

    @property
    def is_sampled(self):
        """Whether it gets the checks that are slow, and whose faults are common to many cases."""
        return self.number % 7 == 0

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
        return rng.choice(list((networks if rng.random() < NETWORK_SHARE else graphs).FAMILIES))
    return rng.choices(list(programs.FAMILIES), programs.FAMILIES.values())[0]


def numbers_of(seed, families, how_many):
    """The numbers of the first cases of these families."""
    return list(islice((n for n in count() if family_of(seed, n) in families), how_many))


def _may_be_compiled(case):
    """`tdx compile` makes code for CPUs, which takes dense arrays."""
    targets = [case.target, case.outer_target or case.target]
    is_dense = not any("strided" in argument.type for argument in case.program.arguments)
    return is_dense and all(target.tree["type"] == "cpu" for target in targets)


def make_case(seed, number):
    rng, family = Random(f"{seed}/{number}"), family_of(seed, number)
    if family in networks.FAMILIES:
        target = network_target(rng)
        program = networks.Network(rng, family, target.options)
        case = Case(seed, number, program, target, (OPTIMIZE,))
    else:
        target = random_target(rng)
        if family in graphs.FAMILIES:
            program = graphs.Graph(rng, family)
        else:
            program = programs.Program(rng, family, "strict_fp" in target.options)
        [passes] = rng.choices(list(PIPELINES), [each[number % 2] for each in PIPELINES.values()])
        has_scope = rng.random() < (0.85 if family == "scopes" else 0.08)
        outer_target = Target(random_target(rng).tree, {}) if has_scope else None
        case = Case(seed, number, program, target, passes, outer_target)
    is_compiled = case.passes == (OPTIMIZE,) and rng.random() < COMPILED_SHARE
    return replace(case, passes=()) if is_compiled and _may_be_compiled(case) else case
