"""Whole runs in which the search for a posterior meets what the checks could not see."""

import numpy as np
import pytest
from scipy.stats import multivariate_normal

import bayesweep

MODELS = """
    from pathlib import Path
    import numpy as np
    import bayesweep

    @bayesweep.trialwise
    class Edgy:
        # Only far out in its prior does it fail, or draw a trait of its own.
        def __init__(self, rng, size, mu):
            if Path("faulty").exists() and (mu > 4).any():
                raise ValueError("too far")
            self.mu = mu + (0.1 * rng.normal(size=size) if (mu > 4).any() else 0)

        def log_likelihood(self, rng, y):
            return -((y - self.mu) ** 2) / 2 - np.log(2 * np.pi) / 2
"""
STUDY = """
    data: {file: trials.csv, responses: [y]}
    models:
      edgy: {simulator: models.py:Edgy, parameters: {mu: {prior: normal, mean: 0, sd: 1}}}
"""
RESPONSES = np.linspace(3.6, 6.9, 30).round(3)


@pytest.mark.slow
def test_a_failed_search_is_replayed_and_retried_and_its_noise_is_observed(project, client):
    project.write("models.py", MODELS)
    project.write("trials.csv", "\n".join(["y", *map(str, RESPONSES)]))
    study, faulty = project.write("study.yaml", STUDY), project.write("faulty", "")
    failed = bayesweep.run(study, "run", client=client, report=False)
    (failure,) = failed.status()["failures"]
    assert "too far" in failure["message"] and not failed.status()["done"]
    assert "--retry-failed" in failed.compare().log_evidence.note[0]
    assert (
        "too far"
        in project.cli("replay", "run", "edgy", failure["examples"][0]["row"], expect=1).err
    )

    faulty.unlink()
    mended = bayesweep.run(study, "run", client=client, report=False, retry_failed=True)
    exact = multivariate_normal(cov=np.eye(30) + 1.01).logpdf(RESPONSES)
    assert mended.compare().log_evidence.log_evidence[0] == pytest.approx(exact, abs=0.1)
    assert mended.status()["state"] == "complete" and mended.table("edgy").copies.min() > 1
