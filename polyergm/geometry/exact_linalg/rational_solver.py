"""Exact solution of dense integer systems by iterative refinement and rational reconstruction.

A rounded floating-point solution leaves a small residual that is an exact integer. Solving for that
residual gives the next binary digits of the solution, and once there are enough digits a continued
fraction recovers their denominator. The cost depends on the size of the solution, whereas that of
Gaussian elimination depends on the sizes of all minors.
"""

from fractions import Fraction

import numpy as np

from polyergm.utils.arrays import Array, get_max_abs

_MAX_PRECISION_BITS = 1 << 14
# Digits beyond those that determine a fraction, which make a false reconstruction improbable.
_GUARD_BITS = 24
_MIN_DIGIT_BITS = 4
_MAX_DIGIT_BITS = 30
# Intermediate values stay below 2**53, where float64 holds every integer exactly.
_REFINEMENT_BITS = 50
_PRODUCT_BITS = 51
# The error of a refined value, in units of its last place.
_MAX_ERROR_UNITS = 4


def solve_rational_system(matrix: Array, right_hand_sides: Array) -> tuple[Array, int] | None:
    """Solve `matrix @ x = right_hand_sides`, whose entries are integers stored as floats.

    Return the numerators of x and their common denominator, which the caller must verify. Return
    None if `matrix` has too large a norm or condition number, or if x needs too many digits.
    """
    inverse = np.linalg.inv(matrix)
    norm = np.abs(matrix).sum(axis=1).max()
    condition_number = norm * np.abs(inverse).sum(axis=1).max()
    magnitude = max(condition_number, np.abs(inverse @ right_hand_sides).max(initial=1)) * norm
    digit_bits = min(int(_REFINEMENT_BITS - np.log2(magnitude)), _MAX_DIGIT_BITS)
    if digit_bits < _MIN_DIGIT_BITS:
        return None
    residual = right_hand_sides
    scaled_solution = np.zeros(residual.shape, object)  # x * 2**precision
    precision = 0
    target_precision = 2 * _GUARD_BITS
    while target_precision <= _MAX_PRECISION_BITS:
        while precision < target_precision:
            digits = np.rint(inverse @ residual * 2**digit_bits)
            residual = residual * 2**digit_bits - matrix @ digits
            scaled_solution <<= digit_bits
            scaled_solution += digits.astype(np.int64).astype(object)
            precision += digit_bits
        if (solution := _reconstruct_rationals(scaled_solution, precision)) is not None:
            return solution
        target_precision = target_precision * 3 // 2
    return None


def _reconstruct_rationals(scaled_values: Array, precision: int) -> tuple[Array, int] | None:
    """Return the numerators and common denominator of `scaled_values / 2**precision`.

    Return None if no denominator that `precision` can determine fits within the error bound.
    """
    scale = 1 << precision
    max_denominator = 1 << ((precision - _GUARD_BITS) // 2)
    denominator = 1
    for value in scaled_values.ravel().tolist():
        remainder = value * denominator % scale
        tolerance = _MAX_ERROR_UNITS * denominator
        if min(remainder, scale - remainder) > tolerance:
            nearest = Fraction(remainder, scale).limit_denominator(max_denominator // denominator)
            if abs(nearest * scale - remainder) > tolerance:
                return None
            denominator *= nearest.denominator
    return (scaled_values * denominator + scale // 2) >> precision, denominator


def is_product_zero(matrix: Array, integers: Array) -> bool:
    """Return True only if `matrix @ integers` is exactly 0.

    `matrix` holds integers as floats, and `integers` may be of any size: they are multiplied one
    digit at a time. The result is also False if `matrix` is too large for exact float products.
    """
    norm = np.abs(matrix).sum(axis=1).max()
    digit_bits = min(int(_PRODUCT_BITS - np.log2(norm + 1)), _MAX_DIGIT_BITS)
    if digit_bits < _MIN_DIGIT_BITS:
        return False
    digit_mask = (1 << digit_bits) - 1
    carry = np.zeros((len(matrix), integers.shape[1]))
    for _ in range(get_max_abs(integers).bit_length() // digit_bits + 1):
        digits = (integers & digit_mask).astype(float)
        integers = integers >> digit_bits
        carry = (carry + matrix @ digits) / 2**digit_bits
        if (carry % 1).any():
            return False
    return not (carry + matrix @ integers.astype(float)).any()
