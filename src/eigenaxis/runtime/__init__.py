"""The machine: threads, memory, progress, files and optional libraries. Nothing here knows PCA."""
