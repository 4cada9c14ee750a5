"""Projection onto the polytope as a convex program over mixtures of states or of graphs.

The program has one coordinate for each class of entries that the model and the target treat alike.
The solver's mixture weights are rounded to a grid, so the point is exactly in the polytope. A
supporting half-space, evaluated in exact arithmetic, gives the lower bound.
"""

from collections.abc import Callable
from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np

from polyergm.data.statistic import Statistic
from polyergm.errors import ConvergenceError, LimitError
from polyergm.geometry.constraints import scale_to_integers
from polyergm.mle.dependent.point_location import PolytopeApproximation
from polyergm.mle.independent.facial_reduction import build_exposed_face
from polyergm.models.binding.aggregated_statistic import AggregatedStatistic
from polyergm.models.binding.bound_model import IndependentBoundModel
from polyergm.models.binding.dependent_bound_model import DependentBoundModel
from polyergm.models.sufficient_statistic import unflatten_statistic
from polyergm.projection.objective import ProjectionTarget
from polyergm.projection.state_variables import StateVariables
from polyergm.solvers import import_cvxpy, solve_cvxpy_problem
from polyergm.utils.arrays import Array, dot_exact, get_max_abs, matmul_exact, promote_dtype

_MAX_ENDPOINT_COUNT = 600_000
_GRID_DENOMINATOR = 2**40
_MAX_SCALED_TARGET = 1e4
_CLARABEL_TOLERANCES = {"tol_gap_abs": 1e-12, "tol_gap_rel": 1e-12, "tol_feas": 1e-12}
divide_to_fractions: Callable[[Any, Any], Array] = np.frompyfunc(Fraction, 2, 1)


def _solve_mixture_weights(
    design_matrix: Any,
    incidence: Any,
    target_values: Array,
    multiplicities: Array,
    norm_order: int,
    order_matrix: Any = None,
) -> tuple[Array, Array]:
    """Minimize the cost of `design_matrix @ w`, subject to w >= 0 and `incidence @ w <= 1`.

    The cost counts each coordinate `multiplicities` times, and `order_matrix @ point <= 0` if that
    is given. The results are w times `_GRID_DENOMINATOR`, and a direction that separates the target
    from the polytope.
    """
    cp = import_cvxpy()
    target_scale = max(np.abs(target_values).max(initial=0) / _MAX_SCALED_TARGET, 1)
    column_scales = np.maximum(abs(design_matrix).max(axis=0).toarray().ravel(), 1)
    scaled_weights = cp.Variable(design_matrix.shape[1], nonneg=True)
    residuals = cp.Variable(len(target_values))
    point = (design_matrix / column_scales) @ scaled_weights
    residual_equation = residuals + point / target_scale == target_values / target_scale
    constraints = [residual_equation, (incidence / column_scales) @ scaled_weights <= 1]
    if order_matrix is not None:
        constraints.append(order_matrix @ point <= 0)
    if norm_order == 1:
        costs, solver_options = cp.abs(residuals), {"solver": cp.HIGHS}
    else:
        costs, solver_options = residuals**2, {"solver": cp.CLARABEL, **_CLARABEL_TOLERANCES}
    problem = cp.Problem(cp.Minimize(multiplicities @ costs), constraints)
    solve_cvxpy_problem(problem, **solver_options)
    if scaled_weights.value is None:
        raise ConvergenceError("The solver found no projection onto the polytope.")
    weights = np.maximum(scaled_weights.value / column_scales, 0)
    weights = weights / np.maximum(incidence.T @ (incidence @ weights), 1)
    grid_weights = (weights * (_GRID_DENOMINATOR - 1)).astype(np.int64)
    return grid_weights, -residual_equation.dual_value / multiplicities


def compute_half_space_cost(target: ProjectionTarget, normal: Array, support: Fraction) -> Fraction:
    """Return the cost of the nearest point x with `normal @ x <= support`."""
    violation = Fraction(dot_exact(normal, target.numerators), target.denominator) - support
    if violation <= 0:
        return Fraction()
    if target.norm_order == 1:
        return violation / get_max_abs(normal)
    return violation**2 / dot_exact(normal, normal)


def _round_direction(direction: Array) -> Array:
    """Return an integer vector that is nearly parallel to `direction`."""
    max_entry = max(np.abs(direction).max(), 1e-300)
    return np.rint(direction / max_entry * _GRID_DENOMINATOR).astype(np.int64)


