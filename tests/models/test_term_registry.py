"""A degree-based term is one class: every algorithm works from its weight function."""

from dataclasses import dataclass
from itertools import combinations

import networkx as nx
import numpy as np
import pytest

import polyergm as pe
from polyergm.models.terms.dependent import DegreeTerm
from polyergm.models.terms.registry import TERM_CLASSES, load_term_classes, register_term


@dataclass(frozen=True, eq=False)
class MultiTied(DegreeTerm):
    name = "multitied"

    def compute_degree_weight(self, degree):
        return int(degree >= 2)


@pytest.fixture
def model():
    register_term(MultiTied)
    yield pe.ERGM("edges + multitied")
    del TERM_CLASSES[MultiTied.name]


def count_statistic(graph):
    return graph.number_of_edges(), sum(degree >= 2 for _, degree in graph.degree)


def test_exact_fit_of_a_new_term_matches_enumeration(model):
    observed = nx.Graph([(0, 1), (1, 2), (2, 3), (1, 3), (3, 4)])
    pairs = list(combinations(range(5), 2))
    graphs = (nx.Graph(edges) for size in range(11) for edges in combinations(pairs, size))
    statistics = np.array(list(map(count_statistic, graphs)))
    fit = pe.fit(observed, model)
    weights = np.exp(statistics @ [fit.params["edges"], fit.params["multitied"]])
    np.testing.assert_allclose(weights @ statistics / weights.sum(), count_statistic(observed))


def test_new_term_has_verdicts_beyond_the_enumeration_limit(model):
    targets = [{"n": 100, "edges": 50, "multitied": count} for count in (5, 101)]
    assert [pe.diagnose(target, model).location for target in targets] == ["interior", "outside"]


def test_new_term_has_a_monte_carlo_fit_and_a_fiber_chain(model):
    graph = nx.Graph(nx.florentine_families_graph().edges)
    fit = pe.fit(graph, model, method="ladder", rng=0)
    simulated = [count_statistic(network.to_networkx()) for network in fit.sample(400, rng=0)]
    np.testing.assert_allclose(np.mean(simulated, axis=0), count_statistic(graph), atol=0.8)
    for network in pe.Fiber(graph, model).sample(3, rng=0):
        assert count_statistic(network.to_networkx()) == count_statistic(graph)


def test_registered_name_cannot_be_taken_by_another_class(monkeypatch):
    assert "isolates" in load_term_classes()
    monkeypatch.setattr(MultiTied, "name", "isolates")
    with pytest.raises(ValueError, match="already registered"):
        register_term(MultiTied)
