"""From a bound schedule tree to loops around register tiles, which are still linalg."""
