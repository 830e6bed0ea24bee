"""The answer: a plain immutable decomposition, and its file."""
