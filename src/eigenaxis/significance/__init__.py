"""Which components are real: noise laws, and tests of a spectrum against them."""

from typing import Any

from eigenaxis.significance.patterson import TracyWidomTable, twstats
from eigenaxis.significance.result import Significance

__all__ = ["Significance", "TracyWidomTable", "marchenko_pastur", "tracy_widom", "twstats"]


def __getattr__(name: str) -> Any:
    # scipy.stats takes longer to import than most fits take to run.
    if name not in ("marchenko_pastur", "tracy_widom"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from eigenaxis.significance import distributions

    return getattr(distributions, name)
