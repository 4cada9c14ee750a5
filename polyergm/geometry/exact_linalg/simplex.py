"""The simplex method in exact arithmetic, for programs that floating point cannot resolve."""

from collections.abc import Callable, Sequence
from fractions import Fraction
from itertools import count
from typing import Any

import numpy as np

from polyergm.geometry.constraints import scale_to_integers
from polyergm.utils.arrays import Array

type PricingOracle = Callable[[Array], Sequence[Any] | None]


def find_separating_ray(
    target: Sequence[Any], find_violated_generator: PricingOracle
) -> Array | None:
    """Return a ray that separates `target` from a cone, or None if the cone contains `target`.

    The ray has a negative inner product with `target` and a nonnegative one with every generator of
    the cone (Farkas' lemma). `find_violated_generator(ray)` returns a generator whose inner product
    with `ray` is negative, or None if there is none.
    """
    return solve_cone_membership(target, find_violated_generator)[0]


def solve_cone_membership(
    target: Sequence[Any], find_violated_generator: PricingOracle
) -> tuple[Array | None, dict[int, Fraction]]:
    """Return the result of `find_separating_ray`, and if that is None, a conic combination.

    The combination maps k to the positive weight of the generator that the k-th call returned.
    """
    integers, target_scale = _scale_to_primitive(target)
    signs = np.where(integers < 0, -1, 1).astype(object)
    # The tableau holds the inverse of the basis and then the basic solution, both multiplied by the
    # determinant so that every entry is an integer (Edmonds' pivoting).
    tableau = np.column_stack([np.diag(signs), signs * integers])
    determinant = 1
    is_artificial = np.ones(len(signs), bool)
    # For each row, the index of the call that returned its generator, and that generator's scale.
    basis: dict[int, tuple[int, Fraction]] = {}
    for call_index in count():
        if not tableau[is_artificial, -1].any():
            break
        ray: Array = -tableau[is_artificial, :-1].sum(axis=0)
        if (generator := find_violated_generator(ray)) is None:
            return ray, {}
        entering, scale = _scale_to_primitive(generator)
        nonzero = np.flatnonzero(entering)
        column = tableau[:, nonzero] @ entering[nonzero]
        row = _select_pivot_row(tableau, column)
        pivot_row = tableau[row].copy()
        # If the determinant does not change, a row with 0 in the pivot column does not either.
        rows = np.flatnonzero(column) if column[row] == determinant else slice(None)
        products = tableau[rows] * column[row] - np.outer(column[rows], pivot_row)
        tableau[rows] = products // determinant
        tableau[row] = pivot_row
        is_artificial[row] = False
        basis[row] = call_index, scale
        determinant = column[row]
    return None, {
        index: Fraction(tableau[row, -1], determinant) * scale / target_scale
        for row, (index, scale) in basis.items()
        if tableau[row, -1]
    }


def _scale_to_primitive(values: Sequence[Any]) -> tuple[Array, Fraction]:
    """Return the primitive integer multiple of `values`, and the positive factor that gives it."""
    integers = np.array(scale_to_integers(values), object)
    ratios = (
        Fraction(integers[index]) / values[index] for index in np.flatnonzero(integers).tolist()
    )
    return integers, next(ratios, Fraction(1))


def _select_pivot_row(tableau: Array, column: Array) -> int:
    """Apply the ratio test, breaking ties lexicographically so that no basis repeats."""
    rows = np.flatnonzero(column > 0)
    for values in tableau.T[::-1]:
        if len(rows) == 1:
            break
        if values[rows].any():
            ratios = [Fraction(values[row], column[row]) if values[row] else 0 for row in rows]
            rows = rows[np.array(ratios, object) == min(ratios)]
    return int(rows[0])
