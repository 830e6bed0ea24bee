"""Intervals and limits for rows in order of time."""

import numpy as np
import pytest
from scipy.signal import lfilter

import eigenaxis as ea
from eigenaxis.significance.serial import correlation_times, probed_rows


def red(rng, n, p, memory):
    """Columns of unit variance, with correlation `memory` from one row to the next."""
    return lfilter([np.sqrt(1 - memory**2)], [1, -memory], rng.standard_normal((n + 200, p)), axis=0)[200:]


def record(rng, n, memory, noise_memory):
    X = red(rng, n, 20, noise_memory)
    X[:, :2] = red(rng, n, 2, memory) * [20, 10]
    return X


def test_correlation_times_of_red_noise():
    fit = ea.pca(record(np.random.default_rng(0), 40_000, 0.8, 0.5), 2)
    products = np.outer(*[[1, 0.8, 0.8, 0.5]] * 2).ravel()[1:]
    found = correlation_times(*probed_rows(fit.matrix, fit.model.affine, fit.model.axes)).ravel()[1:]
    np.testing.assert_allclose(found, (1 + products) / (1 - products), rtol=0.12)


@pytest.mark.parametrize(("memory", "noise_memory"), [(0, 0), (0.9, 0), (0.9, 0.9)])
def test_new_rows_pass_the_limits_at_the_stated_rate(memory, noise_memory):
    rng, rates = np.random.default_rng(0), []
    for _ in range(30):
        found = ea.pca(record(rng, 600, memory, noise_memory), 2).diagnose(record(rng, 200, 0, 0), serial=True)
        rates.append([np.mean(found.t2 > found.t2_limit), np.mean(found.q > found.q_limit)])
    np.testing.assert_allclose(np.mean(rates, axis=0), 0.05, atol=0.02)


@pytest.mark.parametrize("memory", [0, 0.9])
def test_interval_widths_follow_bartletts_formula(memory):
    rng, n = np.random.default_rng(0), 3000
    fits = [ea.pca(record(rng, n, memory, 0)[:, :3], 2) for _ in range(4)]
    widths = [np.diff(np.log(fit.bootstrap(100, serial=True).variance), axis=0) for fit in fits]
    assert np.mean(widths) == pytest.approx(3.92 * np.sqrt(2 / n * (1 + memory**2) / (1 - memory**2)), rel=0.15)


def test_a_saved_series_gives_the_same_limits(tmp_path, monkeypatch):
    monkeypatch.setattr(ea.Fit, "serial", True)
    fit = ea.pca(record(np.random.default_rng(0), 200, 0.9, 0.9), 2)
    fit.save(tmp_path / "model.npz", scores=False)
    assert ea.load(tmp_path / "model.npz").control_limits() == fit.control_limits()
    assert fit.control_limits().q > 1.1 * fit.control_limits(serial=False).q
