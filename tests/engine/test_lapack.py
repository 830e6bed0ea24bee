import numpy as np
import pytest

from eigenaxis.solvers.lapack import whole_spectrum

SIZE = 240
SPECTRA = {
    "decaying": 1 / np.arange(1, SIZE + 1),
    "graded": np.logspace(0, -20, SIZE),
    "repeated": np.repeat([3.0, 2.0, 1.0], [8, 100, SIZE - 108]),
    "clustered": 1 + 1e-14 * np.arange(SIZE)[::-1],
    "low rank": np.append([2.0, 1.0], np.zeros(SIZE - 2)),
    "indefinite": np.linspace(1, -5, SIZE),
    "zero": np.zeros(SIZE),
}


@pytest.mark.parametrize("name", SPECTRA)
@pytest.mark.parametrize("unit", [1e-50, 1, 1e50])
@pytest.mark.parametrize("rotated", [False, True])
def test_leading_vectors_of_a_planted_spectrum(name, unit, rotated):
    values = SPECTRA[name] * unit
    basis = np.linalg.qr(np.random.default_rng(0).standard_normal((SIZE, SIZE)))[0] if rotated else np.eye(SIZE)
    matrix, rounding = basis * values @ basis.T, 1e-13 * np.abs(values).max()
    pairs = whole_spectrum(matrix, 0.0, 20)
    vectors = pairs.vectors[:, :20]
    assert np.abs(pairs.values - values).max() <= rounding
    assert np.abs(matrix @ vectors - vectors * values[:20]).max() <= rounding
    np.testing.assert_allclose(vectors.T @ vectors, np.eye(20), atol=1e-13)
