"""Projection for degree partitions: integer isotonic regression, then the β model's projection."""

from fractions import Fraction

import numpy as np

from polyergm.projection.degree_sequences import find_nearest_degrees
from polyergm.projection.objective import (
    ProjectionTarget,
    build_no_interior_error,
    check_bounds_feasible,
)
from polyergm.projection.projectors.degrees import IndependentTieProjector
from polyergm.utils.arrays import Array, compute_offsets, get_max_abs

# Marginal costs are summed in floats while the target exceeds twice the node count by less.
_MAX_FLOAT_EXCESS = 2**20


def _accumulate_marginal_costs(target: ProjectionTarget, point: Array, stride: int = 1) -> Array:
    """Return the prefix sums of the marginal costs, up to a positive factor.

    With a `stride` of -1 they are suffix sums. A huge cost would absorb the others in floats, so
    it is summed in integers.
    """
    is_moderate = get_max_abs(target.nearest_integers) < 2 * len(target) + _MAX_FLOAT_EXCESS
    if target.norm_order == 1 or is_moderate:
        costs = target.compute_marginal_costs(point)
    else:
        costs = 2 * target.compute_residuals(point.astype(object)) + target.denominator
    return compute_offsets(costs[::stride])


def fit_isotonic_integers(target: ProjectionTarget, minimum: int, maximum: int) -> Array:
    """Return the nearest non-increasing integers from `minimum` to `maximum`.

    It bisects the range of values: the entries above a threshold are the cheapest prefix.
    """
    point = np.empty(len(target), np.int64)
    stack = [(0, len(target), minimum, maximum)]
    while stack:
        start, stop, lower, upper = stack.pop()
        if lower >= upper or start == stop:
            point[start:stop] = lower
            continue
        threshold = (lower + upper) // 2
        prefix_costs = _accumulate_marginal_costs(target[start:stop], np.array([threshold]))
        split = start + int(prefix_costs.argmin())
        stack += [(start, split, threshold + 1, upper), (split, stop, lower, threshold)]
    return point


def _fix_parity(target: ProjectionTarget, point: Array, minimum: int, maximum: int) -> Array:
    """Return the cheapest non-increasing point with an even sum, from an optimum with an odd one.

    It adds 1 to an odd number of entries at the start of a run of equal values, or subtracts 1 at
    the end of a run. The second case is the first on the reversed point.
    """
    indices = np.arange(len(point))
    candidates = []
    for sign, is_movable, step_origin in [
        (1, point < maximum, point),
        (-1, point > minimum, point - 1),
    ]:
        values = point[::sign]
        prefix_costs = sign * _accumulate_marginal_costs(target, step_origin, sign)
        run_starts = np.maximum.accumulate(indices * (values != np.roll(values, 1)))
        is_feasible = is_movable[::sign] & ((indices - run_starts) % 2 == 0)
        costs = np.where(is_feasible, prefix_costs[1:] - prefix_costs[run_starts], np.inf)
        last_index = costs.argmin()
        if costs[last_index] < np.inf:
            is_moved = (run_starts[last_index] <= indices) & (indices <= last_index)
            candidates.append(point + sign * is_moved[::sign])
    if not candidates:
        raise build_no_interior_error()
    return min(candidates, key=target.compute_cost)


def _find_sorted_degrees(target: ProjectionTarget, lower: Array, upper: Array) -> Array:
    return np.sort(find_nearest_degrees(target, lower, upper))[::-1]


class DegreePartitionProjector(IndependentTieProjector):
    """The projection onto non-increasing graphical degree sequences."""

    def solve_relaxation(self, target: ProjectionTarget, margin: int) -> tuple[Array, Fraction]:
        lower, upper = self.get_bounds(margin)
        check_bounds_feasible(lower, upper)
        minimum, maximum = int(lower.max(initial=0)), int(upper.max(initial=0))
        isotonic = fit_isotonic_integers(target, minimum, maximum)
        if isotonic.sum() % 2:
            isotonic = _fix_parity(target, isotonic, minimum, maximum)
        graphical = _find_sorted_degrees(ProjectionTarget.from_integers(isotonic), lower, upper)
        if (graphical == isotonic).all():
            return isotonic, target.compute_cost(isotonic)
        # Sorting the target brings it nearer to every partition, which gives a second bound.
        sorted_target = target[np.argsort(-target.numerators, kind="stable")]
        sorted_optimum = _find_sorted_degrees(sorted_target, lower, upper)
        bound = max(target.compute_cost(isotonic), sorted_target.compute_cost(sorted_optimum))
        return min(graphical, sorted_optimum, key=target.compute_cost), bound
