"""Every format gives the calls that were written, and a damaged file gets a message."""

import gzip
import re
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import eigenaxis as ea
from eigenaxis.genetics.formats.opening import open_panel
from tests.genetics.files import Genotypes, counted, plink2, populations

FORMATS = ["bed", "vcf", "vcf.gz", "bcf", "raw bcf", "pgen", "text", "GENO", "TGENO"]


def dosages_in(source, memory=None):
    return np.array([2, np.nan, 1, 0])[open_panel(source, memory).calls.read().codes().T]


def to_bcf(vcf):
    cyvcf2 = pytest.importorskip("cyvcf2")
    records = cyvcf2.VCF(str(vcf))
    writer = cyvcf2.Writer(str(vcf.with_suffix(".bcf")), records, "wb")
    for record in records:
        writer.write_record(record)
    writer.close()
    return vcf.with_suffix(".bcf")


def to_pgen(data, prefix):
    pgenlib = pytest.importorskip("pgenlib")
    with pgenlib.PgenWriter(bytes(prefix.with_suffix(".pgen")), len(data.ids), len(data.names), False) as writer:
        writer.append_biallelic_batch(np.ascontiguousarray(data.calls([0, 1, 2, -9]), np.int8))
    prefix.with_suffix(".psam").write_text("\n".join(["#IID\tSEX", *(f"{name}\tNA" for name in data.ids)]))
    sites = (f"{c}\t{at}\t{name}\t{b}\t{a}" for c, name, at, a, b in data.sites())
    prefix.with_suffix(".pvar").write_text("\n".join(["##source=test", "#CHROM\tPOS\tID\tREF\tALT", *sites]))
    return prefix.with_suffix(".pgen")


def write(data, prefix, layout):
    if layout in ("vcf", "vcf.gz"):
        return data.vcf(prefix.with_suffix(f".{layout}"))
    if layout == "bcf":
        return to_bcf(data.vcf(prefix.with_suffix(".vcf")))
    if layout == "raw bcf":
        path = write(data, prefix, "bcf")
        path.write_bytes(gzip.decompress(path.read_bytes()))
        return path
    if layout == "pgen":
        return to_pgen(data, prefix)
    return data.bed(prefix) if layout == "bed" else data.geno(prefix, layout)


@pytest.mark.parametrize("memory", [None, 100_000])
@pytest.mark.parametrize("layout", FORMATS)
def test_each_format_gives_the_calls(tmp_path, layout, memory):
    data = populations(203, 600, missing=0.05)
    data.ids[0], data.names[1], data.chromosomes[:150] = "é" + "x" * 300, "v" * 3000, "scaffold_12.1"
    path = write(data, tmp_path / "a", layout)
    panel = open_panel(path, memory)
    np.testing.assert_array_equal(dosages_in(path, memory), data.dosages)
    assert list(panel.samples.ids) == list(data.ids)
    assert panel.variants.select("chromosome", "id", "position", "counted", "other").rows() == list(data.sites())


CALLS = {"0/0": 0, "0|0": 0, "0/1": 1, "1|0": 1, "1/1": 2, "1|1": 2, "0": 0, "1": 2}
GAPS = ["./.", ".|.", ".", "0/.", ".|1"]


@given(st.integers(1, 40), st.integers(0, 999), st.sampled_from([0, 0.05, 1]), st.booleans(), st.booleans())
def test_vcf_calls_in_any_mix(tmp_path_factory, samples, seed, odd_share, depth, windows):
    rng, path = np.random.default_rng(seed), tmp_path_factory.mktemp("vcf") / "a.vcf"
    odd, plain = (rng.choice(choices, (9, samples)) for choices in ([*CALLS, *GAPS], list(CALLS)[:6]))
    calls = np.where(rng.random(odd.shape) < odd_share, odd, plain)
    expected = np.vectorize(lambda call: CALLS.get(call, np.nan), [float])(calls.T)
    Genotypes.of(expected).vcf(path, calls + ":12" * depth, "GT" + ":DP" * depth)
    for source in (path, to_bcf(path)):
        if windows:
            path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
        np.testing.assert_array_equal(dosages_in(source), expected)
        assert counted(open_panel(source, None), "only one of two") == np.isin(calls, GAPS[3:]).sum()


