"""A small table in many spellings, and its PCA by NumPy."""

import numpy as np

NAMES = ["Größe", "income", "delta", "share"]
_rng = np.random.default_rng(0)
_mixed = _rng.standard_normal((24, 4)) @ _rng.standard_normal((4, 4))
VALUES = (_mixed * [5, 900, 1, 0.1] + [170, 40_000, 0, 0.5]).round(2)
PEOPLE = [f"Zoë {number}" for number in range(len(VALUES))]
CITIES = ["Köln", "Genève", "Oslo"] * 8


def rows(number=str):
    """The header and the rows, as text."""
    body = zip(PEOPLE, VALUES.tolist(), CITIES, strict=True)
    return [["person", *NAMES, "city"], *([person, *map(number, row), city] for person, row, city in body)]


def text(table=None, separator=",", end="\n"):
    return "".join(separator.join(row) + end for row in (rows() if table is None else table))


def changed(row, column, cell):
    table = rows()
    table[row][column] = cell
    return table


def standardised(X):
    return (X - X.mean(axis=0)) / X.std(axis=0, ddof=1)


def assert_is_pca_of(fit, X, rtol=1e-9):
    np.testing.assert_allclose(fit.mean, X.mean(axis=0), rtol=rtol)
    U, S, _ = np.linalg.svd(standardised(X), full_matrices=False)
    count = fit.n_components
    np.testing.assert_allclose(fit.variance, S[:count] ** 2 / (len(X) - 1), rtol=rtol)
    np.testing.assert_allclose(np.abs(fit.score_array), np.abs(U * S)[:, :count], atol=1000 * rtol)
