"""The form in which sources build a description before it is verified."""

from typing import Any

Tree = dict[str, Any]
"""A description in plain Python values, as JSON and TOML hold it."""
