"""Exact projection onto the outer relaxations of a model with dependent ties."""

from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from polyergm.geometry.cones import Cone
from polyergm.geometry.constraints import scale_to_integers
from polyergm.mle.dependent.relaxations import OuterRelaxations, ValidInequality
from polyergm.projection.convex import compute_half_space_cost, divide_to_fractions
from polyergm.projection.objective import ProjectionTarget
from polyergm.solvers import solve_linear_program, solve_nonnegative_least_squares
from polyergm.utils.arrays import Array, get_max_abs


def project_onto_relaxations(
    relaxations: OuterRelaxations, target: ProjectionTarget
) -> tuple[Array, Fraction]:
    """Return the nearest point that violates no known inequality, and a bound on the cost.

    This is Kelley's cutting-plane method. The bound holds even if it stops early.
    """
    origin = divide_to_fractions(target.numerators.astype(object), target.denominator)
    point, bound = origin, Fraction()
    cuts: list[ValidInequality] = []
    for _ in range(50 + 20 * len(target)):
        violated = _find_violated_inequalities(relaxations, point.tolist())
        if not violated:
            break
        cuts += violated
        normals = np.array([cut.normal for cut in cuts], object)
        violations = np.array([cut.compute_violation(origin.tolist()) for cut in cuts], object)
        solve = _solve_l1_step if target.norm_order == 1 else _solve_l2_step
        step, multipliers = solve(normals, violations)
        bound = max(bound, _compute_combined_cost(target, cuts, multipliers))
        if step is None:
            break
        point = origin - step
    return point, bound


def _find_violated_inequalities(
    relaxations: OuterRelaxations, point: Sequence[Fraction]
) -> list[ValidInequality]:
    for inequalities in relaxations.iter_active_inequalities(point, ()):
        if violated := [item for item in inequalities if item.compute_violation(point) > 0]:
            return violated
    return []


def _compute_combined_cost(
    target: ProjectionTarget, cuts: Sequence[ValidInequality], multipliers: Array
) -> Fraction:
    """Return the cost of the half-space that sums `cuts` with non-negative `multipliers`."""
    weights = np.array(scale_to_integers(list(map(Fraction, multipliers))), object)
    normal = weights @ np.array([cut.normal for cut in cuts], object)
    support = weights @ np.array([cut.bound for cut in cuts], object)
    return compute_half_space_cost(target, normal, Fraction(support))


def _scale_to_floats(normals: Array, violations: Array) -> tuple[Array, Array, Array]:
    """Return the rows with a maximum entry of 1, their scaled violations, and the row scales."""
    scales = np.array([max(get_max_abs(row), 1) for row in normals], object)
    distances = violations / scales
    floats = (normals / scales[:, None]).astype(float)
    return floats, (distances / distances.max()).clip(-(10**12)).astype(float), scales


def _solve_l2_step(normals: Array, violations: Array) -> tuple[Array | None, Array]:
    """Return the shortest x with `normals` x >= `violations`, and the rows' multipliers."""
    rows, distances, scales = _scale_to_floats(normals, violations)
    # This is Lawson and Hanson's reduction of least-distance programming.
    matrix = np.vstack([rows.T, distances])
    norms = np.linalg.norm(matrix, axis=0)
    right_sides = np.append(np.zeros(rows.shape[1]), 1)
    duals = solve_nonnegative_least_squares(matrix / norms, right_sides) / norms
    is_tight = duals > 0
    multipliers = np.array(list(map(Fraction, duals)), object) / scales
    weights = _solve_exactly(normals, violations, normals[is_tight], is_tight)
    if weights is None:
        return None, multipliers
    multipliers[is_tight] = weights
    return weights @ normals[is_tight], multipliers


def _solve_l1_step(normals: Array, violations: Array) -> tuple[Array | None, Array]:
    """Return the x of least L1 norm with `normals` x >= `violations`, and the multipliers."""
    rows, distances, scales = _scale_to_floats(normals, violations)
    identity = np.identity(rows.shape[1], np.int64)
    moves = np.vstack([identity, -identity])
    result = solve_linear_program(np.ones(len(moves)), -rows @ moves.T, -distances)
    if result is None:
        return None, np.zeros(len(rows), object)
    duals = (-result.ineqlin.marginals).clip(0)
    multipliers = np.array(list(map(Fraction, duals)), object) / scales
    # By complementary slackness, an optimum uses only the moves with no reduced cost.
    tight_moves = moves[duals @ rows @ moves.T > 1 - 1e-12].astype(object)
    for candidates, is_tight in ((tight_moves, duals > 0), (moves.astype(object), duals > 0)):
        if (weights := _solve_exactly(normals, violations, candidates, is_tight)) is not None:
            return weights @ candidates, multipliers
    return None, multipliers


def _solve_exactly(
    normals: Array, violations: Array, moves: Array, is_tight: Array
) -> Array | None:
    """Return weights >= 0 of `moves` that repair all `violations`, the tight ones exactly."""
    slacks = -np.identity(len(normals), object)
    # Floating point can misjudge which rows are tight, so the second attempt requires none.
    for slack_rows in (slacks[~is_tight], slacks):
        cone = Cone(np.vstack([moves @ normals.T, slack_rows]))
        normal, weights = cone.decompose_vector(violations.tolist())
        if normal is None:
            return np.array([weights.get(index, Fraction()) for index in range(len(moves))], object)
    return None
