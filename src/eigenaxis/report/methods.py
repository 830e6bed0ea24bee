"""The section that says how a result was made."""

import platform
from typing import Any

import matplotlib
import numpy
import polars
import scipy

from eigenaxis import __version__
from eigenaxis.report.facts import is_pca
from eigenaxis.report.page import Section
from eigenaxis.report.style import shortened

_LIBRARIES = {"NumPy": numpy, "SciPy": scipy, "Polars": polars, "Matplotlib": matplotlib}
_TESTS = {
    "auto": "against the largest eigenvalue that independent columns of the same variances would give",
    "tracy-widom": "by the Tracy-Widom test of Patterson, Price and Reich",
}


def methods_section(fit: Any, own: list[str]) -> Section:
    """`own` holds the sentences of the fit's field, or of a projection."""
    settings = ", ".join(
        f"{name} = {shortened(value, 80)}" for name, value in fit.settings.items() if value is not None
    )
    libraries = ", ".join(f"{name} {library.__version__}" for name, library in _LIBRARIES.items())
    versions = f"Software: eigenaxis {__version__} on Python {platform.python_version()}, with {libraries}."
    paragraph = " ".join([*own, *(_pca_sentences(fit) if is_pca(fit) else [])])
    return Section("Methods", [text for text in (paragraph, settings and f"Settings: {settings}.", versions) if text])


def _pca_sentences(fit: Any) -> list[str]:
    model, accuracy, test = fit.model, fit.accuracy, fit.noise_test()
    steps = ["centred" if model.centered else "left uncentred"]
    scaled = "scaled to unit variance" if fit.settings.get("scale") is True else "scaled"
    steps += [scaled] * model.scaled + ["weighted"] * (model.column_weights is not None)
    sentences = [
        f"For the principal component analysis, each {fit.column_noun} was {' and '.join(steps)}.",
        "Variances have the divisor n − 1, and shares are of the total variance.",
        f"The “{accuracy.solver}” solver worked in {accuracy.precision}, and estimates the relative error of each "
        f"variance at {max(accuracy.variance_error.max(initial=0), 1e-16):.0e} or less.",
        "A component's sign is a convention.",
    ]
    if accuracy.tied[fit.variance > 0].any():
        sentences.append("Some variances are tied, so that only the space which those components span is determined.")
    if test is not None and fit.serial and test.method == "auto":
        sentences.append(
            "Components were tested in turn against noise that persists from row to row as their remainder does, and "
            "the last must stand clear of the slope of those after it. One that fails may still be physical."
        )
    elif test is not None:
        how = _TESTS.get(test.method, f"by the method “{test.method}”")
        sentences.append(f"Components were tested in turn {how}, at a false-alarm rate of {test.alpha:g}.")
    return sentences
