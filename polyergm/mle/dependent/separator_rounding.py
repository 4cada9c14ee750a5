"""Replacement of a separating normal by one with small integer coefficients."""

from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from polyergm.geometry.constraints import scale_to_integers
from polyergm.mle.dependent.count_options import CountOptions

_MAX_COEFFICIENTS = (1, 2, 3, 4, 6)


def round_separator(
    options: CountOptions, values: Sequence[Fraction], normal: list[int]
) -> list[int]:
    """Return a simpler normal that separates `values` from the relaxation too, or else `normal`."""
    system = options.system
    column_count = len(system.statistic_columns)
    # A coupling counts tie endpoints, so its coefficient can be a half.
    units = np.full(len(normal), 2, object)
    units[:column_count] = [system.bound_model.denominators[i] for i in system.statistic_columns]
    sizes = np.array(system.class_sizes, object)

    def convert_to_normal(coefficients: Sequence[int]) -> list[int]:
        return scale_to_integers(list(map(Fraction, coefficients, units, strict=True)))

    def is_separating(coefficients: Sequence[int]) -> bool:
        candidate = convert_to_normal(coefficients)
        bound = sizes @ options.compute_class_maxima(candidate)[0].astype(object)
        return bool(np.array(candidate, object) @ np.array(values, object) > bound)

    original = units * normal
    magnitudes = [abs(value) for value in original[:column_count] if value]
    if not magnitudes:
        return normal
    divisors = [Fraction(max(magnitudes), limit) for limit in _MAX_COEFFICIENTS]
    for divisor in [*divisors, *map(Fraction, sorted(set(magnitudes), reverse=True))]:
        coefficients = [round(value / divisor) for value in original]
        if any(coefficients) and is_separating(coefficients):
            break
    else:
        return normal
    for index in np.flatnonzero(coefficients[:column_count]):
        reduced = [*coefficients[:index], 0, *coefficients[index + 1 :]]
        if any(reduced) and is_separating(reduced):
            coefficients = reduced
    return convert_to_normal(coefficients)
