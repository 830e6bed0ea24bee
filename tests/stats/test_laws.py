import numpy as np
import pytest
from scipy import integrate, special, stats

from eigenaxis.significance import marchenko_pastur, tracy_widom, tracy_widom_law
from eigenaxis.significance.edges import noise_edge


def test_tracy_widom_matches_painleve():
    """F₁ from the Painlevé II equation, a route that shares nothing with the determinant."""

    def slopes(s, y):
        q, dq, _, mass, _ = y
        return [dq, s * q + 2 * q**3, -q, -(q**2), -mass]

    s = np.array([11.017, 7.205, 1.82, 0.9793, -1.0, -3.0, -5.0])
    start = [*special.airy(20.0)[:2], 0, 0, 0]
    path = integrate.solve_ivp(slopes, (20, -5), start, "DOP853", s, rtol=1e-13, atol=1e-70).y
    log_cdf = -(path[2] + path[4]) / 2
    np.testing.assert_allclose(tracy_widom.sf(s), -np.expm1(log_cdf), rtol=1e-7)
    np.testing.assert_allclose(tracy_widom.cdf(s), np.exp(log_cdf), rtol=1e-6)


def test_tracy_widom_published_values():
    np.testing.assert_allclose(tracy_widom.sf([0.9793, 1.82, 7.205, 11.017]), [0.05, 0.014013, 7.75e-8, 5.9e-13], 5e-4)
    np.testing.assert_allclose(tracy_widom.stats(moments="mvs"), [-1.2065335746, 1.6077810346, 0.2934645241], 1e-8)
    assert tracy_widom.isf(0.05) == pytest.approx(tracy_widom_law.critical_value(0.05), abs=1e-9)


def test_tracy_widom_tails():
    p = 10.0 ** -np.array([0.01, 0.3, 1, 2, 4, 12, 17, 100, 300])
    np.testing.assert_allclose(tracy_widom.sf(tracy_widom.isf(p)), p, rtol=1e-9)
    np.testing.assert_allclose(tracy_widom.cdf(tracy_widom.ppf(p)), p, rtol=1e-9)
    for joint in (tracy_widom_law.LEFT, tracy_widom_law.RIGHT):
        assert np.ptp(tracy_widom_law.log_odds(joint + np.array([-1e-12, 1e-12]))) < 1e-6
    assert integrate.quad(tracy_widom.pdf, 13, 30, epsabs=0)[0] == pytest.approx(tracy_widom.sf(13), rel=1e-7)
    assert tracy_widom.logsf(1e4) == pytest.approx(-2e6 / 3, rel=1e-4)
    np.testing.assert_array_equal(tracy_widom.cdf([-np.inf, np.inf, np.nan]), [0, 1, np.nan])


@pytest.mark.parametrize("ratio", [1e-4, 0.3, 1.0, 4.0])
def test_marchenko_pastur_matches_its_integrated_density(ratio):
    law, low, high = marchenko_pastur(ratio), (1 - ratio**0.5) ** 2, (1 + ratio**0.5) ** 2
    for depth in (1e-8, 1e-4, 0.3, 0.9):
        x = high - depth * (high - low)
        mass = integrate.quad(
            lambda t: np.sqrt(t - low) / (2 * np.pi * ratio * t), x, high, weight="alg", wvar=(0, 0.5)
        )
        assert law.sf(x) == pytest.approx(mass[0], rel=1e-6, abs=0)
        assert law.cdf(x) + law.sf(x) == pytest.approx(1)
        assert law.isf(mass[0]) == pytest.approx(x)
        assert law.ppf(1 - mass[0]) == pytest.approx(x)
    assert law.cdf(0) == max(0, 1 - 1 / ratio)


def test_marchenko_pastur_describes_noise():
    values = np.linalg.eigvalsh(np.cov(3 * np.random.default_rng(0).standard_normal((200, 800))))
    assert stats.kstest(values, marchenko_pastur(0.25, scale=9).cdf).statistic < 0.02
    assert marchenko_pastur(0.25, scale=9).mean() == 9


def test_edge_of_equal_variances_is_johnstones():
    root = 400**0.5 + 5000**0.5
    expected = 2 * root**2 / 400, 2 * root * (400**-0.5 + 5000**-0.5) ** (1 / 3) / 400
    np.testing.assert_allclose(noise_edge(np.full(5000, 2.0), 400), expected)


def test_airy_function_is_scipys():
    from scipy.special import airy

    from eigenaxis.significance import tracy_widom_law

    x = np.linspace(-8, 21, 500)
    envelope = np.exp(-2 / 3 * np.maximum(x, 0) ** 1.5)
    np.testing.assert_allclose(tracy_widom_law.airy(x) / envelope, airy(x)[0] / envelope, rtol=0, atol=1e-11)
