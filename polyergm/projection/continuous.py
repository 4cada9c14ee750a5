"""The continuous projection: the nearest point of the polytope, which need not be realizable."""

from fractions import Fraction

import numpy as np

from polyergm.data.statistic import Statistic
from polyergm.mle.dependent.point_location import PolytopeApproximation
from polyergm.mle.dispatch import compute_verdict
from polyergm.models.binding.bound_model import BoundModel
from polyergm.models.binding.dependent_bound_model import DependentBoundModel
from polyergm.models.sufficient_statistic import unflatten_statistic
from polyergm.projection.convex import divide_to_fractions, project_onto_state_mixtures
from polyergm.projection.objective import MAX_FRACTIONAL_FLOAT, ProjectionSolution, ProjectionTarget
from polyergm.projection.search import ProjectionSearch
from polyergm.projection.witness_mixtures import project_by_witnesses
from polyergm.utils.arrays import Array

_MAX_SIMPLE_DENOMINATOR = 1000
_MAX_COST_RATIO = Fraction(1 + 1e-12)
_RELATIVE_ROUNDING_ERROR = 1e-14


def project_onto_polytope(
    search: ProjectionSearch, statistic: Statistic, target: ProjectionTarget
) -> ProjectionSolution:
    """Return the nearest point of the polytope. `statistic` has the values of `target`."""
    bound_model = search.bound_model
    if bound_model.model.is_sorted and (np.diff(target.numerators) > 0).any():
        return _project_unsorted_partition(search, target)
    if (
        isinstance(bound_model, DependentBoundModel)
        and PolytopeApproximation(bound_model).exact_hull is None
    ):
        return project_by_witnesses(bound_model, statistic, target)
    if (point := _get_values_if_inside(bound_model, statistic)) is not None:
        return ProjectionSolution(point, Fraction(), None)
    if (solution := _project_by_clipping(search, target)) is not None:
        return solution
    point, bound = search.methods.project_onto_mixtures(statistic, target)
    # Most optima are simple fractions, which the solver only approximates.
    simple_point = np.array(
        [Fraction(value).limit_denominator(_MAX_SIMPLE_DENOMINATOR) for value in point], object
    )
    if target.compute_cost(simple_point) <= target.compute_cost(point) * _MAX_COST_RATIO:
        simple_statistic = unflatten_statistic(bound_model, simple_point)
        if _get_values_if_inside(bound_model, simple_statistic) is not None:
            point = simple_point
    return ProjectionSolution(point, bound, None)


def _get_values_if_inside(bound_model: BoundModel, statistic: Statistic) -> Array | None:
    """Return the values, snapped to the affine hull, if they are in the polytope."""
    verdict = compute_verdict(bound_model, statistic)
    return verdict.statistic.flat_values if verdict.location in ("interior", "boundary") else None


def _project_by_clipping(
    search: ProjectionSearch, target: ProjectionTarget
) -> ProjectionSolution | None:
    """Return the projection onto a degree model's bounds and totals, if it is in the polytope."""
    projector = search.degree_projector
    if projector is None or np.abs(target.float_values).max() >= MAX_FRACTIONAL_FLOAT:
        return None
    clipped, shifts = projector.balance_totals(target.float_values, *projector.get_bounds(0))
    statistic = unflatten_statistic(search.bound_model, clipped)
    point = _get_values_if_inside(search.bound_model, statistic)
    if point is None:
        return None
    bound = _compute_lagrangian_bound(target, projector.upper_bounds, shifts)
    return ProjectionSolution(point, bound, None)


def _compute_lagrangian_bound(
    target: ProjectionTarget, upper_bounds: Array, shifts: Array
) -> Fraction:
    """Return the dual bound for the box and the balanced totals, minus its rounding error."""
    values = target.float_values
    if target.norm_order == 2:
        multipliers, minimizer = 2 * shifts, np.clip(values + shifts, 0, upper_bounds)
    else:
        multipliers, minimizer = np.sign(shifts), np.clip(values, 0, upper_bounds)
    penalties = multipliers * minimizer
    terms = np.abs(minimizer - values) ** target.norm_order - penalties
    rounding_error = _RELATIVE_ROUNDING_ERROR * (np.abs(terms) + np.abs(penalties)).sum()
    return Fraction(max(terms.sum() - rounding_error, 0))


def _project_unsorted_partition(
    search: ProjectionSearch, target: ProjectionTarget
) -> ProjectionSolution:
    """Project onto the polytope of degree sequences, intersected with the non-increasing cone.

    Under L2, isotonic regression comes first, and the two costs add.
    """
    from scipy.optimize import isotonic_regression

    bound_model = search.bound_model
    if target.norm_order == 1:
        statistic = unflatten_statistic(bound_model, target.numerators, target.denominator)
        point, bound = project_onto_state_mixtures(
            bound_model.independent_part, statistic, target, is_sorted=True
        )
        return ProjectionSolution(point, bound, None)
    pool_offsets = isotonic_regression(target.float_values, increasing=False).blocks
    pool_sizes = np.diff(pool_offsets)
    pool_totals = np.add.reduceat(target.numerators.astype(object), pool_offsets[:-1])
    pool_means = divide_to_fractions(pool_totals, pool_sizes.astype(object) * target.denominator)
    pooled = unflatten_statistic(bound_model, np.repeat(np.sort(pool_means)[::-1], pool_sizes))
    pooled_target = ProjectionTarget(pooled.flat_numerators, pooled.denominator, 2)
    solution = project_onto_polytope(search, pooled, pooled_target)
    bound = solution.cost_lower_bound + target.compute_cost(pooled.flat_values)
    return ProjectionSolution(np.sort(solution.point)[::-1], bound, None)
