"""Projections and realizations, against every network or against a solver's best one."""

from fractions import Fraction
from math import isqrt, lcm

import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import LinearConstraint, milp

import polyergm as pe
from oracles.assertions import Undecided
from oracles.dense import MODELS, find_lp_face
from oracles.simplex import find_exact_support, to_exact_array


def compute_cost(points, z, power):
    denominator = lcm(*(x.denominator for x in z))
    return (abs(points * denominator - to_exact_array(z * denominator)) ** power).sum(
        axis=-1
    ) * Fraction(1, denominator**power)


def to_distance(total, power):
    return float(total if power == 1 else Fraction(isqrt(int(total * 4**80)), 2**80))


def enumerate_points(case, max_count=8000):
    """The statistic of every network, or None if there are too many."""
    vectors = case.get_summands()[1]
    denominator = lcm(*(x.denominator for x in vectors.ravel()))
    points = {(0,) * vectors.shape[2]}
    for states in (vectors * denominator).astype(np.int64):
        sums = (np.array(list(points), np.int64) + state for state in states)
        if (
            len(points := {row for values in sums for row in map(tuple, values.tolist())})
            > max_count
        ):
            return None
    if isinstance(case.model, pe.DegreePartition):
        points = {tuple(sorted(values, reverse=True)) for values in points}
    return np.array(sorted(points), object) * (1 if denominator == 1 else Fraction(1, denominator))


def _iter_interior_points(vectors, points):
    """In turn, those points that are interior. One at the end of an entry's range is not."""
    low, high = vectors.min(axis=1).sum(axis=0), vectors.max(axis=1).sum(axis=0)
    for point in points[(((low < points) & (points < high)) | (low == high)).all(axis=1)]:
        if find_lp_face(vectors, point, find_exact_support).all():
            yield point


def _project_and_check(case, z, power, **options):
    """The projection and its point, once what it says of itself is checked."""
    projection = pe.project(
        case.to_input(z), case.model, norm=f"l{power}", **options, **case.options
    )
    point = to_exact_array(projection.statistic.flat_values)
    assert projection.distance == pytest.approx(
        to_distance(compute_cost(point, z, power), power), rel=1e-12
    )
    assert projection.lower_bound <= projection.distance
    if "continuous" not in options:
        assert (case.compute_statistic(projection.network()) == point).all()
    if projection.interior:
        assert find_lp_face(case.get_summands()[1], point).all()
    return projection, point


def _check_against(reference, projection, point, z, power, slack=0):
    """No network may beat the bound, nor a point that is called optimal."""
    max_cost = compute_cost(reference, z, power) + slack
    assert projection.lower_bound <= to_distance(max_cost, power) * (1 + 1e-12)
    if not projection.optimal:
        raise Undecided
    assert compute_cost(point, z, power) <= max_cost


def check_projection(case, points, z, power, interior):
    ranked = points[np.argsort(compute_cost(points, z, power), kind="stable")]
    best = (
        next(_iter_interior_points(case.get_summands()[1], ranked), None) if interior else ranked[0]
    )
    try:
        projection, point = _project_and_check(case, z, power, interior=interior)
    except pe.NoInteriorPoint:
        assert best is None
    else:
        _check_against(best, projection, point, z, power)


def _build_distance_program(vectors, z, power):
    """A share for each state, and for each entry a cost that lies above its chords."""
    units, states, width = vectors.shape
    matrix = sparse.csr_array(vectors.reshape(units * states, width).T.astype(float))
    z = z.astype(float)
    rows, lows = [[sparse.kron(sparse.eye_array(units), np.ones((1, states))), None]], []
    if power == 1:
        lines = [(np.full(width, sign), -sign * z) for sign in (1.0, -1.0)]
    else:
        starts = (np.floor(z) + k for k in range(-40, 41))
        lines = [(2 * (x - z) + 1, (x - z) ** 2 - (2 * (x - z) + 1) * x) for x in starts]
    for slopes, heights in lines:
        rows.append([-sparse.diags_array(slopes) @ matrix, sparse.eye_array(width)])
        lows.append(heights)
    highs = np.concatenate([np.ones(units), np.full(width * len(lines), np.inf)])
    lows = np.concatenate([np.ones(units), *lows])
    constraint = LinearConstraint(sparse.block_array(rows), lows, highs)
    return np.repeat([0, 1], [units * states, width]), constraint


def check_projection_by_program(case, z, power):
    """The solver only proposes a rival network, which is measured exactly."""
    vectors = case.get_summands()[1]
    costs, constraint = _build_distance_program(vectors, z, power)
    weights = milp(
        costs, constraints=constraint, integrality=1 - costs, options={"node_limit": 20}
    ).x
    states = weights[costs == 0].reshape(vectors.shape[:2]).argmax(axis=1)
    reference = vectors[np.arange(len(vectors)), states].sum(axis=0)
    if isinstance(case.model, pe.DegreePartition):
        reference = np.sort(reference)[::-1]
    # The documented tolerance of polyergm's own program, which the plain models do without.
    by_cuts = case.allowed.all() and repr(case.model) in map(repr, MODELS[:3])
    slack = Fraction(not by_cuts, 10**6)
    _check_against(reference, *_project_and_check(case, z, power), z, power, slack)


def check_continuous(case, z, power):
    vectors = case.get_summands()[1]
    projection, point = _project_and_check(case, z, power, continuous=True)
    assert find_lp_face(vectors, point, find_exact_support) is not None
    if power == 1:
        costs, constraint = _build_distance_program(vectors, z, 1)
        lower = upper = milp(costs, constraints=constraint).fun
    else:
        # The polytope reaches this far along z - point, which bounds its distance from below.
        violation = (z - point) @ z - (vectors @ (z - point)).max(axis=1).sum()
        lower, upper = float(violation) / (projection.distance or 1), projection.distance
    assert projection.lower_bound <= upper + 1e-6
    if not projection.optimal:
        raise Undecided
    assert projection.distance <= max(lower, 0) + 1e-4 * max(projection.distance, 1)


def check_realization(case, t, is_realizable):
    answer = pe.realize(case.to_input(t), case.model, **case.options)
    if answer.realizable is None:
        raise Undecided
    assert answer.realizable == is_realizable
    assert not is_realizable or (case.compute_statistic(answer.network()) == t).all()
