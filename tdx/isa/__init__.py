"""Instruction sets: LLVM's names for features and CPUs, and the units that features imply."""

from tdx.isa.cpus import baseline_features, cpu_features, is_llvm_cpu
from tdx.isa.features import llvm_features
from tdx.isa.units import units_for

__all__ = ["baseline_features", "cpu_features", "is_llvm_cpu", "llvm_features", "units_for"]
