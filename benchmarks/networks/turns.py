"""Check each way to run a network, and then time them in turns.

Turns spread each contestant's calls over the same stretch of time, so that a spell of other
work on the machine does not land on one of them alone.
"""

import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from math import inf
from time import sleep

import numpy as np

from benchmarks.bodies import Array
from benchmarks.kernel import WrongResult
from benchmarks.networks.catalog import Network
from benchmarks.networks.results import Result, Timing
from tdx.native import best_seconds

_TOLERANCE = 1e-3
_TURNS = 6
# A setting this many times as slow as its contestant's best cannot win, and gets no more turns.
_HOPELESS = 1.5


@dataclass(frozen=True)
class Program:
    """A network that is ready to run on its input."""

    call: Callable[[], Array]
    compile_seconds: float | None = None


@dataclass(frozen=True)
class Entry:
    """A contestant may enter with several settings, of which the fastest counts."""

    contestant: str
    prepare: Callable[[], Program]
    setting: str = ""


def compete(
    network: Network,
    entries: Iterable[Entry],
    expected: Array,
    turn_seconds: float = 0.08,
    rest_seconds: float = 0,
) -> Result:
    """The cause of a failure goes to standard error. A rest follows each turn."""
    result = Result(network)
    programs: dict[Entry, Program] = {}
    for entry in entries:
        try:
            program = entry.prepare()
            _check(program.call(), expected)
            programs[entry] = program
        except Exception as error:  # Each runtime has exceptions of its own.
            wrong = isinstance(error, WrongResult)
            result.faults[entry.contestant] = "wrong" if wrong else "failed"
            who = f"{entry.contestant} {entry.setting}".strip()
            print(f"{network.name}: {who}: {error}", file=sys.stderr)
    for entry in programs:
        result.faults.pop(entry.contestant, None)

    fastest = dict.fromkeys(programs, inf)
    for turn in range(_TURNS):
        for entry, program in programs.items():
            leader = result.timings.get(entry.contestant, Timing(inf))
            if turn >= 2 and fastest[entry] > _HOPELESS * leader.call_seconds:
                continue
            fastest[entry] = min(fastest[entry], best_seconds(program.call, turn_seconds))
            if fastest[entry] < leader.call_seconds:
                result.timings[entry.contestant] = Timing(fastest[entry], program.compile_seconds)
            sleep(rest_seconds)
    return result


def _check(output: Array, expected: Array) -> None:
    if output.shape != expected.shape:
        raise WrongResult(f"the output's shape is {output.shape}, not {expected.shape}")
    error = np.max(np.abs(output - expected)) / np.max(np.abs(expected))
    if np.isnan(error) or error > _TOLERANCE:
        raise WrongResult(f"the output differs from PyTorch's by {error:.2g} of its largest value")
