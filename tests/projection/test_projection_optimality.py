"""Each projection method agrees with the enumeration of all small networks."""

from functools import cache
from itertools import product

import numpy as np
import pytest
from oracles.enumeration import build_attributes, count_degree_statistics, count_formula_statistics
from scipy.optimize import linprog

import polyergm as pe
from polyergm.errors import LimitError
from polyergm.projection import search

# Each case is a model and its size: the node count, or the two mode sizes.
EXACT_CASES = [
    *((pe.Beta(), size) for size in (1, 2, 3, 4, 5, 6)),
    *((pe.Bipartite(), size) for size in [(1, 3), (3, 3), (3, 4)]),
    *((pe.P1("zero"), size) for size in (2, 3, 4)),
]
HEURISTIC_CASES = [
    *((pe.DegreePartition(), size) for size in (4, 6)),
    *((pe.P1(reciprocity), size) for reciprocity in ("constant", "dyadic") for size in (3, 4)),
    (pe.Beta(forbidden=[(0, 1), (1, 2), (3, 4)]), 6),
    (pe.Bipartite(forbidden=[(0, 0), (1, 2)]), (3, 4)),
    (pe.P1("zero", forbidden=[(0, 1), (3, 2)]), 4),
    (pe.P1(forbidden=[(0, 1), (1, 0), (3, 2)]), 4),
    (pe.P1("dyadic", forbidden=[(3, 2)]), 4),
    (pe.HypergraphBeta([3]), 5),
    (pe.HypergraphBeta([3], forbidden=[(0, 1, 2)]), 5),
    (pe.HypergraphBeta([2, 3]), 4),
    (pe.HypergraphBeta([2, 3], layered=True), 4),
]
NODEMATCH_CASE = (pe.ERGM("edges + nodematch('group')"), 5)
FORMULA_CASES = [
    (pe.EdgeTriangle(), 5),
    (pe.ERGM("meandeg + kstar(2) + isolates"), 5),
    NODEMATCH_CASE,
    (pe.ERGM("edges + nodecov('height')"), 5),
]
NORM_ORDERS = {"l1": 1, "l2": 2}


def parametrize_cases(*cases):
    return pytest.mark.parametrize(("model", "size"), cases, ids=repr)


def get_options(model, size):
    return {"attributes": build_attributes(size)} if isinstance(model, pe.ERGM) else {}


def split_blocks(model, size, values):
    if isinstance(model, pe.ERGM):
        names = pe.Polytope(model, size, **get_options(model, size)).coordinates
        return {"n": size, **dict(zip(names, values, strict=True))}
    if isinstance(model, pe.Bipartite):
        return {"rows": values[: size[0]], "columns": values[size[0] :]}
    node_blocks = {
        name: values[index * size : (index + 1) * size]
        for index, name in enumerate(model.block_names)
    }
    return node_blocks | dict.fromkeys(getattr(model, "scalar_blocks", ()), values[-1])


def flatten_statistic(statistic):
    return np.hstack([statistic[name] for name in statistic if name != "n"])


@cache
def enumerate_points(model, size):
    if isinstance(model, pe.ERGM):
        return np.array(list(count_formula_statistics(model.formula, size)), float)
    return np.array(list(count_degree_statistics(model, size)), float)


@cache
def has_mle(model, size, point):
    blocks = split_blocks(model, size, np.array(point))
    return pe.diagnose(blocks, model, **get_options(model, size)).exists


def find_min_distance(model, size, target, norm, interior):
    """Return the distance to the nearest admissible point, or None if there is none."""
    points = enumerate_points(model, size)
    if interior:
        # A point with an entry at its bound is on a face.
        lower, upper = points.min(axis=0), points.max(axis=0)
        if model.is_sorted:
            lower, upper = lower.min(), upper.max()
        points = points[(((lower < points) & (points < upper)) | (lower == upper)).all(axis=1)]
    distances = np.linalg.norm(points - target, NORM_ORDERS[norm], axis=1)
    for index in distances.argsort():
        if not interior or has_mle(model, size, tuple(points[index])):
            return distances[index]
    return None


def generate_targets(points, count, seed):
    rng = np.random.default_rng(seed)
    for index in range(count):
        scale = [0.5, 1.5, 5][index % 3]
        target = rng.choice(points) + rng.laplace(size=points.shape[1]) * scale
        yield target.round() if index % 2 else target


def assert_projections_match_enumeration(model, size, target_count, exact_for=(False, True)):
    """`exact_for` has the values of `interior` for which the optimum must be proven."""
    points = enumerate_points(model, size)
    options = get_options(model, size)
    interior_values = (False, True)
    if find_min_distance(model, size, points[0], "l1", True) is None:
        interior_values = (False,)
        with pytest.raises(pe.NoInteriorPoint):
            pe.project(split_blocks(model, size, points[-1]), model, interior=True, **options)
    targets = generate_targets(points, target_count, 0)
    for target, norm, interior in product(targets, NORM_ORDERS, interior_values):
        blocks = split_blocks(model, size, target)
        min_distance = find_min_distance(model, size, target, norm, interior)
        is_exact = interior in exact_for
        try:
            projection = pe.project(blocks, model, norm=norm, interior=interior, **options)
        except pe.NoInteriorPoint:
            assert not is_exact
            continue
        point = flatten_statistic(projection.statistic)
        assert np.isclose(points, point).all(axis=1).any()
        assert not interior or has_mle(model, size, tuple(point))
        assert projection.distance == pytest.approx(
            np.linalg.norm(point - target, NORM_ORDERS[norm])
        )
        assert projection.lower_bound <= min_distance + 1e-9
        assert projection.optimal or not is_exact
        assert not projection.optimal or projection.distance == pytest.approx(min_distance)
        network = projection.network()
        assert len(set(network.edges)) == len(network.edges)
        assert pe.statistic(network, model) == projection.statistic


