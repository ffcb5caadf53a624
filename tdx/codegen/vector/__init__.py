"""From a register tile to vector code."""
