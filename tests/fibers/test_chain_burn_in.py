"""Draws do not depend on an outlying observation."""

import networkx as nx
import numpy as np
import pytest
from scipy.stats import random_table

import polyergm as pe

MODEL = pe.LogLinear.hierarchical((5, 5), [(0,), (1,)])


def compute_pearson(tables):
    tables = np.asarray(tables)
    means = np.outer(tables[0].sum(axis=1), tables[0].sum(axis=0)) / tables[0].sum()
    return ((tables - means) ** 2 / means).sum(axis=(1, 2))


def assert_moments_match(values, expected):
    assert values.mean() == pytest.approx(expected.mean(), abs=0.25 * expected.std())
    assert values.std() == pytest.approx(expected.std(), rel=0.2)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("diagonal", [200, 100_000])
def test_table_draws_have_the_moments_of_independent_draws(diagonal, seed):
    table = diagonal * np.eye(5, dtype=int) + 1
    distribution = random_table(table.sum(axis=1), table.sum(axis=0), seed=0)
    expected = compute_pearson(distribution.rvs(5000))
    result = pe.exact_test(table, MODEL, samples=399, rng=seed)
    assert (len(result.null_distribution), result.pvalue, result.notes) == (399, 1 / 400, ())
    assert_moments_match(result.null_distribution, expected)
    assert_moments_match(compute_pearson(pe.Fiber(table, MODEL).sample(400, rng=seed)), expected)


def test_network_draws_have_the_moments_of_independent_draws():
    graph = nx.watts_strogatz_graph(600, 8, 0)
    typical_graph = nx.random_regular_graph(8, 600, seed=0)
    options = {"statistic": "triangles", "samples": 400, "rng": 0}
    result = pe.exact_test(graph, spacing=1200, **options)
    expected = pe.exact_test(typical_graph, spacing=10_000, **options)
    assert_moments_match(result.null_distribution, expected.null_distribution)


def test_chain_that_does_not_converge_is_reported():
    graph = nx.watts_strogatz_graph(2000, 8, 0)
    result = pe.exact_test(graph, statistic="triangles", samples=50, spacing=2, rng=0)
    assert "Raise spacing=" in result.summary()
