"""The files and objects that hold counts."""
