"""What a study may say of a population, and what is refused before anything runs."""

import numpy as np
import pandas as pd
import pytest

import bayesweep
from coins import UNIT
from projects import plan_of

MODELS = """
    import bayesweep

    @bayesweep.trialwise
    class Model:
        def __init__(self, rng, size, p, q):
            self.p = p

        def likelihood(self, rng, y):
            return 0.5

    def plain(rng):
        return {"x": 1}
"""
PEOPLE = {
    "who": [*"abcdef"],
    "group": ["patient", "control"] * 3,
    "age": [20, 30, 40, 50, 60, 75],
    "dose": [10, 10, 10, 2, 2, 2],
}


@pytest.fixture
def planned(project):
    def plan(population, people=None, model=None, data=None, **others):
        project.write("models.py", MODELS)
        table = pd.DataFrame(PEOPLE | (people or {}))
        table.to_csv("people.csv", index=False)
        trials = pd.DataFrame({"who": table.who.repeat(2), "y": 1, "block": [1, 2] * len(table)})
        trials.to_csv("trials.csv", index=False)
        own = {"simulator": "models.py:Model", "parameters": {"p": UNIT, "q": UNIT}}
        keys = {"file": "trials.csv", "by": "who", "responses": "y", "people": "people.csv"}
        models = {"m": own | (model or {})} | {name: own | each for name, each in others.items()}
        study = bayesweep.Study(data=keys | (data or {}), models=models, population=population)
        return plan_of(study).populations

    return plan


def test_words_and_two_values_make_groups_and_other_numbers_are_standardised(planned):
    population = planned({"predictors": ["group", "AGE", "dose"]})["m"]
    assert population.predictors["group"].levels == ["control", "patient"]
    assert population.predictors["dose"].levels == ["2", "10"]
    _, age, dose, group = population.design.T
    assert group.tolist() == [0.5, -0.5] * 3 and dose.tolist() == [0.5] * 3 + [-0.5] * 3
    assert (age.mean(), age.std(ddof=1)) == pytest.approx((0, 1)) and np.all(np.diff(age) > 0)


def test_a_models_own_keys_override_the_studys(planned):
    found = planned(
        {"predictors": "group", "shared": "q", "effect_sd": 0.3},
        null={"population": {"median": {"p": 0.5}, "shared": []}},
        fixed={"parameters": {"p": UNIT, "q": 1}},
        alone={"population": False},
    )
    assert list(found) == ["m", "null", "fixed"]
    assert (found["m"].shared, found["m"].predicted) == (["q"], {"group": ["p"]})
    assert (found["null"].fixed_centres, found["null"].effect_sd) == ({"p": 0}, 0.3)
    assert found["null"].predicted == {"group": ["p", "q"]} and found["fixed"].shared == []


def test_a_vector_has_a_population_for_each_element(planned):
    model = {"parameters": {"p": UNIT, "q": UNIT | {"size": 2}}}
    population = planned({"predictors": {"q": "age"}, "shared": "p"}, model=model)["m"]
    assert population.predicted == {"age": ["q[0]", "q[1]"]} and population.dimensions == 7


def with_q(prior, **more):
    return {"model": {"parameters": {"p": UNIT, "q": prior}} | more}


@pytest.mark.parametrize(
    ("population", "changes", "said"),
    [
        (True, with_q({"grid": [1, 2]}), "'q' of 'm' is on a grid"),
        (True, with_q({"grid": ["a", "b"]}), "is a choice of words"),
        (True, with_q(UNIT, constraint="p < q"), "has a `constraint`"),
        (True, with_q(UNIT | {"high": "p"}), "'q' in 'm' depends on other values"),
        (True, with_q({"prior": "dirichlet", "alpha": [1, 1]}), "depends on other values"),
        (True, {"x": {"simulator": "models.py:plain", "parameters": {}}}, "'x' is none"),
        (True, {"data": {"exclude": [*"abcd"]}}, "at least 3 participants, and the study has 2"),
        ("yes", {}, "must be true, false, or keys"),
        ({"shared": "qq"}, {}, "'qq' is no parameter with a prior"),
        ({"predictors": {"r": "age"}}, {}, "'r' is no parameter"),
        ({"median": {"p": 1}}, {}, "must lie inside its prior"),
        ({"median": {"p": 0.5}, "shared": "p"}, {}, "Give 'p' as a constant"),
        ({"predictors": {"p": "age"}, "shared": "p"}, {}, "one value for everyone"),
        ({"spread": {"prior": "normal", "mean": 0, "sd": 1}}, {}, "without negative values"),
        ({"predictors": "ages"}, {}, "no column 'ages'. Did you mean 'age'"),
        ({"predictors": "block"}, {}, "line 3: 'block' changes from 1 to 2 within 'a'"),
        ({"predictors": "y"}, {}, "'y' is '1' for everyone"),
        ({"predictors": "who"}, {}, "a group needs two people"),
        ({"predictors": "age"}, {"people": {"age": [1, 2, None, 4, 5, 6]}}, "line 4: 'c' has no"),
        ({"predictors": "age"}, {"people": {"age": [21, 32, -999, 45, 54, 60]}}, "'c' has -999"),
        ({"predictors": "age"}, {"data": {"missing": {"age": 75}}}, "'f' has no 'age'"),
        ({"predictors": "age"}, {"people": {"age": [1, 2, "old", 4, 5, 6]}}, "is not a number"),
        ({"predictors": "group"}, {"people": {"group": ["one", "One", "two"] * 2}}, "spell it"),
        ({"predictors": ["dose", "x"]}, {"people": {"x": [*"uuuvvv"]}}, "follows from the others"),
    ],
)
def test_what_cannot_be_a_population_is_refused_with_its_cause(planned, population, changes, said):
    with pytest.raises(bayesweep.InputError) as refusal:
        planned(population, **changes)
    assert said in str(refusal.value)
