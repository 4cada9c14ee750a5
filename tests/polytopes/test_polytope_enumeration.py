"""Polytopes, against published counts and against cddlib run on every network's statistic."""

import json
from collections import Counter
from math import comb, gcd

import cdd.gmp
import numpy as np
import pytest
from oracles.enumeration import build_attributes, count_degree_statistics, count_formula_statistics

import polyergm as pe

PUBLISHED_COUNTS = [
    (pe.Beta(), 3, 8, 6, (8, 0, 0)),
    (pe.Beta(), 4, 46, 22, (54, 2, 6)),
    (pe.Beta(), 5, 332, 60, (533, 51, 332)),
    (pe.Beta(), 6, 2874, 224, (6944, 988, 18590)),
    (pe.Beta(), 7, 29024, 882, (111850, 20050, 1587116)),
    (pe.P1("zero"), 3, 62, 30, (63, 1, 2)),
    (pe.P1(), 3, 62, 56, (63, 0, 0)),
    (pe.P1("dyadic"), 3, 62, 15, (63, 0, 0)),
    (pe.P1("zero"), 4, None, None, (2656, 64, 426)),
    (pe.P1(), 4, None, None, (3150, 48, 96)),
    (pe.P1("dyadic"), 4, None, None, (3550, 0, 0)),
    (pe.P1("zero"), 5, None, None, (225025, 7983, 273464)),
    (pe.P1(), 5, None, None, (349500, 12684, 174760)),
    (pe.P1("dyadic"), 5, None, None, (583346, 0, 0)),
    (pe.HypergraphBeta([3]), 6, None, None, (42175, 12687, 931574)),
    (pe.EdgeTriangle(), 7, 5, 5, (110, 88)),
    (pe.EdgeTriangle(), 9, 6, 6, (444, 415)),
    (pe.DegreePartition(), 4, 8, 8, (11, 0, 0)),
    (pe.DegreePartition(), 5, 16, 11, (31, 0, 0)),
    (pe.DegreePartition(), 6, 32, 15, (102, 0, 0)),
    (pe.DegreePartition(), 7, 64, 20, (342, 0, 0)),
]
SMALL_MODELS = [
    *((pe.Beta(), n) for n in range(1, 6)),
    *((pe.DegreePartition(), n) for n in range(1, 7)),
    *((pe.P1(reciprocity), n) for reciprocity in ("zero", "constant", "dyadic") for n in (2, 3)),
    (pe.Beta(trials=2), 3),
    (pe.Beta(forbidden=[(0, 1), (1, 2)]), 5),
    (pe.Beta(forbidden=[(0, 1), (2, 3)]), 4),
    (pe.Bipartite(), (1, 3)),
    (pe.Bipartite(trials=2), (2, 2)),
    (pe.Bipartite(forbidden=[(0, 0)]), (3, 3)),
    (pe.P1(forbidden=[(0, 1), (2, 1)]), 3),
    (pe.HypergraphBeta([3]), 3),
    (pe.HypergraphBeta([3]), 5),
    (pe.HypergraphBeta([1, 3]), 4),
    (pe.HypergraphBeta([2, 3], layered=True), 3),
    (pe.EdgeTriangle(), 2),
    (pe.EdgeTriangle(), 5),
    (pe.ERGM("triangle + edges + meandeg"), 3),
    (pe.ERGM("edges + kstar(2) + triangle"), 5),
    (pe.ERGM("edges + nodematch('group')"), 5),
    (pe.ERGM("edges + nodecov('height') + nodematch('group')"), 5),
    (pe.ERGM("meandeg + isolates + nodematch('group') + cliques(4)"), 5),
    (pe.ERGM("jdm(max=2) + shell(max=2) + edges"), 5),
]


def format_test_id(value):
    return repr(value) if isinstance(value, pe.Model | int | tuple) else ""


def compute_cdd_facets(points):
    """Return each facet of the convex hull of `points` as the set of points on it."""
    matrix = cdd.gmp.matrix_from_array([[1, *x] for x in points], rep_type=cdd.RepType.GENERATOR)
    incidences = cdd.gmp.copy_incidence(cdd.gmp.polyhedron_from_matrix(matrix))
    facets = {frozenset(points[k] for k in row if k < len(points)) for row in incidences}
    return facets - {frozenset(points), frozenset()}


def compute_affine_dimension(points):
    rows = np.array(list(points), float)
    return np.linalg.matrix_rank(rows - rows[0])


@pytest.mark.parametrize(
    ("model", "n", "vertices", "facets", "census"), PUBLISHED_COUNTS, ids=format_test_id
)
def test_counts_match_published_values(model, n, vertices, facets, census):
    polytope = pe.Polytope(model, n)
    actual = polytope.census()
    counts = actual.points, actual.interior_points, actual.interior_networks
    assert counts[: len(census)] == census
    if vertices:
        assert (len(polytope.vertices()), len(polytope.facets())) == (vertices, facets)


