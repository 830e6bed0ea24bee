"""Kernel PCA (Schölkopf, Smola and Müller, 1998)."""
