"""Matrices in files, read slab by slab within a memory budget."""
