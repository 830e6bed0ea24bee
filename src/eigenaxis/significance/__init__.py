"""Which components are real: noise laws, and tests of a spectrum against them."""

from importlib import import_module
from typing import Any

# Loaded on first use: scipy.stats takes longer to import than most fits take to run.
_HOMES = {
    "tracy_widom": "distributions",
    "marchenko_pastur": "distributions",
    "twstats": "patterson",
    "TracyWidomTable": "patterson",
    "Significance": "result",
}

__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(_HOMES)
