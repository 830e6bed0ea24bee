import gc
import gzip

import anndata
import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import io, sparse

import eigenaxis as ea
from eigenaxis.cells.formats.hdf5 import StoredArray, detached
from eigenaxis.matrices.disk.market import read_market
from tests.cells.oracle import annotated, assert_default_recipe, counts, logged, scaled, write_market, write_tenx

X = counts(60, 40)
LAYOUTS = {"csr": sparse.csr_matrix, "csc": sparse.csc_matrix, "dense": np.array}


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("home", ["memory", "view", "backed", "h5ad", "gzip", "lzf", "zarr"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_in_every_home(tmp_path, layout, home):
    source, path = annotated(LAYOUTS[layout](X.astype(np.uint16)), dense=True), tmp_path / "counts"
    if home == "zarr":
        source.write_zarr(path)
    elif home not in ("memory", "view"):
        source.write_h5ad(path, compression=home if home in ("gzip", "lzf") else None)
    source = anndata.read_h5ad(path, backed="r") if home == "backed" else source[:] if home == "view" else source
    fit = ea.cells.pca(source if home in ("memory", "view", "backed") else path, 4)
    assert_default_recipe(fit, X)
    assert (fit.barcodes[1], fit.annotations()["type"][1]) == ("cell1", "B")


def test_frames_dask_arrays_and_backed_subsets(tmp_path):
    import dask.array

    annotated(X).write_h5ad(tmp_path / "counts.h5ad")
    backed = anndata.read_h5ad(tmp_path / "counts.h5ad", backed="r+")
    assert_default_recipe(ea.cells.pca(backed, 4), X)
    assert_default_recipe(ea.cells.pca(backed[10:], 4), X[10:])
    lazy = dask.array.from_array(X, (25, 40)).map_blocks(sparse.csr_matrix)
    for source in (annotated(X).to_df(), annotated(lazy, dense=True), sparse.coo_array(X)):
        assert_default_recipe(ea.cells.pca(source, 4), X)


@pytest.mark.parametrize("stored", [False, True])
def test_counts_are_found_in_a_layer_or_in_raw(tmp_path, stored):
    def fitted(adata, **options):
        adata.write_h5ad(tmp_path / "input.h5ad")
        return ea.cells.pca(tmp_path / "input.h5ad" if stored else adata, 4, **options)

    layered = annotated(logged(X[::-1]), layers={"counts": sparse.csr_matrix(X), "spliced": X // 2})
    fit = fitted(layered)
    assert "layer 'counts'" in repr(fit)
    assert_default_recipe(fit, X)
    assert_default_recipe(fitted(layered, layer="spliced"), X // 2)
    assert_default_recipe(fitted(layered, layer="X"), X[::-1])
    layered.X = None
    assert_default_recipe(fitted(layered), X)
    subset = annotated(scaled(logged(X))[:, :10], dense=True)
    subset.raw = annotated(X)
    for options in ({}, {"use_raw": True}, {"layer": "raw"}):
        assert_default_recipe(fitted(subset, **options), X)


def test_the_oldest_h5ad_layout(tmp_path):
    matrix = sparse.csr_matrix(X)
    with h5py.File(tmp_path / "old.h5ad", "w") as file:
        file["X/data"], file["X/indices"], file["X/indptr"] = matrix.data, matrix.indices, matrix.indptr
        file["X"].attrs.update(h5sparse_format="csr", h5sparse_shape=X.shape)
        file["obs"] = np.array([(f"c{i}", i % 2) for i in range(60)], [("index", "S4"), ("donor", "i1")])
        file["var"] = np.array([(f"g{j}",) for j in range(40)], [("index", "S4")])
        file["uns/donor_categories"] = np.array([b"a", b"b"])
    fit = ea.cells.pca(tmp_path / "old.h5ad", 4)
    assert_default_recipe(fit, X)
    assert list(fit.annotations()["donor"][:3]) == ["a", "b", "a"]


def test_tenx_files_of_both_versions(tmp_path):
    geo = write_market(tmp_path / "geo", X, prefix="GSM1_")
    write_market(tmp_path / "v2" / "hg19", X, version=2)
    for source in (geo, geo / "GSM1_matrix.mtx.gz", tmp_path / "v2", write_tenx(tmp_path / "v2.h5", X, ["hg19"])):
        assert_default_recipe(ea.cells.pca(source, 4), X)
    for source in (write_market(tmp_path / "v3", X, antibodies=3), write_tenx(tmp_path / "v3.h5", X, antibodies=3)):
        assert_default_recipe(ea.cells.pca(source, 4), X[:, :-3])
    with pytest.raises(ea.InputError, match="which genes are of 'mm10'"):
        ea.cells.pca(geo, genome="mm10")
    both = write_tenx(tmp_path / "both.h5", X, ["hg19", "mm10"])
    assert_default_recipe(ea.cells.pca(both, 4, genome="mm10"), X)
    with pytest.raises(ea.InputError, match="one of: hg19, mm10"):
        ea.cells.pca(both)


def test_what_is_not_stored_by_cell_goes_through_a_temporary_file(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.setattr("eigenaxis.cells.counts.stores.PIECE", 1000)
    tall = counts(400, 40)
    for source in (sparse.csc_array(tall), write_market(tmp_path / "v3", tall)):
        fit = ea.cells.pca(source, 4, memory="200kB")
        assert len(fit.dataset.counts.parts) > 2
        assert list(tmp_path.glob("eigenaxis-*"))
        assert_default_recipe(fit, tall)
    del fit
    gc.collect()
    assert not list(tmp_path.glob("eigenaxis-*"))


def test_several_inputs_join_on_their_shared_genes(tmp_path):
    second = annotated(X[20:])[:, np.arange(38)[::-1]].copy()
    second.var_names = [f"other{j}" for j in range(38)]
    second.write_h5ad(tmp_path / "b.h5ad")
    inputs = [write_tenx(tmp_path / "a.h5", X[:20]), tmp_path / "b.h5ad"]
    fit = ea.cells.pca(inputs, 4)
    assert_default_recipe(fit, X[:, :38])
    assert list(fit.barcodes[[0, 20]]) == ["cell0-a", "cell0-b"]
    assert list(fit.annotations()["type"][[0, 20]]) == [None, "T"]
    np.testing.assert_allclose(fit.project(*inputs).scores, fit.scores, atol=1e-4)
    by_file = ea.cells.pca(inputs, 4, n_top_genes=10, batch_key="file")
    assert by_file.selection.statistics["highly_variable_nbatches"].max() == 2
    with pytest.raises(ea.InputError, match="given twice"):
        ea.cells.pca([inputs[0], inputs[0]])
    with pytest.raises(ea.InputError, match="counts for all"):
        ea.cells.pca([inputs[0], annotated(logged(X))])


@given(
    st.sampled_from(["<f4", ">f8", "<i8", "u1", ">i2"]),
    st.none() | st.integers(1, 60),
    st.booleans(),
    st.booleans(),
    st.tuples(st.integers(0, 60), st.integers(0, 60)),
)
def test_direct_reading_equals_h5pys(tmp_path_factory, dtype, chunk, packed, shuffle, ends):
    values, span = np.random.default_rng(0).integers(0, 250, 60).astype(dtype), slice(*sorted(ends))
    with h5py.File(tmp_path_factory.mktemp("direct") / "array.h5", "w") as file:
        options = {"chunks": chunk and (chunk,), "compression": "gzip" if packed else None, "shuffle": shuffle}
        array = detached(file.create_dataset("values", data=values, **options))
    assert (type(array) is StoredArray) == (shuffle and not packed)
    assert np.array_equal(array[span], values[span])


@given(st.integers(0, 99), st.sampled_from(["\n", "\r\n", "\n\n"]), st.sampled_from([" ", "\t", "  "]), st.booleans())
def test_matrix_market_as_people_write_it(tmp_path_factory, seed, newline, space, by_cell):
    folder = write_market(tmp_path_factory.mktemp("market"), X, version=2)
    stored = sparse.coo_array(X if by_cell else X.T)
    entries = np.random.default_rng(seed).permutation(np.column_stack([stored.row + 1, stored.col + 1, stored.data]))
    lines = [space.join([str(row), str(column), f"{value:.6e}"]) for row, column, value in entries]
    head = [
        "%%MatrixMarket matrix coordinate real general",
        "% made",
        f"{stored.shape[0]} {stored.shape[1]} {stored.nnz}",
    ]
    (folder / "matrix.mtx").write_bytes(newline.join(head + lines).encode())
    assert_default_recipe(ea.cells.pca(folder, 2), X)


@pytest.mark.parametrize("dense", [False, True])
@pytest.mark.parametrize("symmetry", ["general", "symmetric", "skew-symmetric"])
def test_every_kind_of_matrix_market(tmp_path, dense, symmetry):
    square = X[:40] + {"general": 0.5, "symmetric": 1, "skew-symmetric": -1}[symmetry] * X[:40].T
    io.mmwrite(tmp_path / "square.mtx", square if dense else sparse.coo_array(square), symmetry=symmetry)
    assert np.array_equal(sparse.coo_array(read_market(tmp_path / "square.mtx")).toarray(), square)


def test_dense_and_pattern_matrix_market_as_counts(tmp_path):
    io.mmwrite(write_market(tmp_path, X, version=2) / "matrix.mtx", X.T)
    assert_default_recipe(ea.cells.pca(tmp_path, 2), X)
    io.mmwrite(tmp_path / "matrix.mtx", sparse.coo_array(X.T), field="pattern")
    assert_default_recipe(ea.cells.pca(tmp_path, 2), 1 * (X > 0))


@given(
    st.sampled_from(["matrix.mtx", "genes.tsv", "barcodes.tsv"]), st.floats(0, 1), st.binary(max_size=6), st.booleans()
)
def test_damage_to_text_is_refused_or_harmless(tmp_path_factory, name, where, junk, cut):
    path = write_market(tmp_path_factory.mktemp("market"), X[:8], version=2) / name
    content = path.read_bytes()
    place = int(where * len(content))
    path.write_bytes(content[:place] + junk + (b"" if cut else content[place:]))
    try:
        assert np.isfinite(ea.cells.pca(path.parent, 2).scores).all()
    except ea.InputError as error:
        assert str(path.parent) in str(error)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("content", [None, b"junk" * 9])
def test_a_lost_or_spoiled_zarr_chunk_is_refused(tmp_path, content):
    import zarr

    annotated(X).write_zarr(tmp_path)
    group = zarr.open_group(tmp_path, use_consolidated=False)["X"]
    group.create_array("data", data=group["data"][:], chunks=(300,), overwrite=True)
    chunk = next(path for path in (tmp_path / "X/data").rglob("2") if path.is_file())
    chunk.write_bytes(content) if content else chunk.unlink()
    with pytest.raises(ea.InputError, match="is damaged"):
        ea.cells.pca(tmp_path)


def test_a_spoiled_hdf5_chunk_is_refused(tmp_path):
    path = write_tenx(tmp_path / "v3.h5", X)
    with h5py.File(path, "r+") as file:
        file["matrix/data"].id.write_direct_chunk((500,), b"junk" * 9)
    with pytest.raises(ea.InputError, match="does not inflate"):
        ea.cells.pca(path)


def _spoil(path, key, change):
    with h5py.File(path, "r+") as file:
        stored = file[key]  # Later versions of anndata keep names in a group, beside a mask.
        values = change((stored["values"] if isinstance(stored, h5py.Group) else stored)[...])
        del file[key]
        file[key] = values


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda path: path.write_bytes(b""), "is empty"),
        (lambda path: path.write_bytes(path.read_bytes()[:9000]), "is damaged"),
        (lambda path: path.write_text("gene,cell1\nCD3E,4\n"), "neither HDF5 nor Matrix Market"),
        (lambda path: path.write_bytes(gzip.compress(path.read_bytes())), "gunzip"),
        (lambda path: h5py.File(path, "w").close(), "neither an AnnData nor"),
        (lambda path: path.unlink(), "does not exist"),
        (lambda path: _spoil(path, "X/indices", lambda old: old + 1), "point outside"),
        (lambda path: _spoil(path, "X/indices", lambda old: old - 1), "point outside"),
        (lambda path: _spoil(path, "X/indices", lambda old: np.int64(old) + 2**32), "point outside"),
        (lambda path: _spoil(path, "X/indptr", lambda old: old[::-1]), "indptr"),
        (lambda path: _spoil(path, "X/data", lambda old: old[:-1]), "indptr"),
        (lambda path: _spoil(path, "X/data", lambda old: 0 * old), "only zeros"),
        (lambda path: _spoil(path, "obs/_index", lambda old: old[1:].astype("S")), "59 rows"),
        (lambda path: h5py.File(path, "r+")["X"].attrs.create("shape", (10**12, 40)), "Fit a sample"),
        (lambda path: h5py.File(path, "r+")["X"].attrs.create("shape", (60, 10**10)), "at most 5,000,000 genes"),
    ],
)
def test_bad_files_are_refused_by_the_command(tmp_path, cli, damage, message):
    annotated(X).write_h5ad(path := tmp_path / "input.h5ad")
    damage(path)
    printed = cli("cells", path, "-o", tmp_path / "out", status=2)
    assert message in printed and "input.h5ad" in printed
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("40 60 2\n1 1 5\n", "ends after 1 of its 2"),
        ("40 60 1\n1 1 5\n2 2 5\n", "more than the 1"),
        ("40 60 1\n41 1 5\n", "is damaged"),
        ("40 60 1\n1 1 1,5\n", "not three numbers"),
        ("40 60 2\n1 1 1 7\n2 2 2\n", "three numbers"),
        ("40 61 1\n1 1 5\n", "belong together"),
        ("40 999999999999999 1\n1 1 5\n", "Fit a sample"),
    ],
)
def test_bad_matrix_market_files_are_refused(tmp_path, body, message):
    write_market(tmp_path, X, version=2)
    (tmp_path / "matrix.mtx").write_text("%%MatrixMarket matrix coordinate integer general\n" + body)
    with pytest.raises(ea.InputError, match=message):
        ea.cells.pca(tmp_path)