@pytest.mark.parametrize("layout", ["vcf", "bcf", "pgen", "pgen zst"])
def test_multiallelic_sites_are_dropped_and_counted(tmp_path, layout):
    data = populations(30, 20)
    calls = data.calls(["0/0", "0/1", "1/1", "./."])
    data.counted[3], calls[3, :5] = "C,A", "1/2"
    path = data.vcf(tmp_path / "a.vcf", calls)
    if layout.startswith("pgen"):
        pytest.importorskip("pgenlib")
        plink2("--vcf", path, "--make-pgen", *["vzs"] * ("zst" in layout), "--out", tmp_path / "b")
    path = {"vcf": lambda: path, "bcf": lambda: to_bcf(path)}.get(layout, lambda: tmp_path / "b")()
    np.testing.assert_array_equal(dosages_in(path), np.delete(data.dosages, 3, axis=1))
    assert counted(open_panel(path, None), "more than two alleles") == 1


def test_bcf_with_a_rich_header_and_odd_records(tmp_path):
    data = populations(6, 8, missing=0)
    calls = data.calls(["0/0", "0/1", "1/1"]).astype(object)
    data.counted[2], calls[2, 0] = ",".join("A" * size for size in range(1, 200)), "0/199"  # Needs 16 bits.
    data.counted[3], calls[3], data.dosages[:, 3] = ".", "0/0", 0
    data.names[4], calls[5, 1], data.dosages[1, 5] = ".", "././.", np.nan
    path = data.vcf(tmp_path / "a.vcf", calls + ":300", "GT:DP")
    extra = "".join(f'##INFO=<ID=I{at},Number=1,Type=Float,Description="a,ID=GT,IDX=1">\n' for at in range(200))
    text = path.read_text().replace("##contig", extra + "##contig=<ID=unused>\n##contig", 1)
    path.write_text(text.replace("\t.\tGT", "\tI7=0.5\tGT"))
    binary = to_bcf(path)
    for source in (binary, binary.with_name("b.vcf.gz")):  # The content decides, not the name.
        source.write_bytes(binary.read_bytes())
        np.testing.assert_array_equal(dosages_in(source), np.delete(data.dosages, 2, axis=1))
        assert open_panel(source, None).variants.equals(open_panel(path, None).variants)
    calls[6, 4] = "0/0/1"
    with pytest.raises(ea.InputError, match="record 7: s4 has a call with over two alleles"):
        open_panel(to_bcf(data.vcf(path, calls)), None)


def test_one_file_a_chromosome(tmp_path):
    data = populations(21, 120)
    data.chromosomes = np.repeat(np.array(["1", "2", "10"], object), 40)
    paths = [
        data.variants(slice(40)).vcf(tmp_path / "chr1.vcf.gz"),
        data.variants(slice(40, 80)).bed(tmp_path / "chr2"),
    ]
    paths.append(data.variants(slice(80, 120)).samples(slice(None, None, -1)).vcf(tmp_path / "chr10.vcf"))
    for source in (paths[::-1], tmp_path, tmp_path / "chr*"):
        np.testing.assert_array_equal(dosages_in(source), data.dosages)
    with pytest.raises(ea.InputError, match=r"both hold 1:1000"):
        dosages_in([*paths, data.bed(tmp_path / "whole")])
    with pytest.raises(ea.InputError, match=r"fewer.bed has 20 samples .* differ in s20"):
        dosages_in([paths[0], data.samples(slice(20)).bed(tmp_path / "fewer")])


def test_lists_as_people_save_them(tmp_path):
    data = populations(9, 12)
    path = data.bed(tmp_path / "a")
    bim, fam = path.with_suffix(".bim"), path.with_suffix(".fam")
    bim.write_bytes(b"\xef\xbb\xbf" + bim.read_bytes().replace(b"\t", b"  ").replace(b"\n", b" \r\n\r\n"))
    fam.write_text("\n" + fam.read_text().replace(" 0 ", "\t0 ").rstrip())
    panel = open_panel(bim, None)
    assert list(panel.samples.ids) == list(data.ids) and panel.variants["position"].to_list() == list(data.positions)


