"""Priors. Each is drawn through its quantile function, so random and Sobol draws share one path."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayesweep.errors import suggest
from bayesweep.study.limits import MAX_EXACT_INTEGER, MAX_PARAMETERS
from bayesweep.study.problems import Problem, check_keys, finite, is_number, under, whole
from bayesweep.study.where import names_in, names_used

DIRICHLET = "dirichlet"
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
    DIRICHLET: (("alpha",), ()),
}
_POSITIVE = ("sd", "sdlog", "scale", "shape", "a", "b", "alpha")
_SCIPY = "scipy."


@dataclass(frozen=True)
class Prior:
    """One parameter's prior: a kind of distribution, and its arguments.

    An argument is a number, an expression of other parameters, or a vector's list of those.
    `JointPrior` makes a prior for each element of a vector, and puts arrays for expressions. An
    element of a Dirichlet vector takes a beta(a, b) share of what the earlier ones have left.
    """

    kind: str
    arguments: Mapping[str, Any]
    size: int | None = None

    def __str__(self) -> str:
        given = {key: value for key, value in self.document().items() if key != "prior"}
        return f"{self.kind}({', '.join(f'{k}={_shown(v)}' for k, v in given.items())})"

    def document(self) -> dict[str, Any]:
        """Return the prior as a study file gives it."""
        return {"prior": self.kind, **self.arguments} | ({"size": self.size} if self.size else {})

    @property
    def expressions(self) -> dict[str, str]:
        """The arguments that are expressions. Of a list, it has the first expression."""
        listed = {k: v if isinstance(v, list) else [v] for k, v in self.arguments.items()}
        return {k: v for k, each in listed.items() for v in each[::-1] if isinstance(v, str)}

    @property
    def is_fixed(self) -> bool:
        """Whether it is one distribution of one number."""
        return not (self.size or self.expressions or self.kind == DIRICHLET)

    def key_of(self, argument: str) -> str:
        """Return the study's key for an argument."""
        return "alpha" if self.kind == DIRICHLET else argument

    @property
    def discrete(self) -> bool:
        """Whether it gives only whole numbers."""
        if self.kind.startswith(_SCIPY):
            from scipy import stats

            return hasattr(getattr(stats, self.kind.removeprefix(_SCIPY)), "pmf")
        return self.kind == "integers"

    def mended(self) -> tuple["Prior", np.ndarray]:
        """Return the prior with harmless arguments in place of invalid ones, and the valid rows."""
        given, is_valid = self.arguments, self._valid_rows()
        if is_valid.all():
            return self, is_valid
        if not is_valid.any():
            kind = "integers" if self.discrete else "uniform"
            return Prior(kind, {"low": 0, "high": 1}), is_valid
        rows = np.where(is_valid, np.arange(len(is_valid)), is_valid.argmax())
        return Prior(
            self.kind, {k: v[rows] if np.ndim(v) else v for k, v in given.items()}
        ), is_valid

    def _valid_rows(self) -> np.ndarray:
        given = self.arguments
        varying = {key: value for key, value in given.items() if np.ndim(value)}
        tests = [np.isfinite(value) for value in varying.values()]
        if self.kind.startswith(_SCIPY):
            with np.errstate(all="ignore"):
                tests.append(~np.isnan(self.distribution().support()[0]))
            if self.discrete and "loc" in varying:
                tests.append(given["loc"] == np.round(given["loc"]))
        else:
            tests += [
                v > 0 for k, v in varying.items() if k in _POSITIVE or self.kind == "loguniform"
            ]
            tests += [v == np.round(v) for v in varying.values() if self.discrete]
            tests += [np.abs(v) <= MAX_EXACT_INTEGER for v in varying.values() if self.discrete]
            if "low" in varying or "high" in varying:
                is_ordered = np.less if self.kind == "normal" else np.less_equal
                tests.append(is_ordered(given.get("low", -np.inf), given.get("high", np.inf)))
        return np.logical_and.reduce(tests)

    def breaks(self, u: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the share that a Dirichlet element takes, and the rest, each to full precision."""
        from scipy import special

        a, b = self.arguments["a"], self.arguments["b"]
        if not np.any(b):  # the last takes all, so its coordinate is idle
            return np.ones_like(u), np.zeros_like(u)
        return special.betaincinv(a, b, u), special.betainccinv(b, a, u)

    def log_density(self, values: np.ndarray) -> np.ndarray:
        """Return the log density. A Dirichlet vector's elements give terms that sum to its own."""
        from scipy import special

        if self.kind == DIRICHLET:
            a, b = self.arguments["a"], self.arguments["b"]
            return (a - 1) * np.log(values.clip(1e-300)) - (
                special.betaln(a, b) if np.any(b) else 0
            )
        distribution = self.distribution()
        return distribution.logpmf(values) if self.discrete else distribution.logpdf(values)

    def distribution(self) -> Any:
        """Return the same prior as a frozen SciPy distribution."""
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
                return stats.lognorm(given["sdlog"], scale=np.exp(given["meanlog"]))
            case "exponential":
                return stats.expon(scale=given["scale"])
            case "gamma":
                return stats.gamma(given["shape"], scale=given["scale"])
            case "beta":
                return stats.beta(given["a"], given["b"])
        return getattr(stats, self.kind.removeprefix(_SCIPY))(**given)

    def quantile(self, u: np.ndarray) -> np.ndarray:
        """Return the values at cumulative probabilities `u`, strictly between 0 and 1."""
        given = self.arguments
        low, high = given.get("low", -math.inf), given.get("high", math.inf)
        if self.kind == "uniform":
            return low + (high - low) * u
        if self.kind == "integers":
            return np.asarray(low, np.int64) + (u * (high - low + 1)).astype(np.int64)

        # scipy.special loads a second sooner than scipy.stats and, unlike NumPy's exp and log,
        # takes no different path on a CPU with wider vectors.
        from scipy import special

        match self.kind:
            case "loguniform":
                exponent = _log2(low) + (_log2(high) - _log2(low)) * u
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
    """Check a prior as a study gives it, and return it."""
    if not isinstance(document, Mapping) or "prior" not in document:
        raise Problem("write a prior like {prior: uniform, low: 0, high: 1}")
    arguments = dict(document)
    kind, size = arguments.pop("prior"), _size(arguments)
    if isinstance(kind, str) and kind.startswith(_SCIPY):
        return _scipy_prior(kind, arguments, size)
    if not isinstance(kind, str) or kind not in ARGUMENTS:
        advice = suggest(kind, [*ARGUMENTS, "scipy.NAME"])
        raise Problem(f"unknown prior {kind!r}. {advice}", "prior")

    required, optional = ARGUMENTS[kind]
    check_keys(arguments, required, [*optional, "size"])
    check, keys = whole if kind == "integers" else finite, required + optional
    arguments = {key: _argument(arguments[key], key, check) for key in keys if key in arguments}
    numbers = {key: value for key, value in arguments.items() if is_number(value)}
    for key, value in numbers.items():
        if value <= 0 and (key in _POSITIVE or kind == "loguniform"):
            raise Problem(f"must be above 0, not {value}", key)
        if kind == "integers" and abs(value) > MAX_EXACT_INTEGER:
            raise Problem(f"must lie within {MAX_EXACT_INTEGER:,} of 0", key)
    low, high = numbers.get("low", -math.inf), numbers.get("high", math.inf)
    if low > high or (low == high and kind != "integers"):
        raise Problem(f"must be above low ({low}), not {high}", "high")
    if kind == DIRICHLET and (size or 0) < 2:
        raise Problem("needs two or more values, as in [1, 1, 1], or one and a `size`", "alpha")
    return Prior(kind, arguments, size)


def _size(arguments: dict[str, Any]) -> int | None:
    """Take a vector's size out of the arguments, and return it. A list among them implies it."""
    lengths = {key: len(value) for key, value in arguments.items() if isinstance(value, list)}
    if "size" not in arguments and not lengths:
        return None
    first = "size" if "size" in arguments else next(iter(lengths))
    size = whole(arguments.pop("size"), "size") if first == "size" else lengths[first]
    if not 1 <= size <= MAX_PARAMETERS:
        raise Problem(f"a vector has from 1 to {MAX_PARAMETERS:,} values, not {size:,}", first)
    for key, length in lengths.items():
        if length != size:
            raise Problem(f"has {length} values, but `{first}` says that there are {size}", key)
    return size


def _argument(value: Any, key: str, check: Callable[[Any, str], Any], is_top: bool = True) -> Any:
    if isinstance(value, list) and is_top:
        return [_argument(each, key, check, False) for each in value]
    if isinstance(value, str) and names_in(value):
        with under(key):
            if names_used(value):
                return value
    return check(value, key)


def _shown(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_shown, value))}]"
    return value if isinstance(value, str) else f"{value:g}"


