import pickle

import numpy as np
import pytest
from scipy.fft import dct

import eigenaxis as ea
from benchmarks.persistence import COLUMNS, NOISES, ROWS, kept, planted, red
from eigenaxis.significance.persistence import _cosine_power
from tests.climate.fields import field


def test_cosine_power_is_that_of_the_cosine_transform():
    lines = np.random.default_rng(0).standard_normal((3, 17))
    np.testing.assert_allclose(_cosine_power(lines), dct(lines, norm="ortho") ** 2)


@pytest.mark.parametrize("name", list(NOISES)[3:])
def test_auto_keeps_the_planted_modes_and_none_of_smooth_or_diffusing_noise(name):
    noise, runs = NOISES[name]
    records = [(noise(rng), planted(rng)) for rng in map(np.random.default_rng, range(5))]
    assert [kept(values, runs) for values, _ in records] == [0] * 5
    assert sum(kept(values + modes, runs) == 3 for values, modes in records) >= 4


def test_runs_that_lie_apart_are_signal():
    rng = np.random.default_rng(0)
    assert kept(red(rng, 0.9) + np.repeat(rng.standard_normal((2, COLUMNS)), ROWS // 2, axis=0), 2) == 1


def trajectory():
    rng = np.random.default_rng(0)
    return rng.uniform(-20, 20, (COLUMNS // 3, 3)) + 0.1 * (red(rng, 0.7) + planted(rng)).reshape(ROWS, -1, 3)


@pytest.mark.parametrize("count", [10, "auto"])
@pytest.mark.parametrize(("analyse", "data", "real"), [(ea.climate.eof, field, 4), (ea.dynamics.pca, trajectory, 3)])
def test_a_saved_model_says_what_its_fit_said(analyse, data, real, count, tmp_path):
    fit = analyse(data(), count)
    fit.save(tmp_path / "model.npz", scores=False)
    for copy in (ea.load(tmp_path / "model.npz"), pickle.loads(pickle.dumps(fit))):
        assert copy.summary()["significance"]["n_significant"] == real
        for method, alpha in ((None, 0.05), ("auto", 0.001), ("tracy-widom", 0.05), ("gavish-donoho", 0.05)):
            assert repr(copy.significance(method, alpha)) == repr(fit.significance(method, alpha))
        assert repr(copy.control_limits()) == repr(fit.control_limits())


def test_data_that_has_changed_is_not_tested():
    array = field()
    fit = ea.climate.eof(array)
    array.values[::2] += array.values[1::2] - array.values[:1]
    with pytest.raises(ea.InputError, match="changed"):
        fit.significance()