@pytest.mark.parametrize(("model", "n"), SMALL_MODELS, ids=format_test_id)
def test_all_results_match_cdd_on_enumerated_networks(model, n):
    has_formula = isinstance(model, pe.ERGM)
    counts = (
        count_formula_statistics(model.formula, n)
        if has_formula
        else count_degree_statistics(model, n)
    )
    polytope = pe.Polytope(model, n, attributes=build_attributes(n) if has_formula else None)
    points = list(counts)
    facets = compute_cdd_facets(points)
    assert set(map(tuple, polytope.points().tolist())) == set(points)
    assert (
        polytope.dimension
        == compute_affine_dimension(points)
        == len(points[0]) - len(polytope.equations())
    )
    assert not any(equation.slack(x) for equation in polytope.equations() for x in points)
    points_by_facet = [
        frozenset(x for x in points if not facet.slack(x)) for facet in polytope.facets()
    ]
    assert Counter(points_by_facet) == Counter(facets)
    assert all(facet.slack(x) >= 0 for facet in polytope.facets() for x in points)
    assert all(gcd(*a, b) == 1 for a, b in polytope.facets())
    assert sum(facet_class.count for facet_class in polytope.facet_classes()) == len(facets)

    faces = frontier = set(facets)
    while frontier:
        frontier = {face & facet for face in frontier for facet in facets if face & facet} - faces
        faces = faces | frontier
    dimensions = Counter(map(compute_affine_dimension, faces))
    assert polytope.f_vector() == tuple(dimensions[k] for k in range(polytope.dimension))
    vertices = [x for face in faces or [points] if len(face) == 1 for x in face]
    assert sorted(map(tuple, polytope.vertices().tolist())) == sorted(vertices)
    interior_points = [x for x in points if not any(x in facet for facet in facets)]
    totals = sum(counts.values()), sum(counts[x] for x in interior_points)
    assert tuple(polytope.census().to_dict().values()) == (
        len(points),
        len(interior_points),
        *totals,
    )

    for x in points[:: len(points) // 12 + 1]:
        placement = polytope.locate(x)
        containing_facets = [facet for facet in facets if x in facet]
        assert placement.location == ("boundary" if containing_facets else "interior")
        assert placement.face.dimension == compute_affine_dimension(
            frozenset(points).intersection(*containing_facets)
        )
        assert (placement.distance == 0) == bool(containing_facets)
        assert not containing_facets or len(placement.nearest) == len(containing_facets)
        assert json.dumps(placement.to_dict(), allow_nan=False)
    assert json.dumps(
        polytope.to_dict(["vertices", "facets", "f_vector", "census"]), allow_nan=False
    )


def test_closed_forms_agree_with_cdd():
    """An `ERGM` of the same terms has no closed form."""
    closed_form = pe.Polytope(pe.Beta(), 6)
    general = pe.Polytope(pe.ERGM("sociality(nodes=TRUE)"), 6)
    assert {tuple(facet) for facet in closed_form.facets()} == {
        tuple(facet) for facet in general.facets()
    }
    assert np.array_equal(closed_form.vertices(), general.vertices())
    assert pe.Polytope(pe.Beta(), 4).f_vector() == (46, 108, 84, 22)
    for n in (6, 7, 8, 9):
        polytope = pe.Polytope(pe.EdgeTriangle(), n)
        points = list(map(tuple, polytope.points().tolist()))
        points_by_facet = {
            frozenset(x for x in points if not facet.slack(x)) for facet in polytope.facets()
        }
        assert points_by_facet == compute_cdd_facets(points)
    assert polytope.vertices().tolist() == [[0, 0], [20, 0], [27, 27], [30, 44], [32, 56], [36, 84]]


def test_a_poisson_model_has_a_cone():
    """Eriksson, Fienberg, Rinaldo and Sullivant count 207 facets for the 3 × 3 × 3 table."""
    pairs = [(0, 1), (0, 2), (1, 2)]
    assert len(pe.Polytope(pe.LogLinear.hierarchical((3, 3, 3), pairs)).facets()) == 207
    cone = pe.Polytope(pe.LogLinear([[1, 1, 1], [0, 1, 2]]))
    assert (cone.vertices().tolist(), cone.f_vector()) == ([[0, 0]], (1, 2))
    assert sorted(cone.rays().tolist()) == [[1, 0], [1, 2]]
    assert [cone.locate(x).location for x in ([2, 1], [2, 4], [1, 3])] == [
        "interior",
        "boundary",
        "outside",
    ]
    assert pe.Polytope(pe.LogLinear([[1, -1, 0], [0, 0, 1]])).f_vector() == (0, 1)
    with pytest.raises(pe.InputError, match="infinitely many"):
        cone.census()


def test_counts_of_networks_do_not_overflow():
    census = pe.Polytope(
        pe.ERGM("edges + nodematch('group')"), 14, attributes=build_attributes(14)
    ).census()
    assert (census.points, census.networks) == (43 * 50, 2 ** comb(14, 2))
    assert census.interior_networks == (2**42 - 2) * (2**49 - 2)


@pytest.mark.parametrize("formula", ["edges + triangle", "triangle + edges + meandeg"])
def test_normal_fan_predicts_draws_at_large_parameters(formula):
    model = pe.ERGM(formula)
    fan = pe.Polytope(model, 7).normal_fan()
    assert len(fan) == 5
    for cone, side in zip(fan.cones, fan.sides, strict=True):
        direction = np.sum(cone.rays, axis=0)
        assert fan.limit(direction) == cone.vertices
        assert set(fan.limit(side.rays[0])) == set(side.vertices)
        statistic = pe.statistic(pe.simulate(model, 100 * direction, nodes=7, rng=0)[0], model)
        assert list(statistic.values())[1:] == pytest.approx(cone.vertices[0])
    with pytest.raises(pe.InputError, match="dimension 4"):
        pe.Polytope(pe.Beta(), 4).normal_fan()
