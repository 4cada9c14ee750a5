"""Covariates, trials and sets of pairs, read from each supported type of source."""

from itertools import combinations

import igraph
import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pytest

import polyergm as pe

NODES = list("abcde")
RING = nx.cycle_graph(NODES)
TABLE = pd.DataFrame(combinations(NODES, 2), columns=["source", "target"]).assign(x=range(1, 11))
MATRIX = nx.to_numpy_array(nx.from_pandas_edgelist(TABLE, edge_attr="x"), weight="x")
EXPECTED_EDGECOV = 28


def compute_edgecov(source, name="w", data=RING, **options):
    model = pe.ERGM(f"edgecov('{name}')", covariates={name: source}, **options)
    return pe.statistic(data, model)[f"edgecov.{name}"]


@pytest.mark.parametrize("name", ["w", "year", "time", "distance"])
def test_a_covariate_is_the_column_or_the_attribute_of_its_name(name, write):
    table = TABLE.rename(columns={"x": name}).assign(weight=7, other=0)
    graph = nx.from_pandas_edgelist(table, edge_attr=True)
    igraph_graph = igraph.Graph.from_networkx(graph, vertex_attr_hashable="name")
    sources = [
        table,
        pl.DataFrame(table.to_dict("list")),
        write(table.to_csv()),
        graph,
        igraph_graph,
    ]
    for source in (*sources, graph.edges(data=True), table.itertuples()):
        assert compute_edgecov(source, name) == EXPECTED_EDGECOV, source


def test_values_under_another_name_are_not_read_as_ones(write):
    graph = nx.from_pandas_edgelist(TABLE, edge_attr="x")
    for source in (graph, graph.edges(data=True), TABLE.rename(columns={"x": "year"})):
        with pytest.raises(pe.InputError, match="Nothing is named 'w'"):
            compute_edgecov(source)
    with pytest.raises(pe.InputError, match="dicts of attributes"):
        compute_edgecov(write("\n".join(nx.generate_edgelist(graph))))
    assert (
        compute_edgecov(TABLE),
        compute_edgecov(TABLE.assign(year=2001)),
        compute_edgecov(graph.edges),
    ) == (EXPECTED_EDGECOV, EXPECTED_EDGECOV, 5)


def test_an_unused_covariate_gives_a_notice():
    with pytest.warns(pe.DataNotice, match="No term uses the covariate 'w'"):
        fit = pe.fit(RING, pe.ERGM("edges", covariates={"w": MATRIX}))
    assert "add edgecov('w')" in fit.summary()


def test_a_covariate_can_be_an_edge_attribute_of_the_network():
    graph = nx.Graph()
    model = pe.ERGM("edgecov('year')")
    graph.add_edges_from([(0, 1, {"year": 3}), (2, 1, {"year": 40})])
    for nodes in (None, [3, 2, 1, 0], {"rows": [1], "columns": [2, 0]}):
        assert pe.statistic(graph, model, nodes=nodes)["edgecov.year"] == 43
    graph.add_edge(0, 2)
    with pytest.raises(pe.InputError, match=r"In year: .* missing"):
        pe.statistic(graph, model)


def test_a_covariate_matrix_tolerates_rounding_and_any_file_layout(write):
    frame = pd.DataFrame(MATRIX, NODES, NODES)
    nan_diagonal = np.where(np.eye(5), np.nan, MATRIX)
    texts = [frame.iloc[::-1, [1, 0, 2, 4, 3]].to_csv(), frame.to_csv(index=False, sep=";")]
    texts += [frame.to_csv(index=False, header=False, sep=" "), pd.DataFrame(MATRIX).to_csv()]
    texts += [
        pd.DataFrame(nan_diagonal, NODES, NODES).to_csv(na_rep=marker) for marker in ("", "NA")
    ]
    texts += [pd.DataFrame(MATRIX, range(1, 6), [f"V{number}" for number in range(1, 6)]).to_csv()]
    for source in (nan_diagonal, MATRIX + np.tril(MATRIX) * 2e-16):
        assert compute_edgecov(source) == EXPECTED_EDGECOV
    for text in texts:
        assert compute_edgecov(write(text)) == EXPECTED_EDGECOV, text


