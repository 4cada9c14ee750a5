"""The location of a point in a polytope, and its distance from the facets."""

from fractions import Fraction

import networkx as nx
import numpy as np
import pytest

import polyergm as pe
from polyergm.models.sufficient_statistic import unflatten_statistic
from polyergm.polytopes.backends.base import PolytopeBackend


@pytest.mark.parametrize(("model", "n"), [(pe.Beta(), 5), (pe.P1(), 3), (pe.Bipartite(), (3, 3))])
def test_distance_is_measured_within_the_affine_hull(model, n):
    polytope = pe.Polytope(model, n)
    rng = np.random.default_rng(0)
    vertices = polytope.vertices()
    basis = np.linalg.svd(vertices - vertices[0])[2][: polytope.dimension]
    for _ in range(5):
        weights = rng.integers(1, 9, len(vertices))
        point = [Fraction(int(x), int(weights.sum())) for x in weights @ vertices]
        placement = polytope.locate(point)
        distances = [
            float(facet.slack(point)) / np.linalg.norm(basis @ facet.a)
            for facet in polytope.facets()
        ]
        assert placement.distance == pytest.approx(min(distances))
        assert polytope.facets()[np.argmin(distances)] in placement.nearest


def test_locate_accepts_networks_with_too_many_facets_to_list():
    club = nx.Graph(nx.karate_club_graph().edges)
    placement = pe.Polytope(pe.Beta(), club).locate(club)
    assert (placement.location, placement.distance) == ("interior", 1)
    assert list(map(str, placement.nearest)) == ["degree(11) ≥ 0"]
    outside = pe.Polytope(pe.Beta(), 4).locate({"degree": [3, 3, 1, 1]})
    assert (outside.location, outside.face, outside.distance) == ("outside", None, -1)
    assert outside.inequality.slack([3, 3, 1, 1]) < 0
    cycle = pe.Polytope(pe.P1(), 500).locate(nx.cycle_graph(500, nx.DiGraph))
    assert (cycle.location, cycle.to_dict()["nearest"]) == ("boundary", None)
    with pytest.raises(pe.InputError, match="has 3 numbers"):
        pe.Polytope(pe.Beta(), 4).locate([1, 1, 1])


def test_degree_partition_is_located_by_facets_and_fitted_as_beta():
    polytope = pe.Polytope(pe.DegreePartition(), 5)
    assert polytope.locate([2, 2, 2, 2, 2]).location == "boundary"
    assert polytope.locate([2.2, 2.1, 2, 1.9, 1.8]).location == "interior"
    assert polytope.locate([1, 2, 2, 2, 1]).location == "outside"
    assert polytope.locate(nx.path_graph("abcde")).location == "boundary"
    fit = pe.fit(nx.path_graph("abcde"), pe.DegreePartition())
    assert fit.verdict.statistic["degree"].tolist() == [2, 2, 2, 1, 1]
    assert fit.loglik == pytest.approx(pe.fit(nx.path_graph(5)).loglik)


@pytest.mark.parametrize("model", [pe.Beta(), pe.Beta(trials=3), pe.DegreePartition()], ids=repr)
def test_prefix_sum_slacks_match_explicit_slacks(model):
    polytope = pe.Polytope(model, 13)
    rng = np.random.default_rng(0)
    for point in (rng.integers(13, size=13), np.sort(rng.uniform(2, 9, 13))[::-1]):
        statistic = unflatten_statistic(polytope.bound_model, point)
        actual = polytope._backend.compute_slacks(statistic)
        expected = PolytopeBackend.compute_slacks(polytope._backend, statistic)
        assert type(actual) is not type(expected)
        assert actual.numerators.tolist() == expected.numerators.tolist()
        assert actual.distances == pytest.approx(expected.distances)
        slacks = [
            float(facet.slack(point.tolist()))
            for facet in actual.select_facets(actual.distances < np.inf)
        ]
        assert slacks == pytest.approx([x / statistic.denominator for x in expected.numerators])
