"""The method that fits each class of adaptive model."""

from typing import Any

from bayesweep.adaptive.protocol import Method
from bayesweep.adaptive.surrogate_likelihood.method import JointRounds
from bayesweep.adaptive.trialwise.method import TrialwiseRounds
from bayesweep.store.adaptive import AdaptiveModel, JointModel, TrialwiseModel

METHODS: dict[type[AdaptiveModel], type[Method[Any]]] = {
    TrialwiseModel: TrialwiseRounds,
    JointModel: JointRounds,
}
