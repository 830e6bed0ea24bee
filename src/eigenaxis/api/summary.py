"""A result in a few lines of text, and as JSON."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import numpy as np

from eigenaxis import __version__
from eigenaxis.runtime.wording import counted

if TYPE_CHECKING:
    from eigenaxis.api.fit import Fit

SHOWN = 10


def summarize(fit: "Fit") -> dict[str, Any]:
    return {
        "eigenaxis": __version__,
        "field": fit.kind,
        "n_rows": fit.model.n_rows,
        "n_columns": fit.model.n_columns,
        "n_components": fit.n_components,
        "variance": fit.variance,
        "variance_ratio": fit.variance_ratio,
        "total_variance": fit.total_variance,
        "significance": test.summary() if (test := fit.noise_test()) else None,
        "accuracy": asdict(fit.accuracy),
        "settings": fit.settings,
        "changes": [asdict(change) for change in fit.changes],
    }


def describe(fit: "Fit") -> str:
    model, accuracy = fit.model, fit.accuracy
    preparation = ("centred" if model.centered else "uncentred") + (" and scaled" if model.scaled else "")
    size = f"{model.n_rows:,} {fit.row_noun}s x {model.n_columns:,} {fit.column_noun}s"
    lines = [f"PCA of {size}, {preparation}: {variance_table(fit, tie_marks(fit))}"]
    if fit.noise_method:
        test = fit.noise_test()
        lines.append(test.headline() if test else "Not tested for noise, as the data has changed or gone since the fit")
    lines += map(str, fit.changes)
    lines.append(
        f"Solver: {accuracy.solver} in {accuracy.precision}, {accuracy.passes} passes, "
        f"relative error of variances about {accuracy.variance_error.max(initial=0):.0e} or less"
    )
    return "\n".join(lines)


def variance_table(fit: "Fit", marks: list[str]) -> str:
    """How many components there are, and a line for each of the first, which ends in its mark."""
    count, shares = fit.n_components, fit.variance_ratio
    lines = [f"{counted(count, 'component')} with {shares.sum():.1%} of the variance"]
    if count:
        lines.append(f"{'':6}{'variance':>12}{'share':>9}{'cumulative':>12}")
    rows = zip(fit.component_names[:SHOWN], fit.variance, shares, np.cumsum(shares), marks, strict=False)
    for name, variance, share, cumulative, mark in rows:
        lines.append(f"{name:6}{variance:12.5g}{share:9.1%}{cumulative:12.1%}  {mark}".rstrip())
    if count > SHOWN:
        lines.append(f"... and {count - SHOWN:,} more")
    return "\n".join(lines)


def tie_marks(fit: "Fit") -> list[str]:
    pairs = zip(fit.variance_ratio, fit.accuracy.tied, strict=True)
    return ["null" if not share else "tied" if tied else "" for share, tied in pairs]
