"""The plain sentences that open a report, computed from the result."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from eigenaxis.report.facts import axis_name, column_name, is_pca, leading_count, percent, real_count
from eigenaxis.report.page import Items
from eigenaxis.report.style import shortened
from eigenaxis.runtime.arrays import Array
from eigenaxis.runtime.wording import counted

MOST_DESCRIBED = 5
MOST_DRIVERS = 5


def opening(fit: Any, summary: dict[str, Any]) -> list[str | Items]:
    size = f"{counted(summary['n_rows'], fit.row_noun)} and {counted(summary['n_columns'], fit.column_noun)}"
    scaled = ", each scaled to unit variance" if fit.settings.get("scale") is True else ""
    content: list[str | Items] = [f"The analysis covers {size}{scaled}. {_what_is_real(fit)}"]
    if is_pca(fit) and (fit.column_labels is not None or fit.kind == "pca") and getattr(fit, "report_drivers", True):
        count = leading_count(fit, MOST_DESCRIBED)
        test = fit.noise_test()
        below = count if test is None or test.at_least else test.n_significant
        lines = [
            f"{axis_name(fit, number)}{', not above the noise,' * (number > below)} "
            f"{drivers(fit, fit.model.axes[:, number - 1])}."
            for number in range(1, count + 1)
        ]
        content += [Items(lines)] if lines else []
    return [*content, *fit.report_findings(), *changes(fit.changes)]


def changes(made: Sequence[Any]) -> list[str | Items]:
    if not made:
        return ["Nothing was dropped or filled in."]
    return ["On the way to the analysis:", Items([f"{change}." for change in made])]


def drivers(fit: Any, loadings: Array) -> str:
    """What a component rises and falls with: the columns that give it about their share or more."""
    weights = loadings**2 / (loadings @ loadings)
    order = np.argsort(-weights, stable=True)
    named = [at for at in order[:MOST_DRIVERS] if weights[at] >= max(0.5 / len(weights), 0.2 * weights[order[0]])]
    phrases = [
        f"{verb} with {in_words([shortened(column_name(fit, at), 48) for at in chosen])}"
        for verb, sign in (("rises", 1), ("falls", -1))
        if (chosen := [at for at in named if np.sign(loadings[at]) == sign])
    ]
    text = (", and " if len(named) > 2 else " and ").join(phrases)
    if weights[named].sum() >= 0.4:
        return text
    needed = int(np.searchsorted(np.cumsum(weights[order]), 0.5)) + 1
    return f"is spread widely: {counted(needed, fit.column_noun)} make up half of it. Most of all it {text}"


def in_words(names: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def _what_is_real(fit: Any) -> str:
    test, shares = fit.noise_test(), np.asarray(fit.variance_ratio)
    if test is None:
        if not real_count(fit):
            return "It has no component with any variance."
        verb = "explains" if len(shares) == 1 else "explain"
        return f"Its {counted(len(shares), 'component')} {verb} {percent(shares.sum())} of the variance."
    if not fit.total_variance:
        return "Nothing in the data varies, so it has no components."
    count = test.n_significant
    if not count:
        return (
            "No component stands above the noise: "
            f"unrelated {fit.column_noun}s could give a first component as large as this one by chance."
        )
    explained = percent(min(test.variance[:count].sum() / fit.total_variance, 1))
    lead = f"{'At least ' * test.at_least}{counted(count, 'component')}"
    verbs = "stands above the noise, and explains" if count == 1 else "stand above the noise, and explain"
    text = f"{lead} {verbs} {explained} of the variance."
    if count > len(shares):
        text += f" The result keeps {len(shares)}, with {percent(shares.sum())}."
    return text
