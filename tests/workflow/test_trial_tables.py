"""What a fitted model says of each trial, its plays and its held-out score, against exact ones."""

import hidden_states
import numpy as np
import pandas as pd
import pytest
from exact_states import kalman
from scipy import stats
from scipy.special import betaln, digamma
from statsmodels.datasets import nile

import bayesweep
from bayesweep import InputError, plots
from bayesweep.study.bundled import CONF
from coins import COINS, UNIT

MODELS = """
    class Recording(Coin):
        total = 0

        def see(self, rng):
            return {"before": self.p * self.total, "pair": np.c_[self.p, -self.p], "odd": [1, 2, 3]}

        def learn(self, rng, y):
            self.total = self.total + y
            return {"error": y - self.p, "y": self.total}

    class Walk(Biased):
        last = 0

        def respond(self, rng):
            return {"y": rng.normal(self.last + self.p, 1, self.size)}

        def likelihood(self, rng, y):
            return np.exp(-0.5 * (y - self.last - self.p) ** 2) / np.sqrt(2 * np.pi)

        def learn(self, rng, y):
            self.last = y

    class Decks(Biased):
        def respond(self, rng):
            return {"y": np.where(rng.random(self.size) < self.p, 4, rng.integers(1, 3, self.size))}

    class Worded(Biased):
        def respond(self, rng):
            return {"y": np.where(rng.random(self.size) < self.p, "yes", "no")}

    class Abstaining(Biased):
        def respond(self, rng):
            key = 1 + (rng.random(self.size) < 0.25)
            return {"y": np.where(rng.random(self.size) < self.p, key, np.nan)}

    class Level(Biased):
        def see(self, rng):
            self.x = getattr(self, "x", 0) + rng.normal(0, self.p, self.size)
            return {"x": self.x}

        def respond(self, rng):
            return {"y": rng.normal(self.x, 1)}

        def likelihood(self, rng, y):
            return np.exp(-0.5 * (y - self.x) ** 2) / np.sqrt(2 * np.pi)

    def summary(trials):
        return {"share": trials.y.mean(), "switches": trials.y.diff().abs().mean()}
"""


@pytest.fixture
def fit(project, client):
    project.write("models.py", COINS + MODELS)

    def fit(model, ys, data=(), p=UNIT, task=None, **keys):
        people = ys if isinstance(ys, dict) else {"ann": ys}
        rows = [(who, k + 1, y) for who, own in people.items() for k, y in enumerate(own)]
        pd.DataFrame(rows, columns=["who", "trial", "y"]).to_csv("trials.csv", index=False)
        own = {"simulator": f"models.py:{model}", "parameters": {"p": p}}
        given = {"file": "trials.csv", "by": "who", "responses": "y", "no_response": "skip"}
        models = {"m": own | ({"task": task} if task else {})}
        report = keys.pop("report", False)
        study = bayesweep.Study(data=given | dict(data), models=models, **keys)
        return bayesweep.run(study, "run", client=client, report=report)

    return fit


def rows_of(table, quantity, given="past"):
    return table[(table.quantity == quantity) & (table.given == given)].reset_index(drop=True)


def test_recorded_values_responses_and_log_likelihoods_are_over_the_whole_posterior(fit):
    ys = np.array([1, 1, np.nan, 0, 1, 1, np.nan, np.nan])
    table = fit("Recording", ys).compare().trials("m")
    assert table.trial.is_monotonic_increasing and {*table.observed} == {"ann"}
    posterior, close = stats.beta(5, 2), {"abs": 0.015, "nan_ok": True}
    error = rows_of(table, "error")[:6]
    assert error["mean"].tolist() == pytest.approx(ys[:6] - posterior.mean(), **close)
    assert error.loc[0, ["sd", "low"]].tolist() == pytest.approx(
        [posterior.std(), 1 - posterior.ppf(0.975)], **close
    )
    assert rows_of(table, "pair[1]")["mean"].tolist() == pytest.approx([-5 / 7] * 8, **close)
    assert rows_of(table, "y")["mean"].tolist() == pytest.approx([5 / 7] * 8, abs=0.03)
    logs = np.select([ys == 1, ys == 0], [digamma(5), digamma(2)], np.nan) - digamma(7)
    assert rows_of(table, "log_likelihood")["mean"].tolist() == pytest.approx(
        logs, abs=0.03, nan_ok=True
    )
    # A gap teaches nothing, and a forecast learns from its own responses.
    totals = rows_of(table, "learn.y")["mean"].tolist()
    expected = [1, 2, np.nan, 2, 3, 4, 4 + 5 / 7, 4 + 10 / 7]
    assert totals == pytest.approx(expected, abs=0.04, nan_ok=True)
    assert rows_of(table, "before")["mean"][3] == pytest.approx(10 / 7, abs=0.03)
    pd.testing.assert_series_equal(rows_of(table, "error", "all").sd, rows_of(table, "error").sd)
    assert rows_of(table, "odd").note.str.contains("no value for each copy").all()


