"""The point of a convex hull that is nearest to the origin, in floating point."""

import numpy as np

from polyergm.solvers import solve_linear_program, solve_nonnegative_least_squares
from polyergm.utils.arrays import Array

# A residual below this, relative to the points that it mixes, is rounding error.
_RELATIVE_TOLERANCE = 1e-11


def find_nearest_mixture(points: Array, norm_order: int = 2) -> Array:
    """Return the convex weights of the rows of `points` whose mixture has the smallest norm."""
    point_count, coordinate_count = points.shape
    if norm_order == 1:
        identity = np.identity(coordinate_count)
        is_weight = np.arange(point_count + 2 * coordinate_count) < point_count
        result = solve_linear_program(
            (~is_weight).astype(float),
            A_eq=np.vstack([np.hstack([points.T, identity, -identity]), is_weight]),
            b_eq=np.append(np.zeros(coordinate_count), 1),
        )
        if result is not None:
            weights = result.x[:point_count].clip(0)
            return np.asarray(weights / weights.sum())
    # A penalty on the sum of the weights changes only the scale of the optimal weights.
    scale = max(np.linalg.norm(points, axis=1).min(), 1)
    matrix = np.vstack([points.T / scale, np.ones(point_count)])
    norms = np.linalg.norm(matrix, axis=0)
    right_sides = np.append(np.zeros(coordinate_count), 1)
    weights = solve_nonnegative_least_squares(matrix / norms, right_sides) / norms
    return np.asarray(weights / weights.sum())


def find_separating_direction(points: Array) -> Array | None:
    """Return the direction from the hull of `points` to the origin, or None if it is inside."""
    scales = np.ptp(points, axis=0) + 1
    scaled = points / scales
    weights = find_nearest_mixture(scaled)
    residual = weights @ scaled
    if np.abs(residual).max() <= _RELATIVE_TOLERANCE * (weights @ np.abs(scaled)).max():
        return None
    return np.asarray(-residual / scales)
