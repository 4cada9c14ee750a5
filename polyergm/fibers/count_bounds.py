"""Bounds on each count over a fiber, from linear programs whose duals are checked in integers."""

import numpy as np

from polyergm.solvers import solve_linear_program
from polyergm.utils.arrays import Array

# The duals are rounded to integer multiples of its reciprocal.
_DUAL_SCALE = 2**60


def tighten_bounds(matrix: Array, target: Array, upper: Array) -> tuple[Array, Array]:
    """Return bounds on each entry of the integer x with `matrix @ x == target`, 0 ≤ x ≤ `upper`.

    The arguments are arrays of Python integers. The bounds hold whatever the solver's error is.
    """
    lower = np.zeros_like(upper)
    upper = upper.copy()
    equations = {"A_eq": matrix.astype(float), "b_eq": target.astype(float)}
    box = np.column_stack([lower, upper]).astype(float)
    is_attained = np.zeros(box.shape, bool)
    for index, is_upper in np.ndindex(box.shape):
        if is_attained[index, is_upper]:
            continue
        objective = np.zeros(len(upper), object)
        objective[index] = -1 if is_upper else 1
        result = solve_linear_program(objective.astype(float), **equations, bounds=box)
        if result is None:
            break
        # A bound that this solution attains cannot be tightened, so its program is skipped.
        is_attained |= np.abs(box - result.x[:, None]) < 1
        # Weak duality: for any y, c·x = y·b + (c - Aᵀy)·x, and the box bounds the last term.
        duals = np.array([int(dual * _DUAL_SCALE) for dual in result.eqlin.marginals], object)
        reduced_costs = objective * _DUAL_SCALE - duals @ matrix
        minimum = duals @ target + np.minimum(reduced_costs * lower, reduced_costs * upper).sum()
        if is_upper:
            upper[index] = max(min(-minimum // _DUAL_SCALE, upper[index]), lower[index])
        else:
            lower[index] = min(max(-(-minimum // _DUAL_SCALE), lower[index]), upper[index])
    return lower, upper
