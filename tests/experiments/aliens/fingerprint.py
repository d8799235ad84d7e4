"""Digests of the simulators' output. As a script it also prints the vectors it compiled to."""

import gc
import inspect
import json
import re
from hashlib import sha256

import numpy as np

from bayesweep.experiments import aliens
from bayesweep.experiments.aliens.kernels import phases, scoring, transfer
from bayesweep.simulators.declarations import block_of

MODELS = ["flat", "hierarchical", "bayesian"]


def digest(model):
    """Of a whole block, with every setting in it. The block's length decides the streams too."""
    simulator = getattr(aliens, model)
    rng, size = np.random.default_rng(2020), block_of(simulator)
    parameters = {
        name: rng.random(size) * (20 if name.startswith("beta") else 1)
        for name in inspect.signature(simulator).parameters
        if name.startswith(("alpha", "beta", "forget"))
    }
    parameters["forget"][:8] = 0  # these take the Bayesian model's float64 kernel
    parameters["hidden_start"] = np.resize(["initial", "remembered"], size)
    parameters["test_rules"] = np.resize(["paper", "paper", "published", "published"], size)
    found = simulator(rng, **parameters)
    values = np.nan_to_num([found[name] for name in sorted(found)], nan=-1)
    return sha256(values.astype("<f8").tobytes()).hexdigest()[:16]


def widest_arithmetic(kernel):
    """The widest register in any packed multiplication: xmm, ymm, zmm or None."""
    assembly = kernel.inspect_asm(kernel.signatures[0])
    return max(re.findall(r"mulp[sd]\s.*%([xyz]mm)", assembly), default=None)


if __name__ == "__main__":
    gc.set_threshold(100_000)  # Numba makes millions of objects as it compiles
    digests = {model: digest(model) for model in MODELS}
    kernels = {model: getattr(phases, model) for model in [*MODELS, "precise_bayesian"]}
    kernels |= {"transfer": transfer.transfer, "regression": scoring.add_value_effects}
    widest = {name: widest_arithmetic(kernel) for name, kernel in kernels.items()}
    print(json.dumps({"digests": digests, "widest": widest}))
