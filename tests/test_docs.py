"""Runs the examples of each page of the manual, in order, in an empty folder.

`<!-- data: FOLDER -->` links in the files of that reference folder. `<!-- not run: reason -->` skips the next block.
"""

import re
import shlex
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
STEP = re.compile(r"<!-- data: (\S+) -->|(<!-- not run:[^>]*-->\s*)?^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)


def steps(page):
    for folder, skipped, language, code in STEP.findall(page.read_text("utf-8")):
        if folder:
            yield "data", folder
        elif language == "python" and not skipped:
            yield "python", code
        elif language == "sh" and not skipped:
            lines = code.replace("\\\n", " ").splitlines()
            yield from (("command", line) for line in lines if line.startswith("eigenaxis "))


@pytest.mark.parametrize("page", [page for page in PAGES if any(steps(page))], ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch, cli, request):
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "example"}
    for kind, text in steps(page):
        if kind == "data":
            for file in (request.getfixturevalue("data") / text).iterdir():
                if not Path(file.name).exists():
                    Path(file.name).symlink_to(file)
        elif kind == "python":
            exec(compile(text, page.name, "exec"), names)
        else:
            words = shlex.split(text, comments=True)[1:]
            cli(*(match for word in words for match in ("*" in word and sorted(Path().glob(word))) or [word]))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#\s]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
