import numpy as np

from bayesweep.simulators.trialwise.playing import play
from trial_models import Coin, trials_of


class WinStay(Coin):
    def learn(self, rng, y, reward):
        assert y.dtype.kind == reward.dtype.kind == "i"
        self.p = np.where(reward, y, 1 - y)


TRIALS = trials_of(
    outcomes=["reward"], y=[0, 0, np.nan, 0, 0], good=[1, 1, 0, 0, 1], reward=[1, 0, np.nan, 0, 1]
)


def played(task):
    return play(WinStay, task, TRIALS, {}, np.random.default_rng(0), {"p": np.array([0, 1])}, 2)


def test_a_model_learns_from_its_own_responses_and_their_outcomes():
    found = played(lambda rng, y, good: {"reward": y == good})
    np.testing.assert_equal(found["y"], [[0, 1, np.nan, 1, 0], [1, 1, np.nan, 1, 0]])
    np.testing.assert_equal(found["reward"], [[0, 1, np.nan, 0, 0], [1, 1, np.nan, 0, 0]])


def test_a_fixed_task_gives_the_real_outcomes():
    found = played("fixed")
    np.testing.assert_equal(found, {"y": [[0, 0, np.nan, 1, 0], [1, 1, np.nan, 0, 1]]})


class Speaker(Coin):
    likelihood = None

    def respond(self, rng):
        return {"y": np.where(rng.random(self.size) < self.p, "yes", "no")}


def test_words_are_played():
    trials, rng = trials_of(y=["no", None]), np.random.default_rng(0)
    said = play(Speaker, "fixed", trials, {"p": 1}, rng, {}, 1)["y"]
    assert said[0, 0] == "yes" and np.isnan(said[0, 1])


def test_a_model_that_weighs_absence_decides_for_itself_when_to_respond():
    class Withholding(Coin):
        def respond(self, rng):
            return {"y": np.where(self.p > 0.5, 1, np.nan)}

    trials = trials_of(y=[np.nan, 1], weighs_absence=True)
    found = play(Withholding, "fixed", trials, {}, np.random.default_rng(0), {"p": np.arange(2)}, 2)
    np.testing.assert_equal(found["y"], [[np.nan, np.nan], [1, 1]])


def test_a_playing_model_learns_from_what_came_without_a_response():
    class Echo(Coin):
        def learn(self, rng, reward):
            self.p = reward

    trials = trials_of(outcomes=["reward"], y=[np.nan, 0], reward=[1, 0])
    assert play(Echo, "fixed", trials, {"p": 0}, np.random.default_rng(0), {}, 1)["y"][0, 1] == 1
