"""What is dropped or left out, and why."""

import numpy as np
import pytest

import eigenaxis as ea
from benchmarks.genotypes import admixed
from tests.genetics.files import Genotypes, assert_exact, counted, plink2, populations, standardised


def kept(fit, data):
    return data.dosages[fit.fitted][:, np.isin(data.names, fit.column_labels)]


def test_each_filter_counts_what_it_drops(tmp_path):
    data = populations(120, 1000)
    G = data.dosages
    G[:, :3], G[:, 3:8], G[:, 8:15] = np.nan, 2, 0
    G[0, 8:15], G[:40, 15:26], G[:, 31:44:2] = 1, np.nan, G[:, 30:43:2]
    G[100, :600] = np.nan
    data.chromosomes[-20:] = ["X"] * 17 + ["chrM"] * 3
    path = data.bed(tmp_path / "a")
    fit = ea.genetics.pca(path)
    reasons = {"autosome": 20, "monomorphic": 5, "minor allele": 7, "call rate": 3 + 11 + 1, "in LD": 7}
    assert {reason: counted(fit, reason) for reason in reasons} == reasons
    assert fit.model.n_columns == 1000 - 53 and list(np.flatnonzero(~fit.fitted)) == [100]
    assert_exact(fit, kept(fit, data))
    plain = ea.genetics.pca(path, qc=False)
    assert_exact(plain, G[:, 3:-20])
    assert ea.genetics.pca(path, qc=False, maf=0.01).model.n_columns == plain.model.n_columns - 7
    with pytest.raises(ea.InputError, match=r"no variants left.*call rate below 1"):
        ea.genetics.pca(populations(60, 50, missing=0.3).bed(tmp_path / "b"), call_rate=1)
    with pytest.raises(ea.InputError, match="--maf"):
        ea.genetics.pca(path, maf=5)


def test_sparse_data_is_not_filtered_away(tmp_path):
    fit = ea.genetics.pca(populations(200, 1000, missing=0.3).bed(tmp_path / "a"))
    assert fit.model.n_columns > 750 and fit.fitted.all()


@pytest.mark.parametrize(
    ("last", "haploid", "options", "autosomes"),
    [
        (23, [], {}, 22),
        (26, [23, 24, 26], {}, 22),
        (26, [], {}, 26),
        (38, [], {}, 38),
        (39, [39], {}, 38),
        (31, [30, 31], {}, 29),
        (23, [], {"autosomes": 23}, 23),
        (5, [], {"exclude_chromosomes": "chr5,4"}, 3),
    ],
)
def test_numbered_sex_chromosomes_in_any_species(tmp_path, last, haploid, options, autosomes):
    data = Genotypes.of(populations(30, 40 * last).dosages, chromosomes=last)
    males = np.ix_(range(12), np.isin(data.chromosomes.astype(int), haploid))
    data.dosages[males] = 2 * (data.dosages[males] > 0)
    fit = ea.genetics.pca(data.bed(tmp_path / "a"), 2, qc=False, **options)
    assert set(fit.variants["chromosome"]) == {str(number + 1) for number in range(autosomes)}


@pytest.mark.parametrize(
    ("last", "lacking", "autosomes"),
    [(19, {19: 0}, 18), (21, {20: 0, 21: 0}, 19), (19, {17: 0, 18: 0, 19: 0, 15: 0}, 19), (19, {19: np.nan}, 19)],
    ids=["pigs", "mice", "inbred", "not called"],
)
def test_a_numbered_x_in_species_with_few_autosomes(tmp_path, last, lacking, autosomes):
    data = Genotypes.of(populations(30, 220 * last).dosages, chromosomes=last)
    for number, gap in lacking.items():
        males = np.ix_(range(12), data.chromosomes == str(number))
        data.dosages[males] = 2 * (data.dosages[males] > 0) + gap
    fit = ea.genetics.pca(data.bed(tmp_path / "a"), 2, qc=False)
    assert set(fit.variants["chromosome"]) == {str(number + 1) for number in range(autosomes)}


@pytest.mark.parametrize(("megabases", "males", "autosomes"), [(45, 0, 23), (155, 0, 22), (45, 12, 22)])
def test_a_23rd_autosome_is_told_from_the_x_of_women(tmp_path, megabases, males, autosomes):
    data = Genotypes.of(populations(30, 40 * 23).dosages, chromosomes=23)
    data.positions = np.outer([*np.linspace(249, 51, 22), megabases], np.linspace(1e4, 1e6, 40)).astype(int).ravel()
    data.dosages[:males, -40:] = 2 * (data.dosages[:males, -40:] > 0)
    assert ea.genetics.pca(data.bed(tmp_path / "a"), 2, qc=False).variants["chromosome"].n_unique() == autosomes


def test_named_contigs(tmp_path):
    autosomes = ["chr1", "23", "2L", "LG07", "scaffold_9", "chrUn_x", "NC_006583.3", "0", "Xt1"]
    others = ["chrX", "y", "Z", "chrW", "MT", "PAR1", "chrX_KI270880v1_alt", "NC_000023.11"]
    data = populations(30, 170)
    data.chromosomes = np.repeat(np.array(autosomes + others, object), 10)
    assert set(ea.genetics.pca(data.bed(tmp_path / "a"), 2).variants["chromosome"]) == set(autosomes)


