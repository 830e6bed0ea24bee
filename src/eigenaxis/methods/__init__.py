"""Decompositions built on the solvers."""
