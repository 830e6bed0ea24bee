"""Whether a dense copy of some size may be made beside a matrix."""

from eigenaxis.errors import InputError
from eigenaxis.matrices.matrix import MIN_WORKSPACE, Matrix
from eigenaxis.runtime.memory import budget, format_size


def has_room(matrix: Matrix, needed: int) -> bool:
    return (needed <= MIN_WORKSPACE and not matrix.memory) or needed <= budget(matrix.memory)


def require_room(matrix: Matrix, needed: int, purpose: str, remedy: str) -> None:
    if not has_room(matrix, needed):
        raise InputError(
            f"{purpose} needs {format_size(needed)}, but may use {format_size(budget(matrix.memory))}. "
            f"{remedy}, or allow more memory."
        )
