"""Evidence as text."""

from collections.abc import Mapping

from bayesweep.evidence.result import Evidence
from bayesweep.study.schema import StatisticSpec


def evidence_text(evidence: Evidence, specs: Mapping[str, StatisticSpec]) -> str:
    return evidence.bayes_factors.to_string(index=False)
