"""The README's and the docs' examples, and the notebooks, run as written."""

import json
import re
import shlex
import sys
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

from bayesweep.study import limits

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r'^```(\w+)(?: title="([^"]+)")?\n(.*?)^```', re.MULTILINE | re.DOTALL)
NOT_RUN = ("make ", "pip ", "git ", "cd ")  # CI runs these its own way


def blocks(page):
    """A titled block is a file. Untitled `sh` and `python` blocks are run; `console` is not."""
    return [
        each for each in BLOCK.findall(page.read_text()) if each[1] or each[0] in ("sh", "python")
    ]


@pytest.mark.slow
@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page)], ids=lambda page: page.name
)
def test_examples_run(page, project):
    script = ""
    for language, title, text in blocks(page):
        if title:
            project.write(title, text)
        elif language == "python":
            script += text
        else:
            for line in text.replace("\\\n", "").splitlines():
                words = shlex.split(line, comments=True)
                if words and not line.startswith(NOT_RUN):
                    command = [Path(sys.executable).with_name(words[0])]
                    project.cli(*words[1:], command=command, expect=int("exits with 1" in line))
    if script:
        project.cli(project.write("example.py", script), command=[sys.executable])


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_the_stated_limits_are_the_real_ones():
    page = (ROOT / "docs/study-file.md").read_text()
    for name in ("ROWS", "POINTS", "AXIS_VALUES", "MODELS", "STATISTICS", "YAML_VALUES"):
        assert f" {getattr(limits, 'MAX_' + name):,} " in page


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "shown"),
    [("first-comparison", "joint"), ("aliens", "perseveration"), ("baboons", "307")],
)
def test_notebooks_run(name, shown, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=":")
    notebook = nbformat.read(ROOT / f"notebooks/{name}.ipynb", as_version=4)
    NotebookClient(notebook, timeout=600, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = json.dumps([cell.get("outputs", []) for cell in notebook.cells])
    for expected in ("<progress", "<table", "image/png", shown):
        assert expected in outputs
