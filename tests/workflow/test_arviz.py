"""Posterior draws, opened in ArviZ itself."""

import arviz as az
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from matplotlib import pyplot
from scipy.special import betaln

import bayesweep
from bayesweep import InputError
from bayesweep.estimates.weighted_draws import WeightedDraws
from coins import COINS, UNIT

MODELS = """
    class Sided(Coin):
        def __init__(self, rng, size, p, side):
            super().__init__(rng, size, np.where(side == "heads", p, p / 2))
"""
# ArviZ 1 takes a tree as it is. Python 3.11 gets 0.23, which has to convert it.
opened = getattr(az, "from_datatree", lambda tree: tree)
YS = np.array([1] * 21 + [0] * 9)


def test_summary_a_plot_and_loo(project, client):
    project.write("models.py", COINS + MODELS)
    pd.DataFrame({"y": YS}).to_csv("trials.csv", index=False)
    models = {
        name: {"simulator": f"models.py:{name}", "parameters": {"p": UNIT}}
        for name in ("Coin", "Sided", "Simulated")
    }
    models["Sided"]["parameters"]["side"] = {"grid": ["heads", "tails"]}
    study = bayesweep.Study(data={"file": "trials.csv", "responses": "y"}, models=models)
    evidence = bayesweep.run(study, "run", client=client, report=False).compare()

    draws = opened(evidence.posterior("Sided", log_likelihood=True))
    summary = az.summary(draws, round_to="none")
    own = evidence.posteriors.query("model == 'Sided'").set_index("parameter")["mean"]
    assert summary["mean"][["p", "side[tails]"]].tolist() == pytest.approx(
        own[["p", "side=tails"]].tolist(), abs=0.005
    )
    az.plot_forest(draws, combined=True)
    assert pyplot.gcf().axes
    pyplot.close("all")

    loo = az.loo(opened(evidence.posterior("Coin", log_likelihood=True)))
    exact = 21 * (betaln(22, 10) - betaln(21, 10)) + 9 * (betaln(22, 10) - betaln(22, 9))
    assert (loo.elpd_loo if "elpd_loo" in dir(loo) else loo.elpd) == pytest.approx(exact, abs=0.15)
    with pytest.raises(InputError, match="noise would bias LOO"):
        evidence.posterior("Simulated", log_likelihood=True)


@pytest.mark.parametrize("spread", [0.3, 1.5, 2.5])
def test_its_diagnostics_do_not_overstate_the_effective_draws(spread):
    rng = np.random.default_rng(0)
    rows = WeightedDraws({"x": rng.normal(size=3000)}, rng.lognormal(0, spread, 3000), {})
    repeated = WeightedDraws({"x": rng.normal(size=3000)}, np.ones(3000), {}, worth=200 / spread)
    for each in rows, repeated:
        assert 0.4 < float(az.ess(opened(each.tree(4000)))["x"]) / each.effective < 1.25


@pytest.mark.slow
def test_no_dataset_loses_its_draws(project, client):
    def noisy(rng, mu):
        return {"x": rng.normal(mu, 0.1)}

    pd.DataFrame({"x": np.linspace(0.2, 0.8, 103)}).to_csv("observed.csv", index=False)
    models = {"m": {"simulator": noisy, "parameters": {"mu": UNIT}}}
    study = bayesweep.Study(draws=900, models=models, observed="observed.csv")
    bayesweep.run(study, "run", client=client, report=False)
    assert pd.read_csv("run/posteriors.csv")["mean"].tolist() == pytest.approx(
        np.linspace(0.2, 0.8, 103), abs=0.04
    )
    project.cli("compare", "run", "--out", "out")
    draws = xr.open_datatree("out/posteriors.zarr", engine="zarr", consolidated=False).m.posterior
    means = draws.mu.mean(["chain", "draw"])
    assert means.to_numpy() == pytest.approx(np.linspace(0.2, 0.8, 103), abs=0.04)