def _log2(value: Any) -> Any:
    from scipy import special

    return special.xlogy(1, value) / math.log(2) if np.ndim(value) else math.log2(value)


def document_of_frozen(frozen: Any) -> dict[str, Any]:
    """Return what a study file would say for a frozen SciPy distribution."""
    from scipy import stats

    family = frozen.dist
    name: str = family.name
    if type(family) not in [type(each) for key, each in vars(stats).items() if key == name]:
        raise Problem("only SciPy's own named distributions can be recorded as priors")
    names = [*_shape_names(family), "loc", "scale"]
    arguments = dict(zip(names, frozen.args, strict=False)) | frozen.kwds
    return {"prior": _SCIPY + name, **arguments}


def _scipy_prior(kind: str, arguments: dict[str, Any], size: int | None) -> Prior:
    from scipy import stats

    families = {
        _SCIPY + name: family
        for name, family in vars(stats).items()
        if isinstance(family, stats.rv_continuous | stats.rv_discrete)
    }
    if kind not in families:
        raise Problem(f"SciPy has no such distribution. {suggest(kind, families)}", "prior")
    family = families[kind]
    optional = ["loc", "scale", "size"] if hasattr(family, "pdf") else ["loc", "size"]
    check_keys(arguments, _shape_names(family), optional)
    checks = {"loc": whole} if hasattr(family, "pmf") else {}
    arguments = {k: _argument(v, k, checks.get(k, _number)) for k, v in sorted(arguments.items())}
    if all(map(is_number, arguments.values())):
        with np.errstate(all="ignore"):
            if not np.isfinite((prior := Prior(kind, arguments)).distribution().ppf(0.5)):
                raise Problem(f"SciPy does not accept these arguments: {prior}")
    return Prior(kind, arguments, size)


def _number(value: Any, key: str) -> Any:
    if not is_number(value):  # not `finite`: a truncated normal may have an infinite end
        raise Problem(f"must be a number, not {value!r}", key)
    return value


def _shape_names(family: Any) -> list[str]:
    return family.shapes.replace(",", " ").split() if family.shapes else []
