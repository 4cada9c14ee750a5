"""A covariate that has no value at some pairs: sparse, incomplete, or unknown where excluded."""

from itertools import combinations, permutations, product

import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.special import expit

import polyergm as pe

NODES = list("abcdef")
CYCLE = nx.cycle_graph(NODES)
DISTANCES = {pair: 1 + (3 * k) % 7 for k, pair in enumerate(combinations(NODES, 2))}


def build_model(source, formula="edges + edgecov('km')", **options):
    return pe.ERGM(formula, covariates={"km": source}, **options)


def omit_pairs(values, *pairs):
    return {pair: value for pair, value in values.items() if pair not in pairs}


def build_sources(values, write):
    triples = [(*pair, value) for pair, value in values.items()]
    table = pd.DataFrame(triples, columns=["source", "target", "km"])
    graph = nx.from_pandas_edgelist(table, edge_attr="km")
    adjacency = nx.to_pandas_adjacency(graph, weight="km", nonedge=np.nan)
    files = write(table.to_csv(index=False)), write(adjacency.to_csv(), "sheet.csv")
    return [values, triples, table, pl.DataFrame(table.to_dict("list")), graph, *files]


def sum_over_cycle(values):
    return sum(value for pair, value in values.items() if CYCLE.has_edge(*pair))


def test_nearly_complete_covariate_is_refused(write):
    for source in build_sources(omit_pairs(DISTANCES, ("a", "d"), ("c", "e")), write):
        with pytest.raises(pe.InputError, match=r"13 of 15 pairs .* none for a-d and c-e"):
            pe.statistic(CYCLE, build_model(source))


def test_a_matrix_that_lacks_a_node_is_refused():
    frame = pd.DataFrame(2 - 2 * np.eye(9), range(1, 10), range(1, 10))
    with pytest.raises(pe.InputError, match="36 of 45 pairs"):
        pe.statistic(nx.path_graph(10), build_model(frame))


def test_sparse_covariates_and_indicators_are_zero_elsewhere(write):
    sparse = {("a", "b"): 4, ("c", "d"): 7, ("e", "f"): 2, ("a", "c"): 9}
    for source in build_sources(sparse, write):
        assert pe.statistic(CYCLE, build_model(source))["edgecov.km"] == 13
    assert pe.statistic(CYCLE, build_model(list(DISTANCES)[1:]))["edgecov.km"] == 5


@pytest.mark.parametrize("option", ["forbidden", "missing"])
def test_excluded_pairs_need_no_value(option, write):
    for source in build_sources(omit_pairs(DISTANCES, ("a", "d")), write):
        model = build_model(source, **{option: [("d", "a")]})
        assert pe.statistic(CYCLE, model)["edgecov.km"] == sum_over_cycle(DISTANCES)


def test_every_pair_of_a_directed_or_two_mode_network_needs_a_value():
    with pytest.raises(pe.InputError, match="needs a value both ways"):
        pe.statistic(CYCLE.to_directed(), build_model(DISTANCES))
    modes = {"rows": list("abc"), "columns": list("xyz")}
    values = dict(zip(product(*modes.values()), range(9), strict=True))
    assert pe.statistic([("b", "z")], build_model(values), nodes=modes)["edgecov.km"] == 5
    with pytest.raises(pe.InputError, match=r"8 of 9 pairs .* none for c-x"):
        pe.statistic([("b", "z")], build_model(omit_pairs(values, ("c", "x"))), nodes=modes)


def test_nothing_is_predicted_without_a_covariate_value():
    complete_fit = pe.fit(CYCLE, build_model(DISTANCES, missing=[("a", "d")]))
    matrix = nx.to_numpy_array(nx.Graph([(*k, {"weight": x}) for k, x in DISTANCES.items()]))
    matrix[0, 3] = matrix[3, 0] = np.nan
    for source in (matrix, omit_pairs(DISTANCES, ("a", "d"))):
        fit = pe.fit(CYCLE, build_model(source, missing=[("a", "d")]))
        assert np.isnan([fit.probability("a", "d"), fit.probability("d", "a")]).all()
        assert fit.probability("a", "c") == pytest.approx(complete_fit.probability("a", "c"))
        with pytest.raises(pe.InputError, match="no value at the missing pair a-d"):
            fit.sample()
        degrees = fit.gof(samples=5, rng=0).to_dict()["statistics"]["degree"]
        assert (degrees["observed"][2], sum(degrees["mean"])) == (6, pytest.approx(6))
        forbidden_fit = pe.fit(CYCLE, build_model(source, forbidden=[("a", "d")]))
        assert (forbidden_fit.probability("a", "d"), forbidden_fit.loglik) == (
            0,
            pytest.approx(fit.loglik),
        )
        assert all(("a", "d") not in network.edges for network in forbidden_fit.sample(20, rng=0))


def test_the_reverse_of_an_unknown_arc_is_predicted():
    values = {pair: k % 5 for k, pair in enumerate(permutations(NODES, 2))}
    arcs = nx.cycle_graph(NODES, nx.DiGraph)
    arcs.add_edges_from([("b", "a"), ("c", "f"), ("e", "c")])
    fit = pe.fit(arcs, build_model(omit_pairs(values, ("d", "a")), missing=[("d", "a")]))
    logit = fit.params["edges"] + fit.params["edgecov.km"] * values["a", "d"]
    assert np.isnan(fit.probability("d", "a"))
    assert fit.probability("a", "d") == pytest.approx(expit(logit))


def test_attribute_of_observed_ties_is_refused_as_a_covariate():
    graph = nx.Graph([(*pair, {"km": 3}) for pair in CYCLE.edges])
    with pytest.raises(pe.InputError, match="attribute of the observed ties"):
        pe.diagnose(graph, pe.ERGM("edges + edgecov('km')"))
    assert pe.statistic(graph, pe.ERGM("edgecov('km')"))["edgecov.km"] == 18
    assert pe.diagnose(graph, build_model(DISTANCES)).location == "interior"
