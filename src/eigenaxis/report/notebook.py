"""A result as a compact table in a notebook."""

from html import escape
from typing import Any

import numpy as np

from eigenaxis.report.facts import percent, verdicts

SHOWN = 8


def fit_html(fit: Any) -> str:
    test, shares = fit.noise_test(), np.asarray(fit.variance_ratio)
    names = fit.component_names[:SHOWN]
    rows = {
        "variance": [f"{value:.4g}" for value in fit.variance[:SHOWN]],
        "share": list(map(percent, shares[:SHOWN])),
        "cumulative": list(map(percent, np.cumsum(shares[:SHOWN]))),
    }
    if test is not None:
        rows["above the noise"] = verdicts(test, len(names))
    more = ["…"] * (len(shares) > SHOWN)
    head = "".join(f"<th>{escape(name)}</th>" for name in ["", *names, *more])
    body = "".join(
        f"<tr><th>{title}</th>{''.join(f'<td>{cell}</td>' for cell in cells + more)}</tr>"
        for title, cells in rows.items()
    )
    notes = "<br>".join(escape(str(change)) for change in fit.changes)
    # These classes keep a notebook's MathJax from reading a $ in a name as mathematics.
    return (
        f'<div class="tex2jax_ignore mathjax_ignore"><p>{escape(repr(fit).splitlines()[0])}</p>'
        f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table><small>{notes}</small></div>"
    )