def override_methods(monkeypatch, **overrides):
    select_methods = search.select_methods
    monkeypatch.setattr(
        search, "select_methods", lambda model: select_methods(model)._replace(**overrides)
    )


@pytest.fixture
def no_enumeration(monkeypatch):
    def refuse_enumeration():
        raise LimitError("No enumeration.")

    override_methods(monkeypatch, create_exhaustive_projector=refuse_enumeration)
    monkeypatch.setattr(search, "_MAX_EXHAUSTIVE_FIRST_TIES", -1)


@pytest.fixture
def no_milp(monkeypatch):
    override_methods(monkeypatch, milp_variable_count=0)


@pytest.fixture
def cached_enumeration(monkeypatch):
    """Enumerate once in a test, which has one model and one size."""
    select_methods = search.select_methods
    factories = []

    def select_cached_methods(bound_model):
        methods = select_methods(bound_model)
        if not factories:
            factories.append(cache(methods.create_exhaustive_projector))
        return methods._replace(create_exhaustive_projector=factories[0])

    monkeypatch.setattr(search, "select_methods", select_cached_methods)


@parametrize_cases(*EXACT_CASES, *HEURISTIC_CASES, *FORMULA_CASES)
def test_projection_is_the_enumerated_optimum(model, size, cached_enumeration):
    assert_projections_match_enumeration(model, size, 6)


@parametrize_cases(*EXACT_CASES)
def test_independent_ties_are_projected_exactly_by_construction(
    model, size, no_enumeration, no_milp
):
    points = enumerate_points(model, size)
    for target, (norm, order) in product(generate_targets(points, 60, 1), NORM_ORDERS.items()):
        projection = pe.project(split_blocks(model, size, target), model, norm=norm)
        min_distance = np.linalg.norm(points - target, order, axis=1).min()
        assert projection.optimal
        assert projection.distance == pytest.approx(min_distance)
        assert pe.statistic(projection.network(), model) == projection.statistic


def test_every_small_integer_target_of_beta_is_projected_and_decided():
    points = enumerate_points(pe.Beta(), 4)
    for target in product(range(-1, 5), repeat=4):
        if target[0] > target[1] or target[2] < target[3]:
            continue
        assert pe.project(target).distance == np.abs(points - target).sum(axis=1).min()
        assert pe.realize(target).realizable == (points == target).all(axis=1).any()


@parametrize_cases((pe.Beta(), 6), *HEURISTIC_CASES, NODEMATCH_CASE)
def test_integer_program_finds_the_enumerated_optimum(model, size, no_enumeration):
    exact_for = (False, True) if type(model) is pe.Beta else (False,)
    assert_projections_match_enumeration(model, size, 2, exact_for)


@parametrize_cases((pe.Beta(), 6), *HEURISTIC_CASES)
def test_constructions_have_valid_lower_bounds(model, size, no_enumeration, no_milp):
    assert_projections_match_enumeration(model, size, 3, exact_for=())


@pytest.mark.parametrize("norm", NORM_ORDERS)
def test_edge_triangle_construction_is_near_the_optimum(norm, no_enumeration, monkeypatch):
    model = pe.EdgeTriangle()
    points = pe.Polytope(model, 9).points()
    monkeypatch.setattr(search, "get_max_enumerable_nodes", lambda bound_model: 0)
    optimality_gaps = []
    for index, target in enumerate(generate_targets(points, 40, 2)):
        blocks = {"n": 9, "edges": target[0], "triangles": target[1]}
        projection = pe.project(blocks, model, norm=norm, interior=index % 4 == 0)
        assert pe.statistic(projection.network(), model) == projection.statistic
        if projection.interior:
            assert pe.diagnose(projection.statistic, model).exists
        else:
            min_distance = np.linalg.norm(points - target, NORM_ORDERS[norm], axis=1).min()
            assert projection.lower_bound - 1e-9 <= min_distance <= projection.distance + 1e-9
            optimality_gaps.append(projection.distance - min_distance)
    assert np.mean(optimality_gaps) < 0.3


def compute_l1_distance_to_hull(points, target):
    """Solve the linear program over convex weights, and positive and negative residuals."""
    point_count, dimension = points.shape
    identity = np.eye(dimension)
    equations = np.block(
        [[points.T, identity, -identity], [np.ones(point_count), np.zeros(2 * dimension)]]
    )
    return linprog([0] * point_count + [1] * 2 * dimension, A_eq=equations, b_eq=[*target, 1]).fun


@parametrize_cases(
    (pe.Beta(), 5),
    (pe.Bipartite(), (3, 3)),
    (pe.P1("zero"), 3),
    *(HEURISTIC_CASES + FORMULA_CASES)[::2],
)
def test_continuous_projection_is_the_nearest_point_of_the_hull(model, size):
    points = enumerate_points(model, size)
    options = get_options(model, size)
    for target in generate_targets(points, 4, 3):
        blocks = split_blocks(model, size, target)
        l1_projection, l2_projection = (
            pe.project(blocks, model, norm=norm, continuous=True, **options) for norm in NORM_ORDERS
        )
        expected_distance = compute_l1_distance_to_hull(points, target)
        assert l1_projection.distance == pytest.approx(expected_distance, abs=1e-5)
        # The variational inequality characterizes the Euclidean projection.
        point = flatten_statistic(l2_projection.statistic)
        assert ((points - point) @ (target - point)).max() < 1e-4
        for projection in (l1_projection, l2_projection):
            assert projection.optimal
            assert pe.diagnose(projection.statistic, model, **options).location != "outside"
    with pytest.raises(pe.InputError, match="continuous"):
        l1_projection.network()
