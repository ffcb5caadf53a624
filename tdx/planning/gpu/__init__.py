"""The planner for GPUs."""
