"""Labels, counts and numbers as they appear in messages and in JSON."""

import math
from collections.abc import Hashable, Iterable, Sequence
from decimal import Decimal
from fractions import Fraction
from itertools import islice
from typing import Any

import numpy as np

MAX_LISTED_LABELS = 5
MAX_LABEL_WIDTH = 60


def format_label(label: object, width: int = MAX_LABEL_WIDTH) -> str:
    """Return a label as one line of at most `width` characters, with no control characters."""
    text = str(label)
    if not text.isprintable():
        text = repr(text)
    return text if len(text) <= width else text[: width - 3] + "..."


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "s")


def format_list(labels: Iterable[object], total: int | None = None) -> str:
    """Return 'Al, Bo and Cy'; or for a long list, the first labels and how many more."""
    if total is None:
        labels = list(labels)
        total = len(labels)
    names = [format_label(label) for label in islice(labels, MAX_LISTED_LABELS)]
    if total > len(names):
        names.append(f"{total - len(names):,} more")
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def format_number(value: Fraction) -> str:
    """Return an integer with separators, or any other value to 12 significant digits."""
    if value.denominator == 1 and abs(value) < 10**18:
        return f"{value.numerator:,}"
    return f"{(Decimal(value.numerator) / value.denominator).normalize():.12g}"


def format_real(value: float, decimals: int = 4) -> str:
    """Format a finite number with `decimals` decimals, or with more if it is small.

    >>> [format_real(x) for x in (0.25, 0.00123, -1.5e-05, 0.0)]
    ['0.2500', '0.00123', '-1.500e-05', '0.0000']
    """
    if value and not 1e-3 <= abs(value) < 1e12:
        return f"{value:.3e}"
    decimal_count = 5 if 0 < abs(value) < 1e-2 else 4 if 0 < abs(value) < 0.1 else decimals
    return f"{value + 0.0:.{decimal_count}f}"


def format_signed_sum(terms: Iterable[tuple[Fraction | int, str]]) -> str:
    """Return a sum such as '2 × a + b - c', from pairs of a coefficient and a name."""
    text = ""
    for value, name in sorted(terms, key=lambda term: term[0] < 0):
        factor = "" if abs(value) == 1 else f"{format_number(abs(Fraction(value)))} × "
        text += f" {'+' if value > 0 else '-'} {factor}{name}"
    return text.removeprefix(" + ").strip() or "0"


def to_json_rational(value: Fraction | int) -> int | str:
    return int(value) if value % 1 == 0 else str(value)


def to_json_labels(labels: Sequence[Hashable]) -> list[str | int]:
    return [label if isinstance(label, str | int) else str(label) for label in labels]


def to_json_numbers(values: Any) -> Any:
    """Return numbers or nested lists, with "inf", "-inf" and None for the non-finite."""
    array = np.asarray(values)
    if array.dtype.kind != "f" or np.isfinite(array).all():
        return array.tolist()
    objects = array.astype(object)
    objects[array == math.inf], objects[array == -math.inf] = "inf", "-inf"
    objects[np.isnan(array)] = None
    return objects.tolist()
