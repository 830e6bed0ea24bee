"""Optional dependencies."""

from importlib import import_module
from typing import Any

from eigenaxis.errors import MissingExtraError


def require(module: str, extra: str) -> Any:
    """Import `module`, or say in one line which extra brings it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f"{error.name} is not installed. Install it with: pip install '.[{extra}]' in eigenaxis's source folder"
        ) from error