@pytest.mark.parametrize("option", ["forbidden", "missing"])
def test_a_wide_table_of_pairs_is_not_a_matrix(option):
    table = pd.DataFrame({"source": [*"ab"], "target": [*"cd"], "km": [2, 5], "cost": [3, 4]})
    assert pe.fit(RING, pe.Beta(**{option: table}), extended=True).nobs == 8
    flagged = table.assign(**{option: [True, False]})
    assert pe.fit(RING, pe.Beta(**{option: flagged}), extended=True).nobs == 9


def test_one_table_holds_the_counts_and_the_trials(write):
    table = TABLE.rename(columns={"x": "count"}).assign(trials=range(11, 21))
    expected = pe.fit(MATRIX, pe.Beta(trials=np.where(MATRIX, MATRIX + 10, 0)))
    for source in (table, write(table.to_csv(index=False))):
        fit = pe.fit(source, pe.Beta(trials=source))
        assert (fit.nobs, fit.loglik) == (155, pytest.approx(expected.loglik))


def test_triples_of_integers_are_counts_where_there_are_trials():
    triples = [(0, 1, 2), (1, 2, 3), (0, 2, 1), (2, 3, 1)]
    for data in (triples, np.array(triples)):
        assert pe.statistic(data, pe.Beta(trials=3))["degree"].tolist() == [3, 5, 5, 1]
    assert pe.statistic(triples[:3], pe.Beta(trials=3))["degree"].tolist() == [3, 5, 4]
    modes = {"rows": [0, 1, 2], "columns": [1, 2, 3]}
    assert pe.statistic(triples, pe.Bipartite(trials=3), nodes=modes)["rows"].tolist() == [3, 3, 1]


def test_nan_is_allowed_only_at_excluded_pairs():
    ring = nx.to_numpy_array(RING)
    values = MATRIX.copy()
    for matrix in (ring, values):
        matrix[0, 2] = matrix[2, 0] = np.nan
    assert compute_edgecov(values, missing=[("c", "a")]) == EXPECTED_EDGECOV
    with pytest.raises(pe.InputError, match="NaN at the pair a-c"):
        compute_edgecov(values, missing=[("a", "d")])

    def compute_statistic(model):
        return pe.statistic(ring, model, nodes=NODES)

    assert compute_statistic(pe.Beta(missing=[("c", "a")])) == pe.statistic(RING)
    for model in (pe.Beta(), pe.P1(missing=[("c", "a")])):
        with pytest.raises(pe.InputError, match="NaN at the pair a-c"):
            compute_statistic(model)


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda: compute_edgecov(MATRIX + np.tril(MATRIX) * 1e-9), "two different values"),
        (lambda: compute_edgecov(TABLE.assign(w="far")), "far.*not a number"),
        (lambda: pe.fit([RING] * 2, pe.Beta(missing=[nx.Graph(["ac"])] * 2)), "list of networks"),
        (lambda: pe.fit(RING, pe.Beta(missing=[[("a", "c")], [("b", "d")]])), "list of networks"),
        (
            lambda: pe.fit(RING, pe.Beta(trials=TABLE.assign(count=1))),
            "Nothing is named 'trials', and 'x'",
        ),
        (
            lambda: pe.fit(np.eye(3, 4), pe.Bipartite(trials=np.ones((4, 3)))),
            "is 4 by 3, and the network's is 3 by 4",
        ),
        (lambda: pe.fit(np.eye(3, 4), pe.Bipartite(trials=np.ones((3, 3)))), "is 3 by 3, and"),
    ],
)
def test_ambiguous_or_mismatched_values_are_refused(action, message):
    with pytest.raises(pe.InputError, match=message):
        action()
