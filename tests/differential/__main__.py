"""A long run: python -m tests.differential --programs 5000 --seed 1 --jobs 2."""

import argparse
import gc
import sys
from collections import Counter, defaultdict
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

from tdx.xdsl_gaps.writer import write_module
from tests.differential.cases import FAMILIES, make_case, numbers_of
from tests.differential.floors import shortfalls
from tests.differential.harness import EFFECTS, OBJECTS_BETWEEN_COLLECTIONS, check

BATCH = 50


def parse_arguments(argv):
    parser = argparse.ArgumentParser(prog="python -m tests.differential", description=__doc__)
    parser.add_argument("--programs", type=int, default=200, metavar="N")
    parser.add_argument("--seed", type=int, default=0, metavar="S")
    parser.add_argument("--only", type=int, nargs="+", metavar="K", help="just these cases")
    parser.add_argument("--family", nargs="+", choices=FAMILIES, default=FAMILIES, metavar="NAME")
    parser.add_argument("--jobs", type=int, default=1, help="processes to use")
    parser.add_argument(
        "--failures", type=Path, default=Path("build/differential"), metavar="FOLDER"
    )
    return parser.parse_args(argv)


def save(outcome, folder):
    """Write the failing program, and its output if there is one."""
    case = outcome.case
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"{case.seed}-{case.number}.mlir"
    command = f"opt -p {','.join(case.passes)},lower-target" if case.passes else "compile -o out.so"
    header = (
        f"// {outcome.fault}\n"
        f"// python -m tests.differential --seed {case.seed} --only {case.number}\n"
        f"// tdx {command}\n"
    )
    path.write_text(header + case.annotated_text(), encoding="utf-8")
    if outcome.output is not None:
        path.with_suffix(".out.mlir").write_text(write_module(outcome.output), encoding="utf-8")
    return path


def run_batch(seed, folder, numbers):
    """For each case: its groups, its counts, and a line on its fault."""
    return [
        (o.case.groups, o.counts(), o.fault and f"{save(o, folder)}: {o.fault}")
        for o in check([make_case(seed, number) for number in numbers])
    ]


def print_shares(tally, total):
    print(f"\n{'':18}{'programs':>9}{'faults':>7}" + "".join(f"{name:>11}" for name in EFFECTS))
    for family, counts in [*sorted(tally.items()), ("all", total)]:
        shares = "".join(f"{counts[name] / max(counts['outputs'], 1):11.0%}" for name in EFFECTS)
        print(f"{family:18}{counts['programs']:9}{counts['faults']:7}{shares}")


def main(argv):
    options = parse_arguments(argv)
    numbers = options.only or numbers_of(options.seed, options.family, options.programs)
    batches = [numbers[start : start + BATCH] for start in range(0, len(numbers), BATCH)]
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    tally, total = defaultdict(Counter), Counter()
    with ProcessPoolExecutor(options.jobs, get_context("fork")) as pool:
        for rows in pool.map(partial(run_batch, options.seed, options.failures), batches):
            for groups, counts, fault in rows:
                total.update(counts)
                for group in groups:
                    tally[group].update(counts)
                if fault:
                    print(fault, flush=True)
            print(f"{total['programs']} of {len(numbers)}", end="\r", file=sys.stderr, flush=True)
    if tally:
        print_shares(tally, total)
    missed = [line for family, counts in tally.items() for line in shortfalls(family, counts)]
    for line in missed:
        print(line)
    return int(bool(missed) or total["faults"] > 0)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