def test_a_forecast_grows_with_the_models_own_responses_and_its_parameters(fit):
    ys = [0.5, 1.5, 1.75, *[np.nan] * 4]
    run = fit("Walk", ys, p={"prior": "normal", "mean": 0, "sd": 1})
    ahead, found = np.arange(1, 5), rows_of(run.compare().trials("m"), "y")[3:]
    sd = np.sqrt(ahead + ahead**2 / 4)
    assert (found["mean"] - 1.75 * (1 + ahead / 4)).abs().div(sd).max() < 0.07
    assert found.sd.tolist() == pytest.approx(sd, rel=0.05)


@pytest.mark.slow
def test_the_nile_has_its_exact_likelihood_and_the_kalman_smoothers_levels(project, client):
    table = nile.load().data
    logs = kalman(table.year.to_numpy(), table.volume, 15099**0.5, 1469.1**0.5, 0, 1e12)[2]
    assert logs[1:].sum() == pytest.approx(hidden_states.EXACT_NILE, abs=1e-3)
    table = table[table.year < 1910].drop([3, 4, 9])
    table = pd.concat([table, pd.DataFrame({"year": [1912.0, 1920.0]})])
    table.loc[table.year.between(1885, 1888), "volume"] = np.nan
    errors = hidden_states.river(table, 1, client=client)[2]
    assert errors.loc["mean"].max() < 0.1 and errors.loc["sd"].max() < 0.1
    assert errors.loc["low"].max() < 0.25
    figure = plots.states(bayesweep.open_run("nile-1").compare())
    assert figure.axes[-1].get_xlabel() == "year"
    assert figure.axes[0].lines[0].get_xdata().tolist() == table.year.tolist()


@pytest.mark.slow
def test_all_of_the_nile_has_the_published_likelihood(project, client):
    row, trials, errors = hidden_states.river(nile.load().data, 1, client=client)
    assert row.log_evidence == pytest.approx(hidden_states.EXACT_NILE, abs=0.1)
    summed = trials.loc["log_likelihood", "past"].query("year > 1871")["mean"].sum()
    assert summed == pytest.approx(hidden_states.EXACT_NILE, abs=0.3)
    assert errors.loc["mean"].max() < 0.1


@pytest.mark.slow
def test_wandering_attention_is_that_of_the_forward_backward_algorithm(project, client):
    table = pd.read_csv(CONF / "studies/learning.csv").query("participant == 5")
    (errors,) = hidden_states.learners(table, 1, client=client)
    assert np.max(errors) < 0.1


@pytest.mark.parametrize(
    ("model", "ys", "shown"),
    [
        ("Decks", [4, 4, 1, 4], ["y=1", "y=2", "y=4"]),
        ("Worded", ["yes", "yes", "no", "yes"], ["y=yes"]),
    ],
)
def test_codes_and_words_are_categories(fit, model, ys, shown):
    evidence = fit(model, ys, task="fixed").compare()
    table = evidence.trials("m")
    assert rows_of(table, shown[-1])["mean"].tolist() == pytest.approx([4 / 6] * 4, abs=0.03)
    logs = rows_of(table, "log_likelihood")["mean"]
    assert logs[0] == pytest.approx(digamma(4) - digamma(6), abs=0.03)
    titles = [each.get_title("left") for each in plots.predictions(evidence).axes]
    assert titles == [f"m: {each.replace('=', ' is ')}" for each in shown]
    assert (evidence.plays("m").y == ys[0]).mean() == pytest.approx(4 / 6, abs=0.05)


@pytest.mark.parametrize("model", ["Coin", "Simulated"])
def test_held_out_trials_are_scored_and_not_fitted(fit, project, model):
    run = fit(model, [1, 1, 1, 0, 1, 0, 0, 1, np.nan], {"held_out": "trial > 5"})
    evidence = run.compare()
    assert evidence.log_evidence.log_evidence[0] == pytest.approx(betaln(5, 2), abs=0.05)
    row, exact = evidence.held_out.iloc[0], np.log([2 / 7, 2 / 7, 5 / 7]).sum()
    assert row.trials == 3 and row.low - 0.01 < exact < row.high + 0.01 < exact + 0.15
    assert pd.read_csv(run.path / "held_out.csv").log_score[0] == pytest.approx(row.log_score)
    assert "Log score" in project.cli("compare", "run").out


