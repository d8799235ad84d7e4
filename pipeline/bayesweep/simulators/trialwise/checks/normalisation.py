"""Checks that a likelihood is one: that it totals 1 over the responses that a trial could have."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from bayesweep.simulators.trialwise.checks import settings
from bayesweep.simulators.trialwise.columns import are_missing, is_missing, shown
from bayesweep.simulators.trialwise.integration import MOST_POINTS, Alternatives, Measure, Span
from bayesweep.simulators.trialwise.interface import ModelMistake
from bayesweep.simulators.trialwise.measure import Measures
from bayesweep.simulators.trialwise.observed_values import ObservedValues, Option, as_code
from bayesweep.simulators.trialwise.particles import Particles
from bayesweep.simulators.trialwise.support import PANELS, TAIL, edges_of

ResponseDraws = Mapping[
    str, np.ndarray
]  # by response, with a row for each simulation of the copies
# Some coded responses, spans of the others, and the copies for which these count.
Region = tuple[dict[str, Any], list[Span], Any]


class TrialTotal:
    """A likelihood's total at one trial, for each copy."""

    def __init__(
        self, copies: Particles, trial: int, observed: ObservedValues, measures: Measures
    ) -> None:
        self.copies, self.trial, self.observed = copies, trial, observed
        self.method = f"`{copies.model.likelihood}`"
        self.measures = {
            name: replace(each, low=-np.inf, high=np.inf)  # which were one participant's
            for name, each in measures.by_response.items()
        }
        self.asked = Alternatives(copies.twin(), trial, measures.calling)
        self.coded = coded_among(self.measures, observed)
        self.options = observed.options(trial, self.coded)
        self.simulated: ResponseDraws = {}

    def check(self, is_alive: np.ndarray) -> bool:
        """Raise ModelMistake unless the total is 1. Return whether it lacks just "no response".

        Only copies that `is_alive` count: after an impossible response a state may be anything.
        """
        if len(self.measures) - len(self.coded) > len(PANELS) or not is_alive.any():
            return False
        if self.copies.model.can_respond:
            self.simulated = self._simulate()
        total, error = self._total(self.options)
        margin = settings.TOTAL_ERROR_MARGIN * error
        if (copy := self._in_excess(self.options, is_alive, total - margin)) is not None:
            raise self._excess(is_alive, copy, total[copy])
        if self.simulated and not self.asked.has_refused:
            self._check_shortfall(is_alive, total + margin)
        return not self.simulated and self._lacks_absence(is_alive, total)

    def _simulate(self) -> ResponseDraws:
        """Return several responses of each copy, and note the point masses among them."""
        count = settings.TOTAL_SIMULATIONS[len(self.coded) < len(self.measures)]
        made = [self.copies.twin().respond(self.trial) for _ in range(count)]
        found = {name: np.array([each[name] for each in made]) for name in self.measures}
        for name, measure in self.measures.items():
            if not measure.is_discrete:
                found[name] = found[name].astype(float)
                finite = found[name][np.isfinite(found[name])].tolist()
                counts = Counter(finite).most_common(settings.SIMULATED_ATOMS)
                atoms = {value: 0 for value, count in counts if count > 1}
                self.measures[name] = replace(measure, atoms=atoms | {**measure.atoms})
        return found

    def _regions(self, options: list[Option], is_wide: bool = False) -> list[Region]:
        """Return the table's options, widened for each copy by what its `respond` gave."""
        found: list[Region] = []
        for codes, seen in options:
            # An amount that never varies with these codes is a filler, such as a time of 0.
            fillers = {n: v[0] for n, v in seen.items() if len(v) > 2 and not np.ptp(v) and codes}
            is_given = self._are(self.simulated, codes) if self.simulated else None
            amounts = [name for name in seen if name not in fillers]
            spans = [self._span(n, seen[n], is_given, len(amounts), is_wide) for n in amounts]
            found.append((codes | fillers, spans, True))
        if self.simulated and len(self.coded) == len(self.measures):
            columns = (self.simulated[name].ravel().tolist() for name in self.coded)
            for cells, _ in Counter(zip(*columns, strict=True)).most_common(MOST_POINTS):
                values = [*map(as_code, cells)]
                own = {n: np.array([[v]]) for n, v in zip(self.coded, values, strict=True)}
                known = (codes for codes, *_ in found)
                if not any(map(is_missing, values)) and not any(self._are(own, c) for c in known):
                    codes = dict(zip(self.coded, values, strict=True))
                    found.append((codes, [], self._are(self.simulated, codes).any(axis=0)))
        return found

    def _span(
        self, name: str, seen: np.ndarray, is_given: np.ndarray | None, count: int, is_wide: bool
    ) -> Span:
        """Return the panels over which to integrate one response."""
        measure, panels = self.measures[name], PANELS[count - 1]
        edges = edges_of(seen, panels)
        if is_given is not None and self.asked.calling.is_elementwise:
            values = self.simulated[name].astype(float)
            ordered = np.sort(np.where(is_given & np.isfinite(values), values, np.nan), axis=0)
            last = np.isfinite(ordered).sum(axis=0) - 1
            places = np.rint(np.linspace(0, 1, panels // 2 + 2)[:, None] * last).astype(int)
            own = np.nan_to_num(np.take_along_axis(ordered, places, axis=0), nan=seen[0])
            table = edges_of(seen, -(-panels // 2)).repeat(own.shape[1], axis=1)
            edges = np.sort(np.vstack([table, own]), axis=0)
        if is_wide:
            tail = TAIL[1 :: count**2, None] * measure.scale
            edges = np.vstack([edges[0] - tail[::-1], edges, edges[-1] + tail])
        return Span(name, measure, edges)

    def _are(self, simulated: ResponseDraws, codes: Mapping[str, Any]) -> np.ndarray:
        """Return which simulations gave these codes. Beside a given one, a gap stands for any."""
        given = {name: code for name, code in codes.items() if code == code}
        if codes and not given and len(codes) == len(simulated):
            gaps = [are_missing(each.ravel()).reshape(each.shape) for each in simulated.values()]
            return np.logical_and.reduce(gaps)
        same = np.ones(next(iter(simulated.values())).shape, bool)
        for name, code in given.items():
            values = simulated[name]
            is_fraction = values.dtype.kind == "f"
            same &= (
                np.isclose(values, code, rtol=1e-9, atol=1e-12) if is_fraction else values == code
            )
        return same

    def _total(
        self, options: list[Option], is_wide: bool = False, is_fine: bool = False
    ) -> np.ndarray:
        """Return each copy's total over the options, and in a second row its error."""
        total = np.zeros((2, self.copies.size))
        for codes, spans, counts in self._regions(options, is_wide):
            if is_fine and spans:
                edges = spans[0].edges
                cuts = edges[:-1] + 0.38 * np.diff(edges, axis=0)
                spans[0] = replace(spans[0], edges=np.sort(np.vstack([edges, cuts]), axis=0))
            tolerance = settings.TOTAL_EXCESS / (50 if is_fine else 5)
            total += self.asked.total(codes, spans, tolerance) * counts
        return total

    def _in_excess(
        self, options: list[Option], is_alive: np.ndarray, least: np.ndarray
    ) -> int | None:
        """Return a copy whose total exceeds 1."""
        limit = 1 + settings.TOTAL_EXCESS
        least = np.where(is_alive & np.isfinite(least), least, 0)
        if not least.max() > limit:
            return None
        if not self.asked.has_drawn and len(self.coded) < len(self.measures):
            # Among many integrals, one may well misjudge its own error. Another grid would not.
            total, error = self._total(options, is_fine=True)
            least = np.minimum(least, np.nan_to_num(total - settings.TOTAL_ERROR_MARGIN * error))
            return int(least.argmax()) if least.max() > limit else None
        if self.asked.has_drawn:  # then it need be 1 only on average, which fresh draws test
            highest = np.argsort(-least)[: max(np.count_nonzero(least > limit), 32)]
            self.asked.position = self.copies.rng.spawn(1)[0].bit_generator.state
            total, error = self._total(options)[:, highest]
            if not _is_above(total - settings.TOTAL_ERROR_MARGIN * error, limit):
                return None
        return int(least.argmax())

    def _excess(self, is_alive: np.ndarray, copy: int, total: float) -> ModelMistake:
        """Return the mistake for a total above 1, blaming a cell if one explains it."""
        values = ", ".join(f"{n} = {shown(v)}" for n, v in self.copies.parameters(copy).items())
        found = f"at trial {self.trial + 1}{values and ', with '}{values}, {self.method} "
        found += f"totals {total:.4g} over {self._described()}, where a likelihood totals 1"
        for cell in self._suspects():
            others = self.observed.options(self.trial, self.coded, without=cell)
            rest, error = self._total(others)
            is_coded = cell[0] in self.coded
            is_enough = not is_coded or self.simulated or len(others) > 1
            is_one = not is_coded or abs(np.median(rest[is_alive]) - 1) < settings.TOTAL_EXCESS
            least = rest - settings.TOTAL_ERROR_MARGIN * error
            if is_enough and is_one and self._in_excess(others, is_alive, least) is None:
                cells = self.observed.condition(self.trial) | dict([cell])
                if is_missing(cell[1]):
                    return ModelMistake(
                        f"{found}. It takes NaN for a response. Under `no_response: weigh`, it "
                        "must return the chance of no response, and leave room for that",
                        cells=cells,
                    )
                return ModelMistake(
                    f"{cell[0]!r} is {shown(cell[1])}, which the model takes for another response: "
                    f"{found}. If that is the table's code for no response, list it under "
                    "`missing`. If not, use the same codes in the table and the model",
                    cells=cells,
                )
        return ModelMistake(
            f"{found}. It must return the probability or density of the response that it is "
            "given. Look for a negative log, a lost denominator or Jacobian, other codes than the "
            "table's, a participant in other units, or a chance for a response that cannot be "
            "given there",
            self.trial,
        )

    def _suspects(self) -> list[tuple[str, Any]]:
        """Return the cells that may be no response at all: rare codes, and extreme amounts."""
        found: list[tuple[int, str, Any]] = []
        for name in self.measures:
            counts = Counter(map(as_code, self.observed.seen(name).tolist()))
            values = {codes[name] for codes, _ in self.options if name in codes}
            for seen in (seen[name] for _, seen in self.options if name in seen):
                values |= {as_code(float(seen[0])), as_code(float(seen[-1]))}
            found += [(counts[value], name, value) for value in values]
        return [each[1:] for each in sorted(found, key=lambda each: (each[0], str(each)))[:4]]

    def _described(self) -> str:
        parts = []
        regions = self._regions(self.options)
        for name in self.measures:
            if name in self.coded:
                codes = sorted({shown(codes[name]) for codes, *_ in regions if name in codes})
                parts.append(f"{name} = {', '.join(codes[:8])}{', ...' if codes[8:] else ''}")
            elif edges := [s.edges for _, spans, _ in regions for s in spans if s.name == name]:
                low, high = min(each.min() for each in edges), max(each.max() for each in edges)
                parts.append(f"{name} from {low:.3g} to {high:.3g}")
        return " and ".join(parts)

    def _check_shortfall(self, is_alive: np.ndarray, most: np.ndarray) -> None:
        """Raise ModelMistake if the total is below the share of responses in its range."""
        fresh, inside = self._simulate(), np.zeros(self.copies.size)
        for codes, spans, counts in self._regions(self.options):
            same = self._are(fresh, codes) & counts
            for span in spans:
                same &= (span.edges[0] <= fresh[span.name]) & (fresh[span.name] <= span.edges[-1])
            inside += same.mean(axis=0)
        if _is_above((inside - most)[is_alive], settings.TOTAL_SHORTFALL):
            # `respond` may follow another hidden state, and so fall elsewhere.
            total = self._total(self.options, is_wide=True)[0, is_alive]
            if np.mean(np.abs(total - 1) < settings.TOTAL_SHORTFALL / 2) < 0.5:
                raise ModelMistake(
                    f"`respond` and {self.method} describe different models. At trial "
                    f"{self.trial + 1}, {self.method} totals {most[is_alive].mean():.2g} over "
                    f"{self._described()}, where `respond` falls {inside[is_alive].mean():.0%} of "
                    "the time. Look for a lost factor or Jacobian, or other codes or units",
                    self.trial,
                )

    def _lacks_absence(self, is_alive: np.ndarray, total: np.ndarray) -> bool:
        """Return whether the chance of no response would bring the total up to 1."""
        for name in self.coded:  # or NaN might pass for the code that is left out
            if {*self.measures[name].values} - {codes.get(name) for codes, _ in self.options}:
                return False
        absent = self.asked.chance(dict.fromkeys(self.measures, np.nan))
        is_completed = np.abs(total + absent - 1) < np.minimum(absent / 2, 0.1)
        fills = (absent > 2 * settings.TOTAL_EXCESS) & is_completed
        return bool(fills[is_alive].mean() > 0.1)


def coded_among(measures: Mapping[str, Measure], observed: ObservedValues) -> list[str]:
    """Return the responses whose values are taken one by one, as the table shows all of note."""

    def is_coded(name: str, measure: Measure) -> bool:
        repeats = len(measure.values) <= min(MOST_POINTS, len(observed.seen(name)) / 4)
        return not measure.step or repeats or observed.are_codes(name)

    return [name for name, each in measures.items() if each.is_discrete and is_coded(name, each)]


def _is_above(values: np.ndarray, limit: float) -> bool:
    return bool(
        values.mean() - settings.TOTAL_STANDARD_ERRORS * values.std() / np.sqrt(len(values)) > limit
    )
