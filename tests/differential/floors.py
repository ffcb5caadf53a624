"""How often each family must be transformed: a pass that does nothing is never wrong."""

from math import sqrt

# The least share of a family that is tiled, that is vectorized and, where given, that is parallel.
# Some cases have no vectorizing pass, a GPU, no vector unit, or too few iterations to tile.
FLOORS = {
    "contraction": (0.75, 0.5),
    "convolution": (0.75, 0.5),
    "reduction": (0.55, 0.35),
    "transpose": (0.65, 0.45),
    "elementwise": (0.55, 0.4),
    "twisted": (0.45, 0.2),
    "several_results": (0.6, 0.35),
    "side_effect": (0, 0),  # Its ops must be left alone.
    "named_elementwise": (0.55, 0.45),
    "named_layout": (0.6, 0.45),
    "named_reduce": (0.55, 0.25),
    "named_matmul": (0.8, 0.5),
    "named_convolution": (0.8, 0.5),
    "inits": (0.7, 0.5),
    "slices": (0.7, 0.5),
    "reshapes": (0.7, 0.5),
    "outputs": (0.7, 0.5),
    "joins": (0.7, 0.5),
    "elements": (0.7, 0.5),
    "lookups": (0.65, 0.45),
    "weights": (0.7, 0.5),
    "repeats": (0.7, 0.5),
    "chains": (0.7, 0.5),
    "branches": (0.7, 0.5),
    "loops": (0.7, 0.5),
    "scopes": (0.7, 0.5),
    "calls": (0.7, 0.5),
    "convnets": (0.9, 0.75),
    "transformers": (0.9, 0.75),
    "with threads": (0.7, 0.5, 0.45),
    "with read-only": (0.7, 0.5),
    "with few rows": (0.7, 0.5),
}


def shortfalls(family, counts):
    """A line for each floor that `family` misses. `counts` has "outputs" and each effect.

    A sample of n programs may fall short by sqrt(n), which is two standard deviations or more.
    """
    programs = counts["outputs"]
    return [
        f"{family}: {counts[effect]} of {programs} programs were {effect}; the floor is {floor:.0%}"
        for effect, floor in zip(("tiled", "vectorized", "parallel"), FLOORS[family], strict=False)
        if counts[effect] < floor * programs - sqrt(programs)
    ]
