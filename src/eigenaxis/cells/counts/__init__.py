"""Counts in any storage, read a few whole cells at a time."""
