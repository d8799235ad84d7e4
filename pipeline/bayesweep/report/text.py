"""Names and numbers as the terminal, the page and the figures all write them."""

import math
import re
from collections.abc import Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR

from bayesweep.inference.findings import Findings
from bayesweep.wording import number

MOST_NAMED = 4  # in a sentence

# Control characters, the marks that reverse the text around them, and what XML cannot hold.
_UNPRINTABLE = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)


def printable(text: object) -> str:
    """Return the text, with whatever a terminal would obey or a file cannot hold spelled out."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], str(text))


def quoted(statistic: str, findings: Findings) -> str:
    """Return a statistic's label in quotation marks."""
    return f"“{findings.label(statistic)}”"


def whose(observed: str, findings: Findings) -> str:
    """Return the dataset's name as a prefix, or nothing if it is the only one."""
    return f"{observed}: " if findings.has_several_datasets else ""


def listed(names: Sequence[str], most: int = 8) -> str:
    """Return names as "a, b and c", with any beyond `most` only counted."""
    if len(names) > most:
        names = [*names[: most - 1], f"{len(names) - most + 1:,} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def estimate(
    value: float, low: float, high: float, least: float = 0.0, digits: int = 3
) -> tuple[str, str]:
    """Return a value and its interval, or else a bound. `least` is the open lower end.

    Ends are rounded outwards, so that what is written is never narrower than what was found.
    """
    if low == high and not least < low < math.inf:  # a model cannot give the data
        return number(low), ""
    below, above = number(low, digits, ROUND_FLOOR), number(high, digits, ROUND_CEILING)
    if not math.isnan(value):
        return number(value, digits), f"[{below}, {above}]"
    if low > least and high < math.inf:
        return "", f"[{below}, {above}]"
    return f"> {below}" if low > least else f"< {above}" if high < math.inf else "unknown", ""


def share(value: float, low: float, high: float) -> tuple[str, str]:
    """Return a probability to two decimals, with its ends rounded outwards."""
    ends = math.floor(100 * low + 1e-9) / 100, math.ceil(100 * high - 1e-9) / 100
    return "" if math.isnan(value) else f"{value:.2f}", "[{:.2f}, {:.2f}]".format(*ends)


def p_value(p: float) -> str:
    """Return a p-value to two digits, or "< 0.001"."""
    return "" if math.isnan(p) else "< 0.001" if p < 0.001 else number(p, 2)


def percent(share: float) -> str:
    """Return a share as a percentage, or nothing for NaN."""
    return "" if math.isnan(share) else f"{100 * share:.1f}%"


def small_percent(share: float) -> str:
    """Return a share above zero as a percentage that does not read as none."""
    return percent(share) if share > 1e-3 else "under 0.1%"
