"""Principal component analysis that is right by default, fast, and says which components are real."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from eigenaxis.errors import ConvergenceError, EigenaxisError, InputError, MissingExtraError

if TYPE_CHECKING:
    from eigenaxis import cells as cells
    from eigenaxis import climate as climate
    from eigenaxis import dynamics as dynamics
    from eigenaxis import genetics as genetics
    from eigenaxis import significance as significance
    from eigenaxis import table as table
    from eigenaxis.api.fit import Fit as Fit
    from eigenaxis.api.functions import choose_solver as choose_solver
    from eigenaxis.api.functions import load as load
    from eigenaxis.api.functions import pca as pca
    from eigenaxis.estimators.ica import ICA as ICA
    from eigenaxis.estimators.kernel import KernelPCA as KernelPCA
    from eigenaxis.estimators.pca import PCA as PCA
    from eigenaxis.runtime.threads import threads as threads

__version__ = "0.1.0"

FIELDS = ("table", "genetics", "cells", "dynamics", "climate")

# Loaded on first use, so that the command's help and `import eigenaxis` stay instant.
_HOMES = {
    "pca": "api.functions",
    "load": "api.functions",
    "choose_solver": "api.functions",
    "Fit": "api.fit",
    "threads": "runtime.threads",
    "PCA": "estimators.pca",
    "KernelPCA": "estimators.kernel",
    "ICA": "estimators.ica",
}

__all__ = ["ConvergenceError", "EigenaxisError", "InputError", "MissingExtraError", *_HOMES]


def __getattr__(name: str) -> Any:
    if name in FIELDS or name == "significance":
        return import_module(f"{__name__}.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted([*__all__, *FIELDS, "significance"])
