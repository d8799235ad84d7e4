"""Given a kernel's own random numbers, the twin must make the same choices."""

import numpy as np
import pytest

from bayesweep.experiments import aliens
from bayesweep.experiments.aliens import outputs, twin
from bayesweep.experiments.aliens.kernels import streams
from bayesweep.experiments.aliens.numbering import schedule_of
from bayesweep.experiments.aliens.schedule import BUNDLED_SCHEDULE, load_schedule
from bayesweep.experiments.aliens.statistics import statistics
from bayesweep.experiments.aliens.trials import read_trials

MASK = 2**32 - 1


def xoshiro(key):
    """xoshiro128++ in plain Python."""
    a, b, c, d = map(int, key)
    while True:
        total = (a + d) & MASK
        yield ((total << 7 | total >> 25) + a) & MASK
        c, d = c ^ a, d ^ b
        a, b, c, d = a ^ d, b ^ c, (c ^ b << 9) & MASK, (d << 11 | d >> 21) & MASK


def fraction(bits):
    return ((bits >> 9) + 0.5) / 2**23


def normals(words):
    while True:
        radius, bits = np.sqrt(-2 * np.log(((next(words) >> 1) + 0.5) / 2**31)), next(words)
        angle = np.pi * (fraction(bits) - 0.5)
        yield radius * np.cos(angle) * (-1 if bits & 1 else 1)
        yield radius * np.sin(angle)


def uniforms(keys, model, rules, schedule):
    """The kernels' two streams of choices, merged in the order in which the twin draws."""
    choices, transfer = xoshiro(keys[streams.CHOICES]), xoshiro(keys[streams.TRANSFER])
    per_trial = 1 if model == "flat" else 2
    if rules == "paper":
        in_transfer = 12 + (0 if model == "bayesian" else 15 + 51)
    else:
        in_transfer = 9 + 51 + (0 if model == "flat" else 17)
    for first, hidden, end in load_schedule(schedule).spans:
        learning, later = per_trial * (hidden - first), per_trial * (end - hidden)
        for words in [choices] * learning + [transfer] * in_transfer + [choices] * later:
            yield fraction(next(words))


class Replay:
    def __init__(self, keys, model, rules, schedule):
        self.random = uniforms(keys, model, rules, schedule).__next__
        self.standard_normal = normals(xoshiro(keys[streams.NOISE])).__next__


def assert_twin_repeats_kernel(model, parameters, schedule, size):
    found = getattr(aliens, model)(
        np.random.default_rng(4), schedule=schedule, size=size, **parameters
    )
    keys = streams.draw_keys(np.random.default_rng(4), size)
    for row in range(size):
        own = {name: value[row] if np.ndim(value) else value for name, value in parameters.items()}
        replay = Replay(keys[..., row], model, own["test_rules"], schedule)
        plain = statistics(twin.simulate(model, replay, schedule, **own))
        assert {name: values[row] for name, values in found.items()} == pytest.approx(
            plain, abs=2e-6
        )


def test_on_an_odd_schedule(study, model, parameters_at, odd_schedule):
    parameters = parameters_at(study, model, "prior", np.random.default_rng(5), 3)
    parameters["forget"] **= 3  # long memories, so that a slip in forgetting has time to show
    assert_twin_repeats_kernel(model, parameters, odd_schedule, 3)


@pytest.mark.slow
@pytest.mark.parametrize(("study", "point"), [("aliens", "A"), ("aliens-published", "B")])
def test_on_the_bundled_schedule(study, model, point, parameters_at):
    """So the twin has the kernel's distribution, which is held to the reference at these points."""
    assert_twin_repeats_kernel(model, parameters_at(study, model, point), BUNDLED_SCHEDULE, 1)


def test_a_table_of_trials_has_the_kernels_statistics(study, parameters_at, odd_schedule, tmp_path):
    """The route of people's data against that of the simulations, on the schedule that it gives."""
    parameters = parameters_at(study, "hierarchical", "A")
    keys = streams.draw_keys(np.random.default_rng(4), 1)[..., 0]
    replay = Replay(keys, "hierarchical", parameters["test_rules"], odd_schedule)
    trials = twin.simulate("hierarchical", replay, odd_schedule, **parameters)
    (tmp_path / "trials.csv").write_bytes(outputs.as_csv(trials))
    read = read_trials(tmp_path / "trials.csv")
    (tmp_path / "own.csv").write_bytes(outputs.as_csv(schedule_of(read)))

    rng = np.random.default_rng(4)
    found = aliens.hierarchical(rng, schedule=tmp_path / "own.csv", **parameters)
    assert len(found) == 12
    assert statistics(read) == pytest.approx({name: found[name][0] for name in found}, abs=2e-6)


EXTREMES = {
    "greedy": {"beta": 1e6, "beta_ts": 1e6},
    "random": {"beta": 0, "beta_ts": 0},
    "never forgets": {"alpha": 0.99, "forget": 0, "forget_ts": 0},
    "hardly forgets": {"alpha": 1, "forget": 1e-6, "forget_ts": 1e-6, "beta": 100},
    "learns at once": {"alpha": 1, "alpha_ts": 1, "forget": 0, "forget_ts": 0},
    "forgets at once": {"forget": 1, "forget_ts": 1},
    "noisy": {"reward_noise": 5, "q_init": 0.001},
}


@pytest.mark.parametrize("extreme", EXTREMES)
def test_at_extreme_parameters(model, extreme, parameters_at, odd_schedule):
    parameters = parameters_at("aliens", model, "B") | {"hidden_start": "remembered"}
    known = {*parameters, "q_init", "reward_noise"}
    parameters |= {name: value for name, value in EXTREMES[extreme].items() if name in known}
    assert_twin_repeats_kernel(model, parameters, odd_schedule, 1)


def test_without_a_hidden_phase_or_a_third_block(model, parameters_at, write_schedule):
    schedule = write_schedule(([30, 30], []), ([11], []))
    parameters = parameters_at("aliens", model, "A")
    assert_twin_repeats_kernel(model, parameters, schedule, 1)
    found = getattr(aliens, model)(np.random.default_rng(0), schedule=schedule, **parameters)
    assert not {"hidden_accuracy", "reactivation_slope", "switch_accuracy", "perseveration"} & {
        *found
    }
