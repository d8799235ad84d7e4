"""An estimator is one module and one line: nothing else knows it by name."""

import shutil
from types import SimpleNamespace

import pytest

import bayesweep
from bayesweep.estimates.intervals import Estimate
from bayesweep.inference.comparison import Comparison, Likelihood, Weighs
from bayesweep.inference.estimators import ESTIMATORS
from reductions import evidence_dataset, evidence_text


def toy(weighs):
    """Each model is seven times as likely as the one before."""

    def estimate(context):
        own = {
            model: Likelihood(Estimate(7.0**k, 0.99 * 7**k, 1.01 * 7**k))
            for k, model in enumerate(context.models)
        }
        return [
            Comparison(each.name, "x", "toy", "density", own) for each in context.request.observed
        ]

    return SimpleNamespace(
        TITLE="Toy", WEIGHS=weighs, method=lambda _: "We guessed.", estimate=estimate
    )


@pytest.mark.parametrize("weighs", Weighs)
def test_it_reaches_the_tables_and_the_terminal(awkward_run, monkeypatch, weighs):
    monkeypatch.setitem(ESTIMATORS, "toy", toy(weighs))
    evidence = awkward_run.compare()
    assert evidence.bayes_factors.query("estimator == 'toy'").bayes_factor.max() == 49
    assert evidence_dataset(evidence).bayes_factor.sel(estimator="toy").max() == 49
    assert any(f" {factor} [" in evidence_text(evidence) for factor in ("49", "0.0204"))
    assert ("toy" in set(evidence.model_probabilities.estimator)) == (weighs != Weighs.TAIL)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:the report lacks the panel")
def test_one_that_weighs_every_trial_leads_the_page(awkward_run, monkeypatch, tmp_path, text_of):
    monkeypatch.setitem(ESTIMATORS, "toy", toy(Weighs.TRIALS))
    text = text_of(bayesweep.open_run(shutil.copytree(awkward_run.path, tmp_path / "run")).report())
    assert "The trials give moderate evidence for fragile" in text
    assert "Every trial: x" in text and "We guessed." in text
