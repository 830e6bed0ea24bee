"""What figures and sentences need to know of any result: a PCA of any field, a kernel PCA or an ICA."""

from typing import Any

import numpy as np

from eigenaxis.errors import InputError
from eigenaxis.matrices.devices import to_host
from eigenaxis.runtime.arrays import Array


def is_pca(fit: Any) -> bool:
    """Whether the components are orthogonal axes in the data's own columns."""
    return fit.kind.rpartition(".")[2] not in ("kernel", "ica")


def verdicts(test: Any, count: int) -> list[str]:
    """Whether each of the first components stands above the noise."""
    return ["yes" if at < test.n_significant else "unproven" if test.at_least else "no" for at in range(count)]


def real_count(fit: Any) -> int:
    """How many components have any variance."""
    return int(np.count_nonzero(fit.variance_ratio))


def leading_count(fit: Any, most: int, least: int = 2) -> int:
    """How many components to discuss: those above the noise, within these bounds."""
    test = fit.noise_test()
    return min(max(most if test is None else test.n_significant, least), most, real_count(fit))


def axis_name(fit: Any, number: int) -> str:
    """A component, numbered from 1, with its share of the variance."""
    check_component(fit, number)
    return f"{fit.component_names[number - 1]} ({percent(fit.variance_ratio[number - 1])})"


def check_component(fit: Any, number: Any) -> None:
    count = len(fit.component_names)
    if not isinstance(number, int | np.integer) or not 1 <= number <= count:
        raise InputError(
            f"Component {number!r} was asked for, but the fit has {count}. Number them from 1, or fit more of them."
        )


def leading_scores(fit: Any, count: int) -> Array:
    if fit.score_array is None:
        raise InputError("This model was saved without its scores. Get them by projecting the data again.")
    return to_host(fit.score_array[:, :count])


def column_name(fit: Any, position: int) -> str:
    labels = fit.column_labels
    return f"{fit.column_noun} {position + 1}" if labels is None else str(labels[int(position)])


def percent(share: float) -> str:
    """Rounded, but never to all or nothing."""
    if 0 < share < 0.001:
        return f"{100 * share:.1g}%"
    return "over 99.9%" if 0.9995 <= share < 1 - 1e-9 else f"{share:.1%}"
