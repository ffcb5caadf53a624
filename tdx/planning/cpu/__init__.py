"""The planner for CPUs, and for any other target that has caches or vector units."""
