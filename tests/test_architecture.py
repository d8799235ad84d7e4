"""docs/architecture.md, followed as a new maintainer would."""

import os
import re
import shutil

import pandas as pd
import pytest
from scipy.stats import binom

from projects import COMMAND
from test_manual import PAGES, ROOT, blocks

PAGE = ROOT / "docs/architecture.md"


def register(package, module, name, registry, entry):
    assert f"`{entry}`" in PAGE.read_text()
    file = package / "__init__.py"
    opening = re.search(rf"(?m)^{registry}\b.*= [\[{{]", file.read_text())[0]
    line = f"from bayesweep.{module} import {name}\n{opening}{entry}"
    file.write_text(file.read_text().replace(opening, line))


@pytest.mark.slow
def test_the_toy_estimator_and_kind_give_the_exact_factor_in_a_report(project):
    shutil.copytree(ROOT / "pipeline", "pipeline")
    for _, title, text in blocks(PAGE):
        project.write(title, text)
    package = project.path / "pipeline/bayesweep"
    estimators, kinds = package / "inference/estimators", package / "simulators/kinds"
    register(estimators, "inference.estimators", "near", "ESTIMATORS", '"near": near,')
    register(kinds, "simulators.kinds.stepwise", "Stepwise", "KINDS", "Stepwise,")

    environment = os.environ | {"PYTHONPATH": str(package.parent)}
    ran = project.cli(
        "run", "coins.yaml", "--workers", 1, "--details", command=COMMAND, env=environment
    )

    exact = binom.pmf([11, 12, 13], 20, 0.5).sum() / (3 / 21)
    assert f" {exact:.2f} " in PAGE.read_text()
    factors = pd.read_csv("runs/coins/bayes_factors.csv").set_index(["estimator", "model"])
    near = factors.loc["near", "fair"]
    assert near.low < exact < near.high < 1.25 * near.low
    page = (project.path / "runs/coins/report.html").read_text()
    assert "Near matches count" in page
    # As the first of its equals it leads, so the other is named by its title.
    assert "Bayes factor: heads" in page and "Bayes factor: heads" in ran.out
    assert re.search(rf"\nheads\n +fair / bent +{near.bayes_factor:.2f} ", ran.out)
    assert len(re.findall(r"fair 0\.\d+ \[", ran.out)) == 1


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_source_files_that_a_page_names_exist(page):
    package = ROOT / "pipeline/bayesweep"
    tops = {each.name for root in (ROOT, package) for each in root.iterdir()}
    for path in re.findall(
        r"\b(?<![/.])\w+/[\w/]+\.py\b", re.sub(r'title=".*"', "", page.read_text())
    ):
        if path.partition("/")[0] in tops:
            assert (ROOT / path).is_file() or (package / path).is_file(), path
