"""The page: what it says, which results it serves, and that it works in a browser."""

import base64
import json
import re
import shutil
import subprocess
from xml.etree import ElementTree

import numpy as np
import pytest

import eigenaxis as ea
from eigenaxis.report.compose import fit_page, projection_page

rng = np.random.default_rng(0)
SIZE = rng.standard_normal(200)
NOISE = rng.standard_normal((200, 5))
X = NOISE + 3 * np.outer(SIZE, [1, 1, -1, 0, 0])
COLUMNS = dict(zip(["length", "mass", "speed", "hue", "age"], X.T, strict=True))
MARKUP = "</script><img src=x onerror=document.title='run'>"


def explorer_data(page):
    return json.loads(re.search(r'id="explorer-data">(.*?)</script>', page)[1])


def test_the_opening_says_what_was_found():
    page = fit_page(ea.table.pca(COLUMNS | {"site": np.ones(200), "kind": np.where(SIZE > 0, "big", "small")}))
    share = np.linalg.eigvalsh(np.corrcoef(X.T))[-1] / 5
    assert f"1 component stands above the noise, and explains {share:.1%} of the variance." in page
    assert re.search("PC1 .* rises with (length and mass|mass and length), and falls with speed.", page)
    assert "Dropped 1 column: constant (site)." in page
    assert f"eigenaxis {ea.__version__}" in page
    assert page.count("<figure") == 8


@pytest.mark.parametrize(
    ("make", "sentence", "explores"),
    [
        (lambda: ea.table.pca(np.linalg.qr(NOISE)[0], "auto"), "No component stands above the noise", False),
        (lambda: ea.table.pca(COLUMNS, 1), "1 component stands", True),
        (lambda: ea.table.pca(X[:2, :1]), "2 rows and 1 column", True),
        (lambda: ea.pca(np.ones((5, 3))), "Nothing in the data varies", False),
        (lambda: ea.table.pca(COLUMNS, 2, method="kernel"), "Kernel principal components", True),
        (lambda: ea.table.pca(rng.laplace(size=(300, 3)), method="ica"), "Independent components", True),
    ],
)
def test_every_kind_of_result_has_a_page(make, sentence, explores, tmp_path):
    fit = make()
    page = fit_page(fit)
    assert sentence in page
    assert ('id="explorer-data"' in page) == explores
    fit.save(tmp_path / "model.npz", scores=False)
    loaded = ea.load(tmp_path / "model.npz")
    assert sentence in fit_page(loaded)
    assert "3 new rows were placed" in projection_page(loaded.project(X[:3, : fit.model.n_columns]))


def test_a_million_rows_give_a_small_page():
    big = rng.standard_normal((1_000_000, 3), np.float32)
    big[123_456] = 50
    page = fit_page(ea.pca(big))
    assert len(page) < 7_000_000
    assert "row 123457" in explorer_data(page)["names"]


@pytest.fixture(scope="module")
def marked_up():
    names = [f"{row} <b>{MARKUP[:20]}" for row in range(200)]
    groups = np.where(SIZE > 0, "<i>$x^$", "股\x1b寂")
    return fit_page(ea.table.pca({"name": names, MARKUP: X[:, 0], **COLUMNS, "<u>kind": groups}, 3, rotate="varimax"))


def test_names_stay_text(marked_up):
    assert "<img src=x" not in marked_up
    assert not re.search(r'(src|href)="(?!data:|#)', marked_up.split("<script>")[0])
    figures = [
        ElementTree.fromstring(base64.b64decode(data))
        for data in re.findall(r"svg\+xml;base64,([^\"]*)\" alt", marked_up)
    ]
    assert {"<i>$x^$", "股 寂"} <= {text for figure in figures for text in figure.itertext()}


def test_the_explorer_works_in_a_browser(marked_up, tmp_path):
    if not (browser := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("Chromium is not installed")
    use = """<script>
    const menu = document.getElementById("explorer-y");
    menu.value = 2;
    menu.dispatchEvent(new Event("change"));
    setTimeout(() => Plotly.Fx.hover("explorer", [{ curveNumber: 0, pointNumber: 0 }]), 500);
    </script>"""
    (path := tmp_path / "report.html").write_text(marked_up + use, encoding="utf-8")
    flags = ["--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking", "--dump-dom"]
    command = [browser, *flags, "--virtual-time-budget=2000", f"--user-data-dir={tmp_path / 'profile'}", path.as_uri()]
    page = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=180, check=True).stdout
    drawn = page[page.index('<div id="explorer"') : page.index('id="explorer-data"')]
    assert drawn.count('class="point"') == 200
    assert re.search(r'class="ytitle"[^>]*>PC3 \(', drawn)
    assert f">{np.argmax(SIZE > 0)} &lt;b&gt;&lt;/script&gt;" in drawn
    assert "<title>Principal components</title>" in page
