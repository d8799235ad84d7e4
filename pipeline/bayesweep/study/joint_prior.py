"""All of a model's priors together: how they depend on each other, and what constrains them."""

import ast
import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from typing import Any

import numpy as np

from bayesweep.study.limits import MAX_PARAMETERS
from bayesweep.study.priors import DIRICHLET, Prior, parse_prior
from bayesweep.study.problems import Problem, is_number, under
from bayesweep.study.where import evaluate_number, evaluate_where, names_used

Values = Mapping[str, np.ndarray]  # by name, with a value for each row


@dataclass(frozen=True)
class JointPrior(Mapping[str, Prior]):
    """A model's priors, as a mapping from each stored column to its own.

    A vector has a column for each element. Each column takes one coordinate of the unit cube, and
    is drawn through its quantile function given the columns that it names (Rosenblatt 1952,
    "Remarks on a multivariate transformation").
    """

    written: Mapping[str, Prior] = field(default_factory=dict)  # by parameter, as in the study
    constraint: str | None = None
    constants: Mapping[str, Any] = field(default_factory=dict)  # the model's

    @staticmethod
    def of(priors: Mapping[str, Prior]) -> "JointPrior":
        """Return priors as a joint prior, unless they already are one."""
        return priors if isinstance(priors, JointPrior) else JointPrior(priors)

    def __getitem__(self, column: str) -> Prior:
        return self._columns[column]

    def __iter__(self) -> Iterator[str]:
        return iter(self._columns)

    def __len__(self) -> int:
        return len(self._columns)

    def columns_of(self, parameter: str) -> list[str]:
        """Return a parameter's columns: its own name, or its elements' names."""
        size = self.written[parameter].size
        return [parameter] if size is None else [f"{parameter}[{k}]" for k in range(size)]

    def parameter_of(self, column: str) -> str:
        """Return the parameter to which a column belongs."""
        return column if column in self.written else column.rpartition("[")[0]

    def with_priors(self, new: Mapping[str, Prior]) -> "JointPrior":
        """Return this with some priors replaced. A vector keeps its size, unless given one."""
        sized = {n: replace(p, size=p.size or self.written[n].size) for n, p in new.items()}
        return replace(self, written={**self.written, **sized}) if new else self

    def for_participant(self, constants: Mapping[str, Any]) -> "JointPrior":
        """Return this with the participant's values for the columns that it names."""
        return replace(self, constants={**self.constants, **constants}) if constants else self

    def is_alone(self, column: str) -> bool:
        """Return whether the column's own prior says all about how it is distributed."""
        return self[column].is_fixed and column not in self.constrained

    @cached_property
    def is_restricted(self) -> bool:
        """Whether some points of the cube may be no draw."""
        return bool(self.constraint) or any(each.expressions for each in self.values())

    @cached_property
    def constrained(self) -> set[str]:
        """The columns and grid axes that decide whether the constraint is met."""
        if self.constraint is None:
            return set()
        with under("constraint"):
            return self.with_ancestors(names_used(self.constraint) - self.scalars.keys())

    @cached_property
    def axes(self) -> list[str]:
        """The names in use that can only be those of grid axes."""
        return sorted(self.constrained.union(*self._needs.values()) - self.keys())

    def with_ancestors(self, names: Collection[str]) -> set[str]:
        """Return these names, and all that their priors depend on, directly or not."""
        found = set(names)
        for column in reversed(self.order):
            if column in found:
                found |= self._needs[column]
        return found

    @cached_property
    def order(self) -> list[str]:
        """The columns, each after those that it needs."""
        try:
            return [name for name in TopologicalSorter(self._needs).static_order() if name in self]
        except CycleError as error:
            circle = error.args[1][::-1]
            raise Problem(
                f"the priors depend on each other in a circle: {' needs '.join(circle)}. Give one "
                "of them fixed arguments, and state the rest as a `constraint`",
                *("parameters", self.parameter_of(circle[0])),
            ) from None

    @cached_property
    def scalars(self) -> dict[str, np.ndarray]:
        """The constants, and the elements of those that are lists, as expressions see them."""
        flat: dict[str, Any] = {}
        for name, value in self.constants.items():
            is_list = isinstance(value, list)
            flat |= {f"{name}[{k}]": v for k, v in enumerate(value)} if is_list else {name: value}
        return {
            name: np.array(value, float if is_number(value) else object)
            for name, value in flat.items()
            if isinstance(value, int | float | str)
        }

    def given(self, column: str, values: Values) -> Prior:
        """Return the column's prior, with an array for each argument that names something."""
        prior = self[column]
        if not prior.expressions:
            return prior
        found, known = {}, self._known(self._needs[column], values)
        for key, text in prior.expressions.items():
            with under("parameters", self.parameter_of(column), prior.key_of(key)):
                found[key] = evaluate_number(text, known)
        return Prior(prior.kind, {**prior.arguments, **found})

    def at(self, shares: Values, grid: Values) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
        """Return the columns at these coordinates of the cube, beside the `grid`'s values.

        Also, for each column with arguments that vary, the rows in which those were valid.
        """
        values, valid = dict(grid), {}
        sticks: dict[str, np.ndarray] = {}  # what is left of each Dirichlet vector
        for column in (each for each in self.order if each in shares):
            prior, share = self.given(column, values), np.ascontiguousarray(shares[column])
            if self[column].expressions:
                prior, valid[column] = prior.mended()
            if prior.kind == DIRICHLET:
                taken, rest = prior.breaks(share)
                stick = sticks.get(vector := self.parameter_of(column), 1.0)
                values[column], sticks[vector] = stick * taken, stick * rest
            else:
                values[column] = prior.quantile(share)
        return values, valid

    def meets_constraint(self, values: Values, has_every_word: bool = False) -> Any:
        """Return which rows meet the constraint."""
        if self.constraint is None:
            return np.True_
        with under("constraint"):
            known = self._known(self.constrained, values)
            return evaluate_where(self.constraint, known, may_lack_words=not has_every_word)

    def grouped(self, columns: Values) -> dict[str, np.ndarray]:
        """Return columns as a simulator gets them: a vector is one array, shaped (rows, size)."""
        values = dict(columns)
        for name in self._vectors:
            values[name] = np.column_stack([values.pop(each) for each in self.columns_of(name)])
        return values

    def flat(self, grouped: Values) -> dict[str, np.ndarray]:
        """Split each vector into its columns, which undoes `grouped`."""
        values = dict(grouped)
        for name in self._vectors:
            values |= zip(self.columns_of(name), values.pop(name).T, strict=True)
        return values

    def to_json(self) -> dict[str, Any]:
        """Return the prior as it is stored."""
        stored: dict[str, Any] = {"priors": {n: p.document() for n, p in self.written.items()}}
        if self.constraint or any(each.expressions for each in self.written.values()):
            stored |= {"constraint": self.constraint, "constants": self.constants}
        return stored

    @staticmethod
    def from_json(stored: Mapping[str, Any]) -> "JointPrior":
        """Return the prior that `to_json` gave."""
        written = {name: parse_prior(each) for name, each in stored["priors"].items()}
        return JointPrior(written, stored.get("constraint"), stored.get("constants", {}))

    @property
    def spelled_constraint(self) -> str | None:
        """The constraint as text that is the same however it was spaced."""
        return self.constraint and ast.unparse(ast.parse(" ".join(self.constraint.split())))

    def _known(self, names: Collection[str], values: Values) -> dict[str, np.ndarray]:
        kinds = {n: float if values[n].dtype.kind in "iuf" else object for n in names}
        return self.scalars | {n: values[n].astype(kind, copy=False) for n, kind in kinds.items()}

    @cached_property
    def _vectors(self) -> list[str]:
        return [name for name, prior in self.written.items() if prior.size]

    @cached_property
    def _needs(self) -> dict[str, set[str]]:
        needs = {
            column: set().union(*map(names_used, prior.expressions.values())) - self.scalars.keys()
            for column, prior in self.items()
        }
        for name in (name for name in self._vectors if self.written[name].kind == DIRICHLET):
            columns = self.columns_of(name)
            for place, column in enumerate(columns[1:]):
                needs[column].add(columns[place])
        return needs

    @cached_property
    def _columns(self) -> dict[str, Prior]:
        if sum(prior.size or 1 for prior in self.written.values()) > MAX_PARAMETERS:
            message = f"are past the limit of {MAX_PARAMETERS:,}, counting a vector's elements"
            raise Problem(message, "parameters")
        columns: dict[str, Prior] = {}
        for name, prior in self.written.items():
            with under("parameters", name):
                own = self.columns_of(name)
                if prior.size and (clash := {*own} & {*self.written, *self.constants}):
                    raise Problem(f"its element {min(clash)} has the name of another parameter")
                columns |= zip(own, self._elements(prior), strict=True)
        return columns

    def _elements(self, prior: Prior) -> list[Prior]:
        if (single := replace(prior, size=None)).is_fixed and list not in map(
            type, prior.arguments.values()
        ):
            return [single] * (prior.size or 1)
        elements = []
        for place in range(prior.size or 1):
            own = {key: self._element(prior, key, place) for key in prior.arguments}
            # Numbers from lists and constants are checked only now. Every kind takes this size.
            checked = parse_prior({"prior": prior.kind, **own, "size": 2})
            elements.append(replace(checked, size=None))
        if prior.kind != DIRICHLET:
            return elements
        alphas = [each.arguments["alpha"] for each in elements]
        return [
            Prior(DIRICHLET, {"a": a, "b": _sum(alphas[k + 1 :])}) for k, a in enumerate(alphas)
        ]

    def _element(self, prior: Prior, key: str, place: int) -> Any:
        """Return an argument of one element's prior.

        In a vector's argument, a vector or list of the same size stands for its own element.
        """
        value = prior.arguments[key]
        value = value[place] if isinstance(value, list) else value
        if not isinstance(value, str):
            return value
        with under(key):
            for name in names_used(value):
                if (size := self.size_of(name)) is not None:
                    if size != prior.size:
                        raise Problem(
                            f"{name!r} has {size} values. Name one, as in {name}[0], or give this "
                            "prior the same `size`"
                        )
                    whole_name = rf"(?<![\w.]){re.escape(name)}(?![\w.]|\s*\[)"
                    value = re.sub(whole_name, f"{name}[{place}]", value)
            if names_used(value) <= self.scalars.keys():
                return float(evaluate_number(value, self.scalars))
        return value

    def size_of(self, name: str) -> int | None:
        """Return the length of a vector or of a constant list, or None for any other name."""
        if isinstance(constant := self.constants.get(name), list):
            return len(constant)
        return self.written[name].size if name in self.written else None


def _sum(terms: list[Any]) -> Any:
    texts = Counter(term for term in terms if isinstance(term, str))
    total = sum(term for term in terms if not isinstance(term, str))
    return (
        " + ".join([*(f"{n} * ({text})" for text, n in texts.items()), repr(total)])
        if texts
        else total
    )
