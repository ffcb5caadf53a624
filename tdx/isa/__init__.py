"""Instruction sets: LLVM's names for features and CPUs, and the units that features imply."""

from tdx.isa.cpus import baseline_features, cpu_features, default_features, is_llvm_cpu
from tdx.isa.features import after_switches, llvm_features, llvm_spellings, with_implied, without
from tdx.isa.units import units_for

__all__ = [
    "after_switches",
    "baseline_features",
    "cpu_features",
    "default_features",
    "is_llvm_cpu",
    "llvm_features",
    "llvm_spellings",
    "units_for",
    "with_implied",
    "without",
]
