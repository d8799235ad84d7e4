"""Made-up participants, in whom each effect that the paper tests is planted or absent."""

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from bayesweep.experiments.aliens import task

ORDERS = ["012120201", "120201012", "201012120", "021210102", "102021210", "210102021"]
TASK_SETS = (task.CORRECT_ACTION[..., None] == range(3)).sum(axis=0)


def people(seed, count=26, length=52, spread=1.0, **effects):
    """The trials of all five phases. An effect that is not named has mean 0.

    Participants differ in every effect, planted or not, by `spread` times a typical amount.
    """
    rng, tables = np.random.default_rng(seed), []
    for number in range(count):

        def effect(name, sd):
            return effects.get(name, 0) + spread * sd * rng.normal()

        order = np.array(list(ORDERS[number % 6]), int)
        phases = {
            "learning": learning(rng, effect, order, length),
            "hidden": hidden(rng, effect, order),
            "comparison": comparison(rng, effect),
            "novel": novel(rng, effect),
            "mixed": mixed(rng, effect),
        }
        name = f"S{number + 1:02}"
        tables += [
            pd.DataFrame({"participant": name, "phase": phase, **columns})
            for phase, columns in phases.items()
        ]
    return pd.concat(tables, ignore_index=True).assign(weight=np.nan)


def blocks(rng, order, length):
    block, trial = np.divmod(np.arange(9 * length), length)
    stimulus = rng.permuted(np.tile(range(4), (9 * length // 4, 1)), axis=1).ravel()
    return {"block": block + 1, "trial": trial + 1, "context": order[block], "stimulus": stimulus}


def act(rng, shown, log_odds):
    """Log odds of 0 give chance. Errors fall evenly on the two wrong actions."""
    wrong = rng.random(len(log_odds)) > expit(logit(1 / 3) + log_odds)
    right = task.CORRECT_ACTION[shown["context"], shown["stimulus"]]
    return (right + wrong * rng.integers(1, 3, len(right))) % 3


def learning(rng, effect, order, length):
    shown = blocks(rng, order, length)
    action_value = task.ACTION_VALUE[shown["context"], shown["stimulus"]] - 5
    task_set_value = task.CONTEXT_VALUE[shown["context"]] - 5
    log_odds = (
        effect("skill", 0.3)
        + effect("learning", 0.2) * (shown["trial"] - 1) / length
        + effect("action_value", 0.04) * action_value
        + effect("task_set_value", 0.08) * task_set_value
        + effect("interaction", 0.02) * action_value * task_set_value
    )
    old = task.CORRECT_ACTION[order[shown["block"] - 2], shown["stimulus"]]
    sticks = rng.random(len(old)) < effect("perseveration", 0) * 0.8 ** (shown["trial"] - 1)
    return shown | {
        "action": np.where(sticks & (shown["block"] > 1), old, act(rng, shown, log_odds))
    }


def hidden(rng, effect, order):
    shown = blocks(rng, order, 8)
    log_odds = effect("skill", 0.3) + effect("reactivation", 0.1) * (shown["trial"] - 2.5)
    return shown | {"action": act(rng, shown, log_odds)}


def comparison(rng, effect):
    contexts = np.column_stack([np.full(3, np.nan), task.CONTEXT_PAIRS]).repeat(5, axis=0)
    context, better, worse = np.vstack([contexts, task.STIMULUS_PAIRS.repeat(3, axis=0)]).T
    of_contexts = np.isnan(context)
    log_odds = np.where(of_contexts, effect("contexts", 0.5), effect("stimuli", 0.3))
    return {
        "context": context,
        "left": np.minimum(better, worse),
        "right": np.maximum(better, worse),
        "chosen": np.where(rng.random(len(context)) < expit(log_odds), better, worse),
        "rt": times(rng, effect("stimulus_rt", 50) * ~of_contexts),
    }


def novel(rng, effect):
    liking = effect("none", 0.3) * (TASK_SETS == 0) + effect("shared", 0.3) * (TASK_SETS == 2)
    liking[tuple(np.transpose(task.HIGH_TASK_SET))] += effect("high", 0.3)
    stimulus = np.tile(range(4), 3)
    return {"stimulus": stimulus, "action": (liking[stimulus] + rng.gumbel(size=(12, 3))).argmax(1)}


def mixed(rng, effect):
    block, trial = np.divmod(np.arange(252), 84)
    context, stimulus = rng.integers(3, size=252), rng.integers(4, size=252)
    # A change of either kind costs time, and only their difference is the effect.
    cost = (100 + effect("switch", 30)) * (context != np.roll(context, 1))
    cost += 100 * (stimulus != np.roll(stimulus, 1))
    shown = {"block": block + 1, "trial": trial + 1, "context": context, "stimulus": stimulus}
    return shown | {"action": act(rng, shown, np.ones(252)), "rt": times(rng, cost)}


def times(rng, extra):
    return np.round(400 + rng.uniform(0, 300) + extra + rng.lognormal(5.3, 0.5, len(extra)))
