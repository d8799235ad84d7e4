"""Exact filtered and smoothed states: of a local level, and of the learning study's attention."""

import numpy as np
from scipy.special import expit
from scipy.stats import norm


def kalman(times, values, noise, drift, mean, variance):
    """Return the level's predicted and smoothed (means, variances), and each log likelihood."""
    predicted, filtered, logs = [], [], []
    for step, value in zip(np.diff(times, prepend=times[0]), values, strict=True):
        predicted.append((mean, variance := variance + step * drift**2))
        logs.append(norm.logpdf(value, mean, np.sqrt(variance + noise**2)))
        if value == value:
            gain = variance / (variance + noise**2)
            mean, variance = mean + gain * (value - mean), variance * (1 - gain)
        filtered.append((mean, variance))
    smoothed = [filtered[-1]]
    for (mean, variance), (ahead, wider) in zip(filtered[-2::-1], predicted[:0:-1], strict=True):
        gain, (later, narrower) = variance / wider, smoothed[-1]
        smoothed.append((mean + gain * (later - ahead), variance + gain**2 * (narrower - wider)))
    return np.transpose(predicted), np.transpose(smoothed[::-1]), np.array(logs)


def attention(table, alpha, beta, drift_off, come_back):
    """Return the chance of attention, filtered and smoothed, by trial and draw of the parameters.

    This is the forward-backward algorithm. The last result is each draw's log likelihood.
    """
    filtered, ahead, logs, block = [], [], 0.0, None
    for row in table.itertuples():
        if row.block != block:
            block, chance = row.block, np.ones_like(alpha)
            value = {option: np.full_like(alpha, 45.0) for option in range(1, 5)}
        right = expit(beta * (value[row.better] - value[row.worse]))
        attending = chance * (right if row.correct else 1 - right)
        logs = logs + np.log(total := attending + (1 - chance) / 2)
        filtered.append(chance := attending / total)
        ahead.append(chance := chance * (1 - drift_off) + (1 - chance) * come_back)
        for option, reward in (row.better, row.better_reward), (row.worse, row.worse_reward):
            value[option] = value[option] + alpha * (reward - value[option])
    smoothed, blocks = list(filtered), table.block.to_numpy()
    for trial in np.flatnonzero(blocks[1:] == blocks[:-1])[::-1]:
        later, expected = smoothed[trial + 1], ahead[trial]
        stays, leaves = (1 - drift_off) * later / expected, drift_off * (1 - later) / (1 - expected)
        smoothed[trial] = filtered[trial] * (stays + leaves)
    return np.array(filtered), np.array(smoothed), logs


def attention_over_posterior(table, rng, draws=100_000):
    """Return those chances, averaged over the posterior by importance sampling from the prior."""
    drawn = rng.beta(1, 3, draws), rng.random(draws), rng.beta(1, 9, draws), rng.random(draws)
    *chances, logs = attention(table, *drawn)
    weights = np.exp(logs - logs.max())
    return [each @ weights / weights.sum() for each in chances]


def errors_in_sds(found, exact):
    """Return the errors of chances in sds of a yes or no, which are taken to be at least 0.05."""
    return np.abs(found - exact) / np.sqrt(np.abs(exact * (1 - exact))).clip(0.05)
