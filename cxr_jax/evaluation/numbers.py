"""How pages and summaries write numbers. An undefined one is a dash."""

from collections.abc import Callable, Sequence

MISSING = "–"

type Format = Callable[[float | None], str]


def percent(value: float | None) -> str:
    """Only all is 100.0%, and only none is 0.0%."""
    if value is None:
        return MISSING
    if 0 < value < 0.0005:
        return "<0.1%"
    if 0.9995 <= value < 1:
        return ">99.9%"
    return f"{value:.1%}"


def decimal(value: float | None) -> str:
    return MISSING if value is None else f"{value:z.3f}".replace("-", "−")


def ratio(value: float | None) -> str:
    if value is None:
        return MISSING
    digits = 2 if abs(value) < 10 else 1
    return f"{value:z.{digits}f}".replace("-", "−")


def risk(value: float | None) -> str:
    """A threshold as `--threshold` takes it. That of a rare finding keeps its digits."""
    if value is None:
        return MISSING
    return f"{value:.3f}" if value >= 0.01 else f"{value:.5f}"


def span(interval: Sequence[float | None] | None, write: Format) -> str:
    """Such as "0.812 to 0.903", or nothing where there is no interval."""
    if not interval:
        return ""
    low, high = interval
    return f"{write(low)} to {'∞' if high is None else write(high)}"


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or f'{noun}s'}"


def listed(items: Sequence[str]) -> str:
    """Such as "a, b and c"."""
    *first, last = items
    return f"{', '.join(first)} and {last}" if first else last
