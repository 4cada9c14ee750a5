"""Validators for the arguments that many public functions share."""

from collections.abc import Collection
from numbers import Integral
from typing import Any

import numpy as np

from polyergm.errors import InputError, LimitError
from polyergm.utils.formatting import format_label

MAX_DRAWS = 10_000_000


def validate_count(name: str, value: object, *, minimum: int = 1, maximum: float) -> int:
    """Return `value` as an int, or raise unless it is an integer in [minimum, maximum]."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < minimum:
        raise InputError(
            f"{name} must be an integer >= {minimum}, got {format_label(repr(value))}."
        )
    count = int(value)
    if count > maximum:
        raise LimitError(f"{name} must be at most the limit of {int(maximum):,}, got {count:,}.")
    return count


def validate_choice(name: str, value: object, choices: Collection[str]) -> str:
    """Return `value`, or raise InputError unless it is one of `choices`."""
    if not isinstance(value, str) or value not in choices:
        listing = ", ".join(map(repr, choices))
        raise InputError(f"{name} must be one of {listing}, got {format_label(repr(value))}.")
    return value


def validate_size(size: object) -> int:
    """Return the number of networks to draw."""
    return validate_count("size", size, minimum=0, maximum=MAX_DRAWS)


def validate_rng(rng: Any) -> np.random.Generator:
    """Return a Generator for a seed, a Generator or None."""
    try:
        return np.random.default_rng(rng)
    except TypeError, ValueError:
        raise InputError(
            f"rng must be a seed, a NumPy Generator or None, got {format_label(repr(rng))}."
        ) from None
