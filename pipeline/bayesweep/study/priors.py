"""Priors. Each is drawn through its quantile function, so random and Sobol draws share one path."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayesweep.errors import suggest
from bayesweep.study.limits import MAX_EXACT_INTEGER
from bayesweep.study.problems import Problem, check_keys, finite, is_number, whole

# kind: (required arguments, optional ones)
ARGUMENTS = {
    "uniform": (("low", "high"), ()),
    "loguniform": (("low", "high"), ()),
    "integers": (("low", "high"), ()),
    "normal": (("mean", "sd"), ("low", "high")),
    "lognormal": (("meanlog", "sdlog"), ()),
    "exponential": (("scale",), ()),
    "gamma": (("shape", "scale"), ()),
    "beta": (("a", "b"), ()),
}
_POSITIVE = ("sd", "sdlog", "scale", "shape", "a", "b")
_SCIPY = "scipy."


@dataclass(frozen=True)
class Prior:
    kind: str
    arguments: Mapping[str, float]

    def __str__(self) -> str:
        return f"{self.kind}({', '.join(f'{k}={v:g}' for k, v in self.arguments.items())})"

    def document(self) -> dict[str, Any]:
        return {"prior": self.kind, **self.arguments}

    @property
    def discrete(self) -> bool:
        if self.kind.startswith(_SCIPY):
            return hasattr(self.distribution().dist, "pmf")
        return self.kind == "integers"

    def distribution(self) -> Any:
        """The same prior as a frozen SciPy distribution."""
        from scipy import stats

        given = self.arguments
        low, high = given.get("low", -math.inf), given.get("high", math.inf)
        match self.kind:
            case "uniform":
                return stats.uniform(low, high - low)
            case "loguniform":
                return stats.loguniform(low, high)
            case "integers":
                return stats.randint(low, high + 1)
            case "normal" if "low" in given or "high" in given:
                mean, sd = given["mean"], given["sd"]
                return stats.truncnorm((low - mean) / sd, (high - mean) / sd, mean, sd)
            case "normal":
                return stats.norm(given["mean"], given["sd"])
            case "lognormal":
                return stats.lognorm(given["sdlog"], scale=math.exp(given["meanlog"]))
            case "exponential":
                return stats.expon(scale=given["scale"])
            case "gamma":
                return stats.gamma(given["shape"], scale=given["scale"])
            case "beta":
                return stats.beta(given["a"], given["b"])
        return getattr(stats, self.kind.removeprefix(_SCIPY))(**given)

    def quantile(self, u: np.ndarray) -> np.ndarray:
        """The values at cumulative probabilities `u`, which lie strictly between 0 and 1."""
        given = self.arguments
        low, high = given.get("low", -math.inf), given.get("high", math.inf)
        if self.kind == "uniform":
            return low + (high - low) * u
        if self.kind == "integers":
            return int(low) + (u * (high - low + 1)).astype(np.int64)

        # scipy.special loads a second sooner than scipy.stats and, unlike NumPy's exp and log,
        # takes no different path on a CPU with wider vectors.
        from scipy import special

        match self.kind:
            case "loguniform":
                exponent = math.log2(low) + (math.log2(high) - math.log2(low)) * u
                return np.clip(special.exp2(exponent), low, high)
            case "normal" if "low" not in given and "high" not in given:
                return given["mean"] + given["sd"] * special.ndtri(u)
            case "lognormal":
                logarithm = given["meanlog"] + given["sdlog"] * special.ndtri(u)
                return special.exp2(logarithm / math.log(2))
            case "exponential":
                return -given["scale"] * special.log1p(-u)
            case "gamma":
                return given["scale"] * special.gammaincinv(given["shape"], u)
            case "beta":
                return special.betaincinv(given["a"], given["b"], u)
        distribution = self.distribution()
        values = np.clip(distribution.ppf(u), *distribution.support())
        return values.astype(np.int64) if self.discrete else values


def parse_prior(document: Mapping[str, Any]) -> Prior:
    if not isinstance(document, Mapping) or "prior" not in document:
        raise Problem("write a prior like {prior: uniform, low: 0, high: 1}")
    arguments = dict(document)
    kind = arguments.pop("prior")
    if isinstance(kind, str) and kind.startswith(_SCIPY):
        return _scipy_prior(kind, arguments)
    if not isinstance(kind, str) or kind not in ARGUMENTS:
        advice = suggest(kind, [*ARGUMENTS, "scipy.NAME"])
        raise Problem(f"unknown prior {kind!r}. {advice}", "prior")

    required, optional = ARGUMENTS[kind]
    check_keys(arguments, required, optional)
    check = whole if kind == "integers" else finite
    arguments = {key: check(arguments[key], key) for key in required + optional if key in arguments}
    for key, value in arguments.items():
        if value <= 0 and (key in _POSITIVE or kind == "loguniform"):
            raise Problem(f"must be above 0, not {value}", key)
        if kind == "integers" and abs(value) > MAX_EXACT_INTEGER:
            raise Problem(f"must lie within {MAX_EXACT_INTEGER:,} of 0", key)
    low, high = arguments.get("low", -math.inf), arguments.get("high", math.inf)
    if low > high or (low == high and kind != "integers"):
        raise Problem(f"must be above low ({low}), not {high}", "high")
    return Prior(kind, arguments)


def document_of_frozen(frozen: Any) -> dict[str, Any]:
    """What a study file would say for a frozen SciPy distribution."""
    from scipy import stats

    family = frozen.dist
    name: str = family.name
    if type(family) not in [type(each) for key, each in vars(stats).items() if key == name]:
        raise Problem("only SciPy's own named distributions can be recorded as priors")
    names = [*_shape_names(family), "loc", "scale"]
    arguments = dict(zip(names, frozen.args, strict=False)) | frozen.kwds
    return {"prior": _SCIPY + name, **arguments}


def _scipy_prior(kind: str, arguments: dict[str, Any]) -> Prior:
    from scipy import stats

    families = {
        _SCIPY + name: family
        for name, family in vars(stats).items()
        if isinstance(family, stats.rv_continuous | stats.rv_discrete)
    }
    if kind not in families:
        raise Problem(f"SciPy has no such distribution. {suggest(kind, families)}", "prior")
    family = families[kind]
    check_keys(arguments, _shape_names(family), ["loc"] + ["scale"] * hasattr(family, "pdf"))
    for key, value in arguments.items():
        if not is_number(value):  # not `finite`: a truncated normal may have an infinite end
            raise Problem(f"must be a number, not {value!r}", key)
    if hasattr(family, "pmf"):
        whole(arguments.get("loc", 0), "loc")
    prior = Prior(kind, dict(sorted(arguments.items())))
    with np.errstate(all="ignore"):
        if not np.isfinite(prior.distribution().ppf(0.5)):
            raise Problem(f"SciPy does not accept these arguments: {prior}")
    return prior


def _shape_names(family: Any) -> list[str]:
    return family.shapes.replace(",", " ").split() if family.shapes else []