def test_a_held_out_response_that_the_posterior_cannot_reach_gives_a_bound(fit):
    ys = [*np.arange(20) * 0.5, 200.0]
    run = fit("Walk", ys, {"held_out": "trial > 20"}, {"prior": "normal", "mean": 0, "sd": 1})
    row = run.compare().held_out.iloc[0]
    assert np.isnan(row.log_score) and "trial 21" in row.note
    assert row.low < stats.norm.logpdf(190.5, 9.5 / 21, (22 / 21) ** 0.5) < row.high


@pytest.mark.slow
def test_held_out_trials_that_lead_a_hidden_state_away_give_the_score_or_a_bound(fit):
    noise = np.random.default_rng(0).normal(size=26)
    people = {f"by{shift}": noise + shift * (np.arange(26) >= 16) for shift in (0, 1, 4)}
    evidence = fit("Level", people, {"held_out": "trial > 16"}, 0.2).compare()
    covariance = 0.04 * (1 + np.minimum.outer(range(26), range(26))) + np.eye(26)
    for row in evidence.held_out.itertuples():
        y = people[row.observed]
        logs = [stats.multivariate_normal.logpdf(y[:n], cov=covariance[:n, :n]) for n in (16, 26)]
        assert row.low - 0.03 < logs[1] - logs[0] < row.high + 0.03
        assert np.isnan(row.log_score) == (row.observed == "by4")
        smoothed = rows_of(evidence.trials("m", row.observed), "x", "all")
        exact = y - np.linalg.solve(covariance, y)
        assert not (np.abs(smoothed["mean"] - exact) > 0.15 * smoothed.sd).any()
        assert smoothed["mean"].isna().any() == (row.observed == "by4")


def test_the_chances_of_the_responses_and_of_none_add_up_to_one(fit):
    run = fit("Abstaining", [1, 2, np.nan, np.nan], {"no_response": "weigh"})
    table = run.compare().trials("m")
    found = [rows_of(table, f"y={each}")["mean"][0] for each in (1, 2, "none")]
    assert found == pytest.approx([0.375, 0.125, 0.5], abs=0.04)


def test_held_out_trials_do_not_shape_a_prior(fit):
    prior = {"prior": "uniform", "low": 0, "high": "min(y)"}
    run = fit("Walk", [1.0, 2.0, 0.01], {"held_out": "trial > 2"}, prior)
    assert run.compare().posteriors["mean"][0] == pytest.approx(0.576, abs=0.03)


@pytest.mark.slow
def test_in_one_play_everyone_has_the_same_value_of_a_shared_parameter(fit):
    people = {f"p{k}": [k % 2] * 2 for k in range(12)}
    run = fit("Coin", people, task="fixed", population={"shared": ["p"]})
    means = run.compare().plays("m").groupby("play").y.mean()
    assert means.var() == pytest.approx(stats.betabinom(24, 13, 13).var() / 24**2, rel=0.25)


def test_holding_everything_out_is_refused(fit):
    with pytest.raises(InputError, match="held_out: leaves no row of 'ann'"):
        fit("Coin", [1, 0], {"held_out": "trial > 0"})


@pytest.mark.slow
def test_plays_are_checked_on_the_users_statistics(fit, project):
    people = {"ann": [1] * 20 + [0] * 20, "bob": [0] * 15 + [1] * 25}
    run = fit("Coin", people, task="fixed", summary="models.py:summary", report=True)
    evidence = run.compare()
    plays, checks = evidence.plays("m"), evidence.play_checks.set_index(["observed", "statistic"])
    assert [*plays.columns] == ["who", "play", "trial", "y"] and len(plays) == 2 * 200 * 40
    shares = plays[plays.who == "bob"].groupby("play").y.mean()
    assert checks.loc[("bob", "share"), ["real", "mean"]].tolist() == pytest.approx(
        [25 / 40, shares.mean()]
    )
    assert shares.std() == pytest.approx(stats.betabinom(40, 26, 16).std() / 40, rel=0.15)
    assert checks.atypical.to_dict() == {key: key[1] != "share" for key in checks.index}
    assert checks.real["", "share"] == pytest.approx(45 / 80)
    assert "No model fits" in project.cli("compare", "run").out
    page = (run.path / "report.html").read_text()
    assert "No model fits" in page and "Statistics of the plays" in page
    assert len(plots.plays(evidence, "ann").axes) == 2


