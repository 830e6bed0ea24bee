"""A result in a few lines of text, and as JSON."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import numpy as np

from eigenaxis import __version__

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
    model, accuracy, count = fit.model, fit.accuracy, fit.n_components
    preparation = ("centred" if model.centered else "uncentred") + (" and scaled" if model.scaled else "")
    lines = [
        f"PCA of {model.n_rows:,} {fit.row_noun}s x {model.n_columns:,} {fit.column_noun}s, {preparation}: "
        f"{count} component{'s' * (count != 1)} with {model.variance_ratio.sum():.1%} of the variance"
    ]
    if count:
        lines.append(f"{'':6}{'variance':>12}{'share':>9}{'cumulative':>12}")
    shares = model.variance_ratio
    rows = zip(fit.component_names[:SHOWN], model.variance, shares, np.cumsum(shares), accuracy.tied, strict=False)
    for name, variance, share, cumulative, tied in rows:
        remark = "  null" if not share else "  tied" if tied else ""
        lines.append(f"{name:6}{variance:12.5g}{share:9.1%}{cumulative:12.1%}{remark}")
    if count > SHOWN:
        lines.append(f"... and {count - SHOWN:,} more")
    if fit.noise_method:
        test = fit.noise_test()
        lines.append(test.headline() if test else "Not tested for noise, as the data has changed or gone since the fit")
    lines += map(str, fit.changes)
    lines.append(
        f"Solver: {accuracy.solver} in {accuracy.precision}, {accuracy.passes} passes, "
        f"relative error of variances about {accuracy.variance_error.max(initial=0):.0e} or less"
    )
    return "\n".join(lines)
