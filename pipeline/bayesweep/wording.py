"""Quantities as people read them."""

import math
from decimal import ROUND_HALF_EVEN, Context, Decimal


def duration(seconds: float) -> str:
    """Return a time in the largest unit that suits it, as in 2.5 h."""
    for unit, length, least in (("days", 86400, 2), ("h", 3600, 1.5), ("min", 60, 1.5)):
        if seconds >= least * length:
            return f"{seconds / length:,.1f} {unit}"
    return f"{max(seconds, 1):.0f} s"


def rate(per_second: float) -> str:
    """Return a speed in rows per second or, if it is slow, per hour."""
    if per_second >= 10:
        return f"{per_second:,.0f} rows/s"
    unit, length = ("s", 1) if per_second >= 0.5 else ("h", 3600)
    return f"{per_second * length:,.1f} rows/{unit}"


def size(count: float) -> str:
    """Return a count of bytes in kB, MB, GB or TB."""
    for unit, length in (("TB", 1e12), ("GB", 1e9), ("MB", 1e6)):
        if count >= length:
            return f"{count / length:,.1f} {unit}"
    return f"{count / 1e3:,.0f} kB"


def counted(count: int, noun: str) -> str:
    """Return a count with its noun, as in 1 row or 2,000 rows."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def number(value: float, digits: int = 3, rounding: str = ROUND_HALF_EVEN) -> str:
    """Return a number to so many significant digits. NaN gives empty text."""
    if not math.isfinite(value):
        return "" if math.isnan(value) else f"{value}"
    return _written(Decimal(f"{value:.14g}"), digits, rounding)


def from_log(log: float, rounding: str = ROUND_HALF_EVEN) -> str:
    """Return a factor to three digits, from a natural log that may be far beyond a float."""
    return _written(Context(prec=14, Emax=10**9, Emin=-(10**9)).exp(Decimal(log)), 3, rounding)


def _written(value: Decimal, digits: int, rounding: str) -> str:
    value = Context(prec=digits, rounding=rounding, Emax=10**9, Emin=-(10**9)).normalize(value)
    return f"{value:,f}" if -4 <= value.adjusted() < 6 else f"{value:e}".replace("e+", "e")