@pytest.mark.slow
def test_a_model_that_fits_is_seldom_called_atypical(fit):
    rng = np.random.default_rng(0)
    people = {f"p{k}": 1 * (rng.random(30) < rng.random()) for k in range(8)}
    checks = fit("Coin", people, task="fixed", summary="models.py:summary").compare().play_checks
    assert checks.joint.sum() == 9 and not checks.atypical.any()


@pytest.mark.slow
@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_export_writes_the_trials_and_the_plays(fit, project, suffix):
    run = fit("Coin", {"ann": [1, 0, 1], "=bob": [1, np.nan, 0, 0]}, task="fixed")
    for name in ("trials", "plays"):
        project.cli("export", "run", f"{name}.{suffix}", "--table", name)
        written = getattr(pd, f"read_{suffix}")(f"{name}.{suffix}")
        table = getattr(run.compare(), name)("m")
        assert [*written.columns] == ["model", *table.columns]
        np.testing.assert_allclose(
            written.select_dtypes("number").drop(columns="note", errors="ignore"),
            table.select_dtypes("number"),
        )
        assert written.iloc[-1, 1] == ("'=bob" if suffix == "csv" else "=bob")


@pytest.mark.slow
def test_a_population_lends_its_estimates_and_predictions_follow_the_study(fit):
    people = {name: [1] * 10 for name in "abcde"} | {"f": [0, 1]}
    alone = fit("Coin", people).compare().trials("m", "f")
    run = fit("Coin", people, population=True)
    within = run.compare().posteriors.set_index("observed").population_mean["f"]
    found = rows_of(run.compare().trials("m", "f"), "y")["mean"]
    assert found.tolist() == pytest.approx([within] * 2, abs=0.03) and within > 0.65
    assert rows_of(alone, "y")["mean"].tolist() == pytest.approx([0.5] * 2, abs=0.03)
    pd.testing.assert_frame_equal(fit("Coin", people).compare().trials("m", "f"), alone)


@pytest.mark.slow
def test_predictions_are_made_once_and_again_when_lost(fit):
    run = fit("Coin", [1, 0, 1])
    table, (file,) = run.compare().trials("m"), run.path.glob("rounds/*predictions*")
    made = file.stat().st_mtime_ns
    assert (
        fit("Coin", [1, 0, 1]).status()["state"] == "complete" and file.stat().st_mtime_ns == made
    )
    file.unlink()
    assert run.status()["state"] == "incomplete"
    with pytest.raises(InputError, match="has not made them yet"):
        run.compare().trials("m")
    pd.testing.assert_frame_equal(fit("Coin", [1, 0, 1]).compare().trials("m"), table)
    with pytest.raises(InputError, match="Give it a `task`"):
        run.compare().plays("m")
    with pytest.raises(InputError, match="under the study's own priors"):
        run.compare(priors={"m.p": stats.beta(2, 2)}).trials("m")


def test_one_model_is_a_fit(fit, project):
    fit("Coin", [1, 0, 1, 1])
    said = " ".join(project.cli("run", "run", "--out", "run", "--no-report").out.split())
    assert "m was fitted. Its log evidence is -" in said and "bayes_factors" not in said
    row = pd.read_csv("run/posteriors.csv").iloc[0]
    assert row["median"] == pytest.approx(stats.beta(4, 2).median(), abs=0.02)
    assert f"p {row['median']:.3g} [" in said


@pytest.mark.slow
def test_the_prior_of_a_trialwise_model_is_held_to_its_parts(project, client):
    project.write("models.py", COINS)
    project.write("trials.csv", "y\n" + "1\n" * 24 + "0\n" * 6)
    models = {
        n: {"simulator": "models.py:Coin", "parameters": {"p": p}}
        for n, p in [("a", UNIT), ("b", 0.5)]
    }
    study = bayesweep.Study(data={"file": "trials.csv", "responses": "y"}, models=models)
    run = bayesweep.run(study, "run", client=client)
    table = run.compare().sensitivity
    exact = np.diff(stats.beta(25, 7).cdf(np.arange(6) / 5)) * 5 * np.exp(betaln(25, 7)) * 2**30
    assert (0.9 * table.low < exact).all() and (exact < 1.1 * table.high).all()
    assert table.bayes_factor.notna().tolist()[::3] == [False, True]
    assert "Does the prior decide?" in (run.path / "report.html").read_text()
