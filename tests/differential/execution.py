"""Run a program and its transformed form on the same data, and say how they differ."""

import faulthandler
import multiprocessing
import signal
from contextlib import suppress
from functools import partial

import numpy as np

from tests.differential.data import Guarded, random_arrays
from tests.differential.heap import fill_new_memory, live_blocks

TIME_LIMIT_SECONDS = 120


def difference(expected, actual, signless_zeros, tolerance=0):
    """None if the bits are the same. One NaN is as good as another.

    `tolerance` is a share of the largest finite value that is expected, or of 1 if that is more.
    """
    expected, actual = np.asarray(expected), np.asarray(actual)
    if expected.shape != actual.shape:
        return f"shape {actual.shape}, not {expected.shape}"
    same = expected == actual
    if expected.dtype.kind not in "ib":
        if tolerance:
            expected, actual = expected.astype(float), actual.astype(float)
            scale = np.abs(expected).max(where=np.isfinite(expected), initial=1)
            same = np.isclose(actual, expected, rtol=0, atol=tolerance * scale)
        elif not signless_zeros:
            same &= np.signbit(expected) == np.signbit(actual)
        same |= np.isnan(expected) & np.isnan(actual)
    if same.all():
        return None
    first = tuple(np.argwhere(~same)[0].tolist())
    return (
        f"{np.count_nonzero(~same)} of {same.size} differ; "
        f"at {list(first)} of {list(same.shape)}, {actual[first]}, not {expected[first]}"
    )


def _observe(program, function, flavour, keeps_tensors=False):
    """All that a caller can see after a call, and the first write that it should not have made."""
    arrays = random_arrays(program, flavour)
    guarded = {
        number: Guarded(argument, arrays[number], at_end=flavour != "special")
        for number, argument in enumerate(program.arguments)
        if argument.shape is not None
    }
    results = function(*(guarded[n].array if n in guarded else a for n, a in enumerate(arrays)))
    results = () if results is None else results if isinstance(results, tuple) else (results,)
    seen, stray = _by_name(results), None
    for number, memory in guarded.items():
        argument = program.arguments[number]
        if memory.surroundings_changed():
            stray = stray or f"outside {argument.name}"
        is_read_only = argument.read_only or (keeps_tensors and argument.is_tensor)
        if is_read_only and memory.array.tobytes() != arrays[number].tobytes():
            stray = stray or f"into {argument.name}, which is read-only"
        if not argument.is_tensor:
            seen[argument.name] = memory.array
    return seen, stray


def _by_name(results):
    return {f"result {number}": result for number, result in enumerate(results)}


def compare(case, reference, candidate, announce=lambda stage: None):
    """The first fault of the function `candidate`, or None.

    `reference` is the untransformed function, or None to take the program's results in NumPy.
    The last call repeats the first, to show a constant or other state that a call has changed.
    """
    program, expected = case.program, {}
    for flavour in (*program.flavours, program.flavours[0]):
        data = f"{flavour} data" + " again" * (flavour in expected)
        if reference is None:
            expected[flavour] = _by_name(program.expected[flavour])
        elif flavour not in expected:
            announce("generator: the untransformed program")
            expected[flavour], _ = _observe(program, reference, flavour)
        announce("crash: the transformed program")
        actual, stray = _observe(program, candidate, flavour, keeps_tensors=not case.passes)
        if stray:
            return f"stray write: {stray}"
        for name, value in expected[flavour].items():
            if cause := difference(value, actual[name], program.signless_zeros, program.tolerance):
                return f"wrong result: {name} on {data}: {cause}"
    return None


def _fault(case, reference, candidate, announce):
    original = reference and reference[case.name]
    run = partial(compare, case, original, candidate[case.name].call_in_place, announce)
    if not case.passes:  # A library from `tdx compile` has a heap of its own.
        return run()
    before, fault = live_blocks(candidate), run()
    if fault is None and (blocks := live_blocks(candidate) - before):
        return f"leak: {blocks} blocks after {len(case.program.flavours) + 1} calls"
    return fault


def _child(runs, pipe):
    faulthandler.disable()
    fill_new_memory()
    for run in runs:
        signal.alarm(TIME_LIMIT_SECONDS)
        pipe.send(("stage", "generator: the harness"))
        fault = _fault(*run, lambda stage: pipe.send(("stage", stage)))
        pipe.send(("done", fault))
        if fault:  # It may have damaged this process.
            return


def run_isolated(runs):
    """The fault, or None, of each case with its reference and candidate libraries.

    They run in a child process that is free to crash. Forking takes longer than most cases do, so
    one child goes on until the first fault.
    """
    context, faults = multiprocessing.get_context("fork"), []
    while len(faults) < len(runs):
        receiver, sender = context.Pipe(duplex=False)
        child = context.Process(target=_child, args=(runs[len(faults) :], sender))
        child.start()
        sender.close()
        stage = None
        with receiver, suppress(EOFError):
            while True:
                kind, text = receiver.recv()
                if kind == "done":
                    faults.append(text)
                else:
                    stage = text
        child.join()
        if child.exitcode < 0:
            faults.append(f"{stage} died of {signal.Signals(-child.exitcode).name}")
        elif child.exitcode:
            faults.append(f"{stage} raised an exception")
    return faults
