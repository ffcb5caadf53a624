"""Ask LLVM for its CPUs and features. Run as a module, it rewrites tdx/isa/llvm/."""

import json
import re
import subprocess
from pathlib import Path

from tdx import isa
from tdx.isa.features import family_of
from tdx.xdsl_gaps.toolchain import find_toolchain, run_tool

FOLDER = Path(isa.__file__).parent / "llvm"
# One for each family. `i686` stands for x86, as an `x86_64` triple adds features to every CPU.
TABLE_ARCHES = ("i686", "aarch64", "arm", "hexagon", "loongarch64", "ppc64le", "riscv64", "s390x")
WORD_SIZES_DIFFER = ("i686", "loongarch64", "riscv64")
BARE_CPUS = {"hexagon": "hexagonv5"}
ARM_LEVELS = {f"armv{v}a": f"v{v}a".replace(".0", "") for v in ("9.0", "9.2")} | {
    f"armv8.{minor}a": f"v8.{minor}a" for minor in range(1, 7)
}
# Names that are no CPU to LLVM, each as a CPU and the features to add to it.
LEVELS = {
    "i686": {"x86_64": ("x86-64", "")},
    "aarch64": {"aarch64": ("generic", "")} | {n: ("generic", f) for n, f in ARM_LEVELS.items()},
    "riscv64": {"riscv64": ("generic-rv64", "m a f d c zicsr zifencei")},
}


def llvm_tool(name):
    return find_toolchain().clang.resolve().with_name(name)


def help_lists(arch):
    """The CPUs and the features that LLVM lists for `arch`."""
    command = [llvm_tool("llc"), f"-mtriple={arch}", "-mattr=help"]
    text = subprocess.run(command, input="", capture_output=True, text=True).stderr
    parts = re.split(r"^(?:Available .*|Use \+feature.*)$", text, flags=re.M)
    return [re.findall(r"^  (\S+) +- ", part, re.M) for part in parts[1:3]]


def expand(arch, chips):
    """Every feature that mlir-opt finds for each pair of a CPU and a list of switches."""

    def module(chip, switches):
        features = f", features = <{json.dumps(switches)}>" if switches else ""
        target = f'#llvm.target<triple = "{arch}-unknown-linux-gnu", chip = "{chip}"{features}>'
        return f"module attributes {{llvm.target = {target}}} {{}}"

    text = "\n".join(module(*chip) for chip in chips)
    # The pass runs on each module inside the outermost one.
    pipeline = "--pass-pipeline=builtin.module(builtin.module(llvm-target-to-target-features))"
    printed = run_tool(find_toolchain().mlir_opt, pipeline, text=f"module {{ {text} }}")
    lines = [line for line in printed.splitlines() if "#llvm.target<" in line]
    return [set(re.findall(r'"\+([^"]+)"', line)) for line in lines]


def implications(arch, features):
    """What each feature implies, found by adding it to a CPU with all its own switched off."""
    bare = BARE_CPUS.get(arch, "generic")
    (own,) = expand(arch, [(bare, [])])
    off = [f"-{feature}" for feature in sorted(own)]
    left, *found = expand(arch, [(bare, off), *((bare, [*off, f"+{f}"]) for f in features)])
    return {f: " ".join(sorted(s - left - {f})) for f, s in zip(features, found, strict=True)}


def only_bits(arch, features):
    """Whether a CPU runs only 32-bit or only 64-bit code. x86's 64-bit CPUs run both."""
    if arch == "i686":
        return None if "64bit" in features else "32"
    return {("32bit",): "32", ("64bit",): "64"}.get(tuple(sorted(features & {"32bit", "64bit"})))


def table(arch):
    def row(features):
        return " ".join(f for f in isa.llvm_features(arch, features) if f in features)

    names, features = help_lists(arch)
    cpus = dict(zip(names, expand(arch, [(name, []) for name in names]), strict=True))
    levels = LEVELS.get(arch, {})
    chips = [(cpu, [f"+{f}" for f in added.split()]) for cpu, added in levels.values()]
    restricted = [name for name in names if arch in WORD_SIZES_DIFFER and name != "generic"]
    return {
        "cpus": {name: row(found) for name, found in cpus.items()},
        "levels": dict(zip(levels, map(row, expand(arch, chips)), strict=True)),
        "only": {name: bits for name in restricted if (bits := only_bits(arch, cpus[name]))},
        "implies": implications(arch, features),
    }


if __name__ == "__main__":
    for arch in TABLE_ARCHES:
        text = json.dumps(table(arch), indent=1)
        (FOLDER / f"{family_of(arch)}.json").write_text(text + "\n")