def test_pruning_follows_its_rule(tmp_path):
    G = np.vstack(list(admixed(600, 500, missing=0.05, linkage=0.8))).T.astype(float)
    data = Genotypes.of(np.where(G < 0, np.nan, G), chromosomes=2)
    expected = []
    for v in range(500):
        recent = [w for w in expected if data.chromosomes[w] == data.chromosomes[v]][-5:]
        pairs = (G[(G[:, v] >= 0) & (G[:, w] >= 0)][:, [v, w]] for w in recent)
        if all(np.corrcoef(pair.T)[0, 1] ** 2 <= 0.3 for pair in pairs):
            expected.append(v)
    shuffled = data.variants(np.random.default_rng(0).permutation(500))
    fit = ea.genetics.pca(shuffled.bed(tmp_path / "a"), 2, qc=False, ld_r2=0.3, ld_window=5)
    assert set(fit.column_labels) == set(data.names[expected]) and len(expected) < 400
    fit = ea.genetics.pca(data.bed(tmp_path / "a"), 2)
    data.variants(np.isin(data.names, fit.column_labels)).bed(tmp_path / "b")
    plink2("--bfile", tmp_path / "b", "--indep-pairwise", 50, 1, 0.2, "--out", tmp_path / "b")
    assert (tmp_path / "b.prune.out").read_text() == ""


@pytest.mark.parametrize("strength", [0.95, 0.35])
def test_components_show_ancestry_and_not_an_inversion(tmp_path, strength):
    """Pruning removes strong LD. Weak LD over many variants passes it, and shows only in the loadings."""
    rng, data = np.random.default_rng(1), populations(400, 5000, count=2, drift=0.005)
    haplotypes = rng.random((2, 400, 1)) < 0.4
    tags = np.where(rng.random((2, 400, 400)) < strength, haplotypes, rng.random((2, 400, 400)) < 0.4)
    data.dosages[:, 1500:1900] = tags.sum(axis=0)
    path, inversion, ancestry = data.bed(tmp_path / "a"), haplotypes.sum(axis=0)[:, 0], data.groups == "pop0"
    assert abs(np.corrcoef(ea.genetics.pca(path, qc=False).scores[:, 0], inversion)[0, 1]) > 0.9
    fit = ea.genetics.pca(path)
    assert abs(np.corrcoef(fit.scores[:, 0], ancestry)[0, 1]) > 0.9
    assert np.abs(np.corrcoef(fit.scores.T, inversion)[-1, :-1]).max() < 0.3
    assert fit.model.n_columns > 4550
    if strength < 0.5:
        (region,) = fit.regions
        assert region.chromosome == "2" and abs(region.start - 1.5e6) < 2e4 and abs(region.end - 1.9e6) < 2e4
        assert counted(fit, "long-range LD") == region.variants


@pytest.mark.parametrize("k", [1, 10])
def test_outliers_are_flagged_and_on_request_projected(tmp_path, k):
    data = populations(150, 3000)
    data.dosages[7] = np.random.default_rng(0).choice([0, 2], 3000)
    path = data.bed(tmp_path / "a")
    flagged = ea.genetics.pca(path, qc=False)
    assert list(np.flatnonzero(flagged.outliers)) == [7] and flagged.fitted.all()
    fit = ea.genetics.pca(path, k, qc=False, remove_outliers=True)
    assert list(np.flatnonzero(fit.roles == "outlier")) == [7] and np.isfinite(fit.scores).all()
    assert_exact(fit, np.delete(data.dosages, 7, axis=0))


@pytest.mark.parametrize("memory", [None, "300kB"])
def test_relatives_by_king_kinship(tmp_path, memory):
    rng, data = np.random.default_rng(0), populations(60, 9000, drift=0.15, missing=0)
    G = data.dosages
    for child, other_parent in ((30, 3), (33, 6), (36, 9)):
        G[child] = rng.binomial(1, G[0] / 2) + rng.binomial(1, G[other_parent] / 2)
    G[59] = G[1]
    G[rng.random(G.shape) < 0.03] = np.nan
    fit = ea.genetics.pca(data.bed(tmp_path / "a"), 2, qc=False, unrelated=True, memory=memory)
    expected = {}
    for j in range(60):
        for i in range(j):
            x, y = G[[i, j]][:, np.isfinite(G[i] + G[j])]
            both, opposite, hets = (
                ((x == 1) & (y == 1)).sum(),
                (abs(x - y) == 2).sum(),
                ((x == 1).sum(), (y == 1).sum()),
            )
            if (value := (both - 2 * opposite) / (2 * min(hets)) + 0.5 - sum(hets) / (4 * min(hets))) > 0.0884:
                expected[i, j] = value
    found = dict(zip(map(tuple, fit.relatives.pairs.tolist()), fit.relatives.kinship, strict=True))
    assert found == pytest.approx(expected, abs=1e-3) and len(found) == 10
    assert list(np.flatnonzero(~fit.fitted)) == [30, 33, 36, 59]


def test_fit_on_a_list_or_a_population(tmp_path):
    data = populations(90, 800)
    chosen, path = data.groups != "pop2", data.geno(tmp_path / "a")
    (tmp_path / "keep").write_text("".join(f"0 {name}\n" for name in [*data.ids[chosen], "elsewhere"]))
    (tmp_path / "pops").write_text("pop0\npop1\n")
    for fit_on in ("pop0,pop1", ["pop0", "pop1"], tmp_path / "keep", str(tmp_path / "pops"), data.ids[chosen], chosen):
        fit = ea.genetics.pca(path, 2, qc=False, fit_on=fit_on, shrinkage_correction=False)
        assert np.array_equal(fit.fitted, chosen)
    assert_exact(fit, data.dosages[chosen])
    for row, scores in zip(standardised(data.dosages, chosen)[~chosen], fit.scores[~chosen], strict=True):
        called = np.isfinite(row)
        np.testing.assert_allclose(scores, np.linalg.lstsq(fit.loadings[called], row[called])[0], atol=1e-3)
    with pytest.raises(ea.InputError, match=r"'Pop0' is no file.*'pop0', 'pop1'"):
        ea.genetics.pca(path, fit_on="Pop0")
