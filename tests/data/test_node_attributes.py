"""Node attributes and per-node values are aligned with the nodes by label."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import polyergm as pe

UNSORTED_GRAPH = nx.Graph([(3, 1), (1, 0), (1, 2), (0, 2)])
EDGES = [("Al", "Bo"), ("Bo", "Cy"), ("Cy", "Al"), ("Cy", "Di")]
FACTOR_MODEL = pe.ERGM("nodefactor('g', levels=TRUE)")


def test_a_series_numbered_like_the_nodes_is_read_by_label():
    values = pd.Series([1, 10, 100, 1000])
    model = pe.ERGM("nodecov('x')")
    assert pe.statistic(UNSORTED_GRAPH, model, attributes={"x": values})["nodecov.x"] == 1232
    assert pe.statistic(EDGES, model, attributes={"x": values})["nodecov.x"] == 1322


def test_a_series_covers_the_rows_and_then_the_columns_of_an_unlabeled_matrix():
    matrix = np.eye(3, 4)
    model = pe.ERGM("nodecov('x')")
    assert pe.statistic(matrix, model, attributes={"x": pd.Series(range(7))})["nodecov.x"] == 15
    with pytest.raises(pe.InputError, match="have no labels"):
        pe.statistic(matrix, model, attributes={"x": dict(enumerate(range(7)))})


def test_blocks_and_matrices_numbered_like_the_nodes_are_read_by_label():
    degrees = pd.Series([2, 3, 2, 1])
    nodes = list(UNSORTED_GRAPH)
    for data in (degrees, nx.to_pandas_adjacency(UNSORTED_GRAPH, range(4))):
        assert pe.statistic(data, nodes=nodes)["degree"].tolist() == [1, 3, 2, 2]
        assert pe.statistic(data, nodes=list("abcd"))["degree"].tolist() == [2, 3, 2, 1]
    model = pe.ERGM("sociality(nodes=TRUE)")
    statistic = pe.statistic({"n": 4, "sociality": degrees}, model, nodes=nodes)
    assert statistic == pe.statistic(UNSORTED_GRAPH, model)


@pytest.mark.parametrize("marker", ["NA", "N/A", "#N/A", "NaN", ""])
def test_na_in_a_node_file_is_missing(write, marker):
    table = write(f"id,g\nAl,x\nBo,{marker}\nCy,y\nDi,x\n")
    with pytest.raises(pe.InputError, match="'g' is missing for Bo"):
        pe.statistic(EDGES, FACTOR_MODEL, attributes=table)


def test_na_is_a_label_and_none_is_a_level(write):
    statistic = pe.statistic(
        [("NA", "EU")], FACTOR_MODEL, attributes=write("id,g\nNA,None\nEU,x\n")
    )
    assert (statistic.nodes, statistic.to_dict()["nodefactor.g"]) == (
        ("NA", "EU"),
        {"None": 1, "x": 1},
    )


@pytest.mark.parametrize(
    ("codes", "expected_totals"),
    [
        (["1.1", "1.10", "10", "2"], {"1.1": 2, "1.10": 2, "2": 1, "10": 3}),
        (["1", "01", "1", "2"], {"01": 2, "1": 5, "2": 1}),
        (["true", "TRUE", "False", "false"], {"FALSE": 4, "TRUE": 4}),
    ],
)
def test_numerically_equal_codes_are_distinct_levels(codes, expected_totals):
    statistic = pe.statistic(EDGES, FACTOR_MODEL, attributes={"g": codes}).to_dict()["nodefactor.g"]
    assert list(statistic.items()) == list(expected_totals.items())


def test_similar_levels_give_a_notice():
    with pytest.warns(pe.DataNotice, match="red / RED"):
        statistic = pe.statistic(
            EDGES, FACTOR_MODEL, attributes={"g": ["red", "RED", "red", "blue"]}
        )
    assert statistic["nodefactor.g"].tolist() == [1, 5, 2]


@pytest.mark.parametrize(
    "text",
    [
        "id g\nDi y\nAl x\nBo x\nCy y\n",
        "g   id\ny   Di\nx   Al\nx   Bo\ny   Cy\n",
        '"vertex.names" "g"\n"1" "Di" "y"\n"2" "Al" "x"\n"3" "Bo" "x"\n"4" "Cy" "y"\n',
        "na,vertex.names,g\nFALSE,Di,y\nFALSE,Al,x\nFALSE,Bo,x\nFALSE,Cy,y\n",
    ],
)
def test_node_tables_written_by_r_are_read(write, text):
    network = pe.read(EDGES, attributes=write(text))
    assert (network.nodes, network.attributes["g"]) == (("Di", "Al", "Bo", "Cy"), list("yxxy"))


def test_labels_in_a_node_list_keep_their_spaces(write):
    for header in ("", "node id\n"):
        assert pe.read([], nodes=write(header + "Al Fox\nBo Fox\n")).nodes == ("Al Fox", "Bo Fox")
    with pytest.raises(pe.InputError, match="Line 3"):
        pe.read([], nodes=write("id g x\nAl a 1\nBo 2\n"))
