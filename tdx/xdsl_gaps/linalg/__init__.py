"""Upstream's linalg ops: the table of named ops, their bodies, and the ops that xDSL lacks."""
