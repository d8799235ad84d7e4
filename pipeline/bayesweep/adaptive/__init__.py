"""Adaptive rounds: rows drawn ever closer to one observed dataset's posterior.

A fit is the rounds of one model for one dataset. `driver.py` takes every fit through its rounds,
and knows a method only by the protocol in `protocol.py`. There are two methods:

    trialwise/             importance sampling of a trialwise model's likelihood
    surrogate_likelihood/  regressions on an ordinary simulator's statistics
"""