@pytest.mark.parametrize("layout", FORMATS)
def test_a_truncated_file_is_named_with_its_record(tmp_path, cli, layout):
    path = write(populations(203, 500), tmp_path / "cut", layout)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    assert re.search(rf"{path.name}.*record \d", cli("genetics", path, "-o", tmp_path / "out", status=2))
    path.write_bytes(b"")
    assert "is empty" in cli("genetics", path, "-o", tmp_path / "out", status=2)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("layout", "suffix"),
    [("bed", ".fam"), ("bed", ".bim"), ("pgen", ".psam"), ("text", ".ind"), ("text", ".snp"), ("GENO", ".snp")],
)
@pytest.mark.parametrize("extra", [False, True])
def test_a_list_that_is_one_line_off_is_refused(tmp_path, layout, suffix, extra):
    path = write(populations(42, 300), tmp_path / "a", layout)
    lines = path.with_suffix(suffix).read_text().splitlines()
    path.with_suffix(suffix).write_text("\n".join([*lines, lines[-1]] if extra else lines[:-1]))
    with pytest.raises(ea.InputError, match=rf"{path.name}.*{suffix}"):
        open_panel(path, None)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("0/2", "s4 has the call '0/2', but ALT"),
        ("0/0/1", "over two alleles"),
        ("A/A", "'A/A'"),
        ("0/0\t0/0", "has 20 fields"),
    ],
)
def test_a_bad_call_is_named(tmp_path, call, message):
    data = populations(10, 8, missing=0)
    calls = data.calls(["0/0", "0/1", "1/1", "./."]).astype(object)
    calls[5, 4] = call
    with pytest.raises(ea.InputError, match=rf"a.vcf, line 14 \(record 6, 3:6000\).*{message}"):
        open_panel(data.vcf(tmp_path / "a.vcf", calls), None)


def test_a_cut_that_leaves_valid_text_is_noticed(tmp_path):
    path = populations(10, 8, missing=0).vcf(tmp_path / "a.vcf")
    text = path.read_bytes()
    path.write_bytes(text[:-3])
    with pytest.raises(ea.InputError, match="record 8"):
        open_panel(path, None)
    member = gzip.compress(text)
    path.write_bytes(b"\x1f\x8b\x08\x04" + member[4:10] + b"\x06\x00BC\x02\x00\x00\x00" + member[10:])
    with pytest.raises(ea.InputError, match="closing block"):
        open_panel(path, None)


@pytest.mark.parametrize(
    ("layout", "suffix"),
    [
        ("bed", ".bim"),
        ("bed", ".fam"),
        ("vcf", ".vcf"),
        ("raw bcf", ".bcf"),
        ("text", ".geno"),
        ("GENO", ".geno"),
        ("pgen", ".pvar"),
        ("pgen", ".psam"),
    ],
)
@given(
    st.lists(
        st.tuples(st.floats(0, 1), st.integers(0, 9), st.binary(max_size=3) | st.sampled_from([b"\t", b"\n"])),
        max_size=3,
    )
)
def test_any_damage_gives_calls_or_a_message(tmp_path_factory, layout, suffix, edits):
    path = write(populations(9, 30), tmp_path_factory.mktemp("damage") / "a", layout)
    content = bytearray(path.with_suffix(suffix).read_bytes())
    for place, length, new in edits:
        content[int(place * len(content)) : int(place * len(content)) + length] = new
    path.with_suffix(suffix).write_bytes(content)
    with suppress(ea.InputError):
        panel = open_panel(path, None)
        assert dosages_in(path).shape == (len(panel.samples), len(panel.variants))


@pytest.mark.parametrize("part", ["bim", "geno", "vcf", "vcf header"])
def test_endless_blank_lines_are_refused(tmp_path, part):
    data, prefix = populations(12, 40), tmp_path / "a"
    path = {"bim": data.bed, "geno": data.geno}.get(part, lambda _: data.vcf(tmp_path / "a.vcf"))(prefix)
    with prefix.with_suffix("." + part.split()[0]).open("wb" if "header" in part else "ab") as file:
        file.write(b"\n" * 2**24)
    with pytest.raises(ea.InputError, match=r"blank lines|line 1,000 is not"):
        ea.genetics.pca(path)


def test_a_variant_list_beyond_memory_is_refused_unread(tmp_path, monkeypatch):
    monkeypatch.setattr("eigenaxis.genetics.formats.columns.available_memory", lambda: 3000)
    with pytest.raises(ea.InputError, match=r"a\.bim holds over"):
        ea.genetics.pca(populations(12, 400).bed(tmp_path / "a"))


def test_an_unfinished_download_is_refused(tmp_path):
    path = populations(12, 40).vcf(tmp_path / "a.vcf.gz")
    path.write_bytes(path.read_bytes() + bytes(2**17))
    with pytest.raises(ea.InputError, match="ends in zeros"):
        ea.genetics.pca(path)
