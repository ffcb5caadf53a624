"""Ask LLVM for its CPUs and features. Run as a module, it rewrites tdx/isa/llvm/."""

import json
import re
import subprocess
from pathlib import Path

from tdx import isa
from tdx.isa.cpus import ARCHES
from tdx.isa.features import family_of
from tdx.xdsl_gaps.toolchain import find_toolchain, run_tool

FOLDER = Path(isa.__file__).parent / "llvm"
ARM_LEVELS = {f"armv{v}a": f"v{v}a".replace(".0", "") for v in ("9.0", "9.2")} | {
    f"armv8.{minor}a": f"v8.{minor}a" for minor in range(1, 7)
}
# Names that are no CPU to LLVM, each as a CPU and the features to add to it.
LEVELS = {
    "x86_64": {"x86_64": ("x86-64", "")},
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
    """Every feature that mlir-opt finds for each pair of a CPU and added features."""

    def module(chip, added):
        listed = ", ".join(f'"+{feature}"' for feature in added.split())
        features = f", features = <[{listed}]>" if listed else ""
        target = f'#llvm.target<triple = "{arch}-unknown-linux-gnu", chip = "{chip}"{features}>'
        return f"module attributes {{llvm.target = {target}}} {{}}"

    printed = run_tool(
        find_toolchain().mlir_opt,
        "--llvm-target-to-target-features",
        "--split-input-file",
        text="\n// -----\n".join(module(*chip) for chip in chips),
    )
    return [set(re.findall(r'"\+([^"]+)"', part)) for part in printed.split("// -----")]


def is_64_bit(arch, cpu):
    if arch in ("aarch64", "s390x"):
        return True
    command = [find_toolchain().clang, f"--target={arch}-linux-gnu", "-fsyntax-only", "-xc", "-"]
    option = "-march" if arch == "x86_64" else "-mcpu"
    return not subprocess.run(
        [*command, f"{option}={cpu}"], input=b"", capture_output=True
    ).returncode


def table(arch, cpus):
    def rows(chips):
        expanded = zip(chips, expand(arch, chips.values()), strict=True) if chips else ()
        return {n: " ".join(f for f in isa.llvm_features(arch, s) if f in s) for n, s in expanded}

    return {"cpus": rows({cpu: (cpu, "") for cpu in cpus}), "levels": rows(LEVELS.get(arch, {}))}


if __name__ == "__main__":
    for arch in ARCHES:
        cpus = [cpu for cpu in help_lists(arch)[0] if is_64_bit(arch, cpu)]
        text = json.dumps(table(arch, cpus), indent=1)
        (FOLDER / f"{family_of(arch)}.json").write_text(text + "\n")
