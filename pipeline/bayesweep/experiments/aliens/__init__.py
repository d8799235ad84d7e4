"""The Aliens study: Eckstein & Collins (2020), PNAS 117(47), doi:10.1073/pnas.1912330117."""

from bayesweep.experiments.aliens.agents import BayesianAgent, FlatAgent, HierarchicalAgent, rewards
from bayesweep.experiments.aliens.simulators import bayesian, flat, hierarchical

__all__ = [
    "BayesianAgent",
    "FlatAgent",
    "HierarchicalAgent",
    "bayesian",
    "flat",
    "hierarchical",
    "rewards",
]
