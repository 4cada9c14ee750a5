"""A release's order depends on the set of labels alone, and its values stay with their nodes."""

import json
import pickle
from itertools import permutations

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import polyergm as pe

pytestmark = pytest.mark.filterwarnings("ignore::polyergm.DataNotice")
# The probability of any noise is below 1e-1000.
NOISELESS_EPSILON = 1e9
TIES = [("v10", "v2"), ("v2", "v1"), ("v1", "v10"), ("v3", "v2")]
GROUPS = {"v1": "a", "v2": "b", "v3": "b", "v10": "a"}


@pytest.mark.parametrize(
    "model",
    [
        pe.Beta(forbidden=[("v3", "v1")], missing=[("v10", "v3")]),
        pe.P1("dyadic", forbidden=[("v3", "v1"), ("v10", "v3")]),
        pe.HypergraphBeta([2, 3], layered=True, missing=[("v3", "v1", "v2")]),
        pe.ERGM("edges + sociality + nodefactor('group')"),
        pe.ERGM("sociality(nodes=c('v10'))"),
        pe.ERGM("nodematch('group') + triangle"),
    ],
    ids=repr,
)
def test_every_order_gives_the_same_release(model):
    releases = [
        pe.release(
            TIES,
            model,
            NOISELESS_EPSILON,
            nodes=order,
            attributes={"group": [*map(GROUPS.get, order)]},
        )
        for order in map(list, list(permutations(GROUPS))[::5])
    ]
    assert len({json.dumps(release.to_dict()) for release in releases}) == 1
    assert (
        len({pickle.dumps(getattr(release.model, "forbidden", None)) for release in releases}) == 1
    )
    expected = pe.statistic(TIES, model, nodes=list(GROUPS), attributes={"group": GROUPS})
    assert releases[-1].nodes == ("v1", "v2", "v3", "v10")
    assert releases[-1].noisy.to_dict() == expected.to_dict()


def test_node_views_sets_files_and_tables_are_sorted(write):
    graph = nx.Graph([("10", "9"), ("9", "100"), ("9", "2")])
    table = pd.DataFrame({"id": list(graph)})
    path = write("id\n10\n9\n100\n2\n", "nodes.csv")
    for nodes in (graph.nodes, set(graph), table, path):
        release = pe.release(graph, pe.Beta(), NOISELESS_EPSILON, nodes=nodes)
        assert release.nodes == ("2", "9", "10", "100")
        assert release.noisy["degree"].tolist() == [1, 3, 1, 1]


def test_equal_labels_have_one_type():
    equal_node_lists = [[(2.0, "x"), True, "b", 0.5], ["b", 0.5, 1, (2, "x")]]
    for nodes in equal_node_lists:
        content = pe.release([], pe.Beta(), 1, nodes=nodes).to_dict()
        assert json.dumps(content["nodes"]) == '[0.5, 1, "b", [2, "x"]]'


def test_matrices_follow_the_order_of_the_node_list():
    nodes = {"rows": ["z", "y", "x"], "columns": ["d", "c", "b", "a"]}
    ties = np.triu(np.ones((3, 4), int))
    forbidden = np.zeros((3, 4), int)
    forbidden[2, 0] = 1
    content = pe.release(
        ties, pe.Bipartite(forbidden=forbidden), NOISELESS_EPSILON, nodes=nodes
    ).to_dict()
    assert content["nodes"] == {"rows": ["x", "y", "z"], "columns": ["a", "b", "c", "d"]}
    assert content["noisy"] == {"rows": [2, 3, 4], "columns": [3, 3, 2, 1]}
    assert content["model"]["forbidden"] == [["x", "d"]]


def test_selection_by_index_is_refused_on_unsorted_nodes():
    with pytest.raises(pe.InputError, match="by label"):
        pe.release([], pe.ERGM("sociality(nodes=c(1, 2))"), 1, nodes=list("dcba"))


def test_from_noisy_sorts_values_with_their_nodes():
    release = pe.Release.from_noisy([4, 3, 2, 1], pe.Beta(), 1, nodes=list("dbca"))
    assert release.noisy.to_dict() == {"degree": {"a": 1, "b": 3, "c": 2, "d": 4}}
    noisy = {"edges": 3, "sociality": [1, 2, 3]}
    model = pe.ERGM("edges + sociality")
    release = pe.Release.from_noisy(noisy, model, 1, nodes=list("cdba"))
    assert release.nodes == tuple("cabd")
    assert release.noisy["sociality"].tolist() == [3, 2, 1]


def test_stored_release_keeps_its_order():
    content = pe.Release.from_noisy([1, 2, 3, 2, 2], pe.Beta(), 1).to_dict()
    content["nodes"] = list("ecabd")
    assert pe.Release.load(content).to_dict() == content
