"""Readers of genotype files. Each gives a `Panel`."""