def project_onto_state_mixtures(
    bound_model: IndependentBoundModel,
    statistic: Statistic,
    target: ProjectionTarget,
    is_sorted: bool = False,
) -> tuple[Array, Fraction]:
    """Return the nearest point of a dyad-independent model's polytope, and a bound on its cost.

    `statistic` has the target's values. With `is_sorted`, the point must be non-increasing.
    """
    if is_sorted:
        # The order constraints distinguish all entries, so each needs its own class.
        statistic = unflatten_statistic(bound_model, -np.arange(len(target)))
    classes = AggregatedStatistic.from_statistic(bound_model, statistic)
    variables = StateVariables(classes, _MAX_ENDPOINT_COUNT)
    try:
        design_matrix = variables.design_matrix
    except LimitError:
        raise LimitError(
            f"This projection onto the polytope needs a program over {len(classes):,} classes of "
            f"nodes, which is past the limit of {_MAX_ENDPOINT_COUNT:,} tie endpoints. Round the "
            "target."
        ) from None
    entry_coordinates = np.concatenate(
        [classes.get_entry_coordinates(name) for name in bound_model.blocks]
    )
    target_values = np.zeros(classes.coordinate_count)
    target_values[entry_coordinates] = target.float_values
    totals = np.zeros(classes.coordinate_count, object)
    direction = target_values * classes.is_reported
    if len(variables):
        grid_weights, direction = _solve_mixture_weights(
            design_matrix,
            variables.unit_incidence,
            target_values,
            classes.multiplicities,
            target.norm_order,
            _build_order_matrix(entry_coordinates) if is_sorted else None,
        )
        for (design_rows, state, row_indices), weights in variables.pair_with_groups(grid_weights):
            rows = design_rows.take_rows(row_indices)
            weighted_rows = replace(rows, unit_counts=rows.unit_counts.astype(object) * weights)
            totals += weighted_rows.compute_totals(np.full(len(row_indices), state))
    denominators = classes.multiplicities.astype(object) * classes.denominators * _GRID_DENOMINATOR
    point = divide_to_fractions(totals, denominators)[entry_coordinates]
    class_normal = _round_direction(direction * classes.is_reported)
    normal = class_normal[entry_coordinates]
    if is_sorted:
        point, support = np.sort(point)[::-1], _compute_partition_support(normal)
    else:
        support = _compute_class_support(classes, class_normal)
    return point, compute_half_space_cost(target, normal, support)


def _build_order_matrix(entry_coordinates: Array) -> Any:
    """Return the sparse map from the coordinates to the differences of consecutive entries."""
    from scipy.sparse import eye_array

    permutation = eye_array(len(entry_coordinates), format="csr")[entry_coordinates]
    return permutation[1:] - permutation[:-1]


def _compute_class_support(classes: AggregatedStatistic, normal: Array) -> Fraction:
    """Return the polytope's support function at `normal`, which is in user units and by class."""
    rational_normal = divide_to_fractions(normal.astype(object), classes.denominators)
    integer_normal = np.array(scale_to_integers(rational_normal.tolist()), object)
    face = build_exposed_face(classes, promote_dtype(integer_normal, get_max_abs(integer_normal)))
    face_magnitude = max(get_max_abs(face.direction * classes.denominators), 1)
    return face.support_value * Fraction(get_max_abs(normal), face_magnitude)


def _compute_partition_support(normal: Array) -> Fraction:
    """Return the support function of the degree partitions, by dynamic programming.

    The vertices are threshold graphs, in which the last node is isolated or the first is
    dominating. `maxima[i]` is the optimum on the `length` consecutive nodes from i.
    """
    prefix_sums = np.cumsum([0, *normal.tolist()], dtype=object)
    maxima = np.zeros(len(normal), object)
    for length in range(2, len(normal) + 1):
        window_sums = prefix_sums[length:] - prefix_sums[:-length]
        dominating_gains = window_sums + (length - 2) * normal[: 1 - length].astype(object)
        maxima = np.maximum(maxima[:-1], maxima[1:] + dominating_gains)
    return Fraction(maxima[0])


def project_onto_graph_mixtures(
    bound_model: DependentBoundModel, statistic: Statistic, target: ProjectionTarget
) -> tuple[Array, Fraction]:
    """Return the nearest point of a dependent model's polytope, and a bound on its cost.

    `statistic` is unused, because this program has no classes.
    """
    from scipy.sparse import csr_array

    hull = PolytopeApproximation(bound_model).exact_hull
    assert hull is not None
    points = hull.points
    origin = points.float_values[0]
    grid_weights, direction = _solve_mixture_weights(
        csr_array((points.float_values - origin).T),
        csr_array(np.ones((1, len(points)))),
        target.float_values - origin,
        np.ones(len(target)),
        target.norm_order,
    )
    grid_weights[0] += _GRID_DENOMINATOR - grid_weights.sum()
    totals = matmul_exact(grid_weights, points.numerators).astype(object)
    point = divide_to_fractions(totals, np.array(points.denominators, object) * _GRID_DENOMINATOR)
    normal = _round_direction(direction)
    return point, compute_half_space_cost(target, normal, points.find_exposed_face(normal)[1])
