"""The README's and the docs' examples, and the notebooks, run as written."""

import inspect
import json
import re
import shlex
import shutil
import sys
from operator import attrgetter
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient
from typer.main import get_command

import bayesweep
from bayesweep.cli import app
from bayesweep.study import limits

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r'^```(\w+)(?: title="([^"]+)")?\n(.*?)^```', re.MULTILINE | re.DOTALL)
NOT_RUN = ("make ", "pip ", "git ", "cd ")  # CI runs these its own way
TOOLS = {"c": "cc", "r": "Rscript"}  # that a block in this language needs
# These pages start new interpreters, as a user does. The others' are forked, with imports done.
AFRESH = ("README.md", "commands.md")
RUN_EXAMPLE = "import runpy, sys; runpy.run_path('example.py', run_name='__main__'); sys.exit()"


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
    needed = {TOOLS[language] for language, *_ in blocks(page) if language in TOOLS}
    if missing := sorted(each for each in needed if not shutil.which(each)):
        pytest.skip(f"needs {', '.join(missing)}")
    script, is_afresh = "", page.name in AFRESH
    for language, title, text in blocks(page):
        if title:
            project.write(title, text)
        elif language == "python":
            script += text
        else:
            for line in text.replace("\\\n", "").splitlines():
                words = shlex.split(line, comments=True)
                if words and not line.startswith(NOT_RUN):
                    ours = Path(sys.executable).with_name(words[0])
                    command = [words[0] if words[0] in needed else ours]
                    if words[0] == "bayesweep" and not is_afresh:
                        command = None
                    project.cli(*words[1:], command=command, expect=int("exits with 1" in line))
    if script and is_afresh:
        project.cli(project.write("example.py", script), command=[sys.executable])
    elif script:
        project.write("example.py", script)
        project.cli(prelude=RUN_EXAMPLE)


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
    for name in (
        "ROWS",
        "ADAPTIVE",
        "HYPERPARAMETERS",
        "POINTS",
        "AXIS_VALUES",
        "MODELS",
        "STATISTICS",
        "YAML_VALUES",
    ):
        assert f" {getattr(limits, 'MAX_' + name):,} " in page


def documented(heading):
    """The names in the first column of a table in the Python page, with any arguments."""
    section = (
        (ROOT / "docs/commands.md").read_text().split(f"\n### {heading}\n")[1].split("\n##")[0]
    )
    cells = re.findall(r"^\| (`.*?`) \|", section, re.MULTILINE)
    return dict(re.findall(r"`([\w.]+)(\(.*?\))?`", " ".join(cells)))


def public(owner):
    return {name for name in dir(owner) if name[0] != "_"}


@pytest.mark.parametrize("heading", ["bayesweep", "Run"])
def test_the_public_names_and_arguments_are_the_documented_ones(heading):
    owner, names = getattr(bayesweep, heading, bayesweep), public(bayesweep.Run)
    if owner is bayesweep:
        names = {*bayesweep.__all__, *(f"Study.{name}" for name in public(bayesweep.Study))}
        names.remove("Run")  # it has its own table
    assert documented(heading).keys() == names
    for name, arguments in documented(heading).items():
        found = attrgetter(name)(owner)
        if arguments:
            real = [each for each in inspect.signature(found).parameters if each != "self"]
            assert re.findall(r"(?:\(|, )\**(\w+)", arguments) == real, name


def test_the_commands_and_options_are_the_documented_ones():
    page, commands = (ROOT / "docs/commands.md").read_text(), get_command(app).commands
    page = page.split("\n## Python\n")[0]
    assert set(re.findall(r"^\| `([a-z]+)[ `]", page, re.MULTILINE)) == commands.keys()
    options = {
        word
        for command in commands.values()
        for each in command.params
        for word in each.opts + each.secondary_opts
        if word.startswith("--") and not each.hidden
    }
    assert set(re.findall(r"(?<![\w-])--[a-z][\w-]+", page)) - {"--help", "--version"} == options


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "shown"),
    [
        ("first-comparison", "joint"),
        ("aliens", "perseveration"),
        ("baboons", "307"),
        ("learning", "habit"),
    ],
)
def test_notebooks_run(name, shown, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=":")
    notebook = nbformat.read(ROOT / f"notebooks/{name}.ipynb", as_version=4)
    NotebookClient(notebook, timeout=600, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = json.dumps([cell.get("outputs", []) for cell in notebook.cells])
    for expected in ("<progress", "<table", "image/png", shown):
        assert expected in outputs
