"""Quantities as people read them."""


def duration(seconds: float) -> str:
    for unit, length, least in (("days", 86400, 2), ("h", 3600, 1.5), ("min", 60, 1.5)):
        if seconds >= least * length:
            return f"{seconds / length:,.1f} {unit}"
    return f"{max(seconds, 1):.0f} s"


def rate(per_second: float) -> str:
    if per_second >= 10:
        return f"{per_second:,.0f} rows/s"
    unit, length = ("s", 1) if per_second >= 0.5 else ("h", 3600)
    return f"{per_second * length:,.1f} rows/{unit}"


def size(count: float) -> str:
    for unit, length in (("TB", 1e12), ("GB", 1e9), ("MB", 1e6)):
        if count >= length:
            return f"{count / length:,.1f} {unit}"
    return f"{count / 1e3:,.0f} kB"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
