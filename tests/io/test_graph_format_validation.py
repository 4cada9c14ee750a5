"""Graph files and objects: every element is read as its format defines it, or is refused."""

import io

import igraph
import networkx as nx
import numpy as np
import pytest
import scipy.io

import polyergm as pe

pytestmark = pytest.mark.filterwarnings("ignore::polyergm.DataNotice")
GRAPHML = '<graphml>{}<graph edgedefault="undirected">{}</graph></graphml>'
GEXF = (
    '<gexf xmlns="http://gexf.net/1.3"><graph defaultedgetype="directed"><nodes><node id="p"/>'
    '<node id="q"/>{}</nodes><edges>{}</edges></graph></gexf>'
)
WRITERS = [nx.write_graphml, nx.write_gml, nx.write_gexf, nx.write_pajek]


def read_text(text, **options):
    return pe.read(io.StringIO(text), **options)


def get_edges(source, **options):
    return pe.read(source, **options).to_dict()["edges"]


@pytest.mark.parametrize("version", ["1.1draft", "1.2draft", "1.3"])
@pytest.mark.parametrize("directed", [False, True])
def test_gexf_matches_the_graph_that_networkx_wrote(version, directed, tmp_path):
    graph = nx.relabel_nodes(nx.gnp_random_graph(7, 0.3, 4, directed), "n{}".format)
    nx.set_node_attributes(graph, {node: int(node[1]) * 10 for node in graph}, "age")
    nx.set_edge_attributes(
        graph, {edge: number for number, edge in enumerate(graph.edges, 1)}, "weight"
    )
    nx.write_gexf(graph, path := tmp_path / "a.gexf", version=version)
    network = pe.read(path, counts=True)
    assert network.to_dict() == pe.read(graph, counts=True).to_dict()
    assert network.attributes["age"] == list(range(0, 70, 10))


def test_mutual_gexf_edge_is_two_arcs():
    text = GEXF.format("", '<edge source="p" target="q" type="mutual"/>')
    assert read_text(text).edges == (("p", "q"), ("q", "p"))


def test_graphml_defaults_and_parallel_edges_are_counted():
    keys = '<key id="w" attr.name="Weight" attr.type="long"><default>4</default></key>'
    keys += '<key id="key" for="edge"/>'
    edges = '<edge id="e" source="p" target="q"><data key="key">0</data></edge>' * 2
    edges += '<edge source="q" target=""><data key="w">7</data></edge>'
    source = io.StringIO(GRAPHML.format(keys, edges))
    assert get_edges(source, counts=True) == [["p", "q", 8], ["q", "", 7]]


def test_graphml_edges_override_the_default_direction():
    arc, edge = '<edge source="q" target="p" directed="1"/>', '<edge source="p" target="r"/>'
    assert read_text(GRAPHML.format("", arc)).summary() == "directed, 2 nodes, 1 tie"
    with pytest.raises(pe.InputError, match="directed=False"):
        read_text(GRAPHML.format("", arc + edge))
    assert read_text(GRAPHML.format("", arc + edge), directed=False).tie_count == 2


@pytest.mark.parametrize("prefix", ["Version 2 ", 'Creator "me" Version "2.8" ', ""])
def test_gml_on_one_line_is_read(prefix):
    text = prefix + "Graph [ Node [ id 7 ] node [ id 8 ] Edge [ source 7 target 8 ] ]"
    assert read_text(text).edges == (("7", "8"),)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("graph [ ]", "No node and no tie"),
        ("[]", "No node and no tie"),
        ("graph [ node [ id 1 ] ] edge [ source 1 target 1 ]", "outside a graph"),
        ("graph [ node [ id 1 ] link [ source 1 target 1 ] ]", "must be an edge"),
        ("graph [ node [ id 1 id 2 ] ]", "second id"),
        (GRAPHML.format("", '<nodes><node id="p"/></nodes>'), "<nodes> inside <graph>"),
        (GRAPHML.format("", "<hyperedge/>"), "<hyperedge>"),
        (GRAPHML.format("", '<node id="p"/>' * 2), "duplicate id"),
        (GEXF.format('<node id="r" pid="p"/>', ""), "hierarchy"),
        (GEXF.format('<node id="r"><nodes/></node>', ""), "<nodes> inside <node>"),
        (GEXF.format("", '<edge source="p" target="q" start="3"/>'), "dynamic"),
        (GEXF.format("", '<edge source="p" target="z"/>'), "no node's id"),
        ('<!DOCTYPE gexf [<!ENTITY a "b">]>' + GEXF.format("", ""), "entities"),
        ("*Vertices 2\n*Edges\n1 2 N/A\n", "missing weight"),
        ("*Vertices 4\n*Edges\n1 2 3 4\n", "more numbers"),
        ("*Vertices 2\n*Edges\n1 2 1 [3-5]\n", "time intervals"),
        ("*Vertices 2\n*Matrix\n0 -9\n1 0\n", "1-2 is -9"),
        ("dl n=2\ndata:\n0 -99\n1 0\n", "1-2 is -99"),
        ("dl n=2\nlabels embedded\ndata:\np q\np 0 1\nP 0 0\n", "repeats the label"),
    ],
    ids=lambda value: repr(value)[-40:],
)
def test_unsupported_element_is_refused(text, cause):
    with pytest.raises(pe.InputError, match=cause):
        read_text(text)


@pytest.mark.parametrize(("weight", "cause"), [(-2.0, "is -2"), (np.nan, "missing")])
@pytest.mark.parametrize("writer", [*WRITERS, None, igraph.Graph.from_networkx])
def test_negative_and_missing_weights_are_refused(weight, cause, writer, tmp_path):
    source = nx.Graph([("p", "q", {"weight": 1.0}), ("q", "r", {"weight": weight})])
    if writer in WRITERS:
        writer(source, tmp_path / "graph")
        source = tmp_path / "graph"
    elif writer:
        source = writer(source)
    with pytest.raises(pe.InputError, match=cause):
        pe.read(source)


def test_signed_matrix_market_file_is_accepted_only_as_a_covariate(tmp_path):
    scipy.io.mmwrite(path := tmp_path / "a.mtx", np.array([[0, -3, 1], [-3, 0, 2], [1, 2, 0]]))
    with pytest.raises(pe.InputError, match="is -3"):
        pe.read(path)
    model = pe.ERGM("edgecov('x')", covariates={"x": path})
    assert pe.statistic([(1, 2), (2, 3)], model)["edgecov.x"] == -1


@pytest.mark.parametrize("writer", WRITERS)
def test_kinds_of_edges_are_relations(writer, tmp_path):
    graph = nx.Graph([("p", "q", {"relation": "ally"}), ("q", "r", {"relation": "rival"})])
    writer(graph, path := tmp_path / "graph")
    with pytest.raises(pe.InputError, match="2 relations: ally, rival"):
        pe.read(path)
    for source in (path, graph):
        network = pe.read(source, relation="rival")
        assert (network.nodes, network.edges) == (("p", "q", "r"), (("q", "r"),))


def test_negative_sign_is_refused():
    graph = nx.Graph([("p", "q", {"sign": 1}), ("q", "r", {"sign": -1})])
    with pytest.raises(pe.InputError, match="sign"):
        pe.read(graph)
    assert pe.read(graph, relation=1).edges == (("p", "q"),)


def test_dl_labels_ignore_letter_case():
    text = "dl n=3 format=nodelist1\nlabels embedded\ndata:\nkim Lu\nLU Kim Mo\n"
    assert read_text(text).edges == (("kim", "Lu"), ("Lu", "kim"), ("Lu", "Mo"))
    assert read_text(text, nodes=["Kim", "Lu", "Mo"]).edges[0] == ("Kim", "Lu")


def test_pajek_partitions_and_vectors_are_attributes():
    text = "*Vertices 3\n*Edges\n1 2\n2 3\n*Partition team.clu\n*Vertices 3\n1\n1\n2\n"
    text += "*Vector age\n*Vertices 3\n10\n20\n40\n"
    statistic = pe.statistic(read_text(text), pe.ERGM("nodematch('team') + nodecov('age')"))
    assert (statistic["nodematch.team"], statistic["nodecov.age"]) == (1, 90)


def test_multigraph_keys_are_not_counts():
    graph = nx.MultiGraph([("p", "q")] * 4 + [("q", "r")])
    views = graph.edges(keys=True), graph.edges("pq", keys=True), graph.edges(keys=True, data=True)
    for view in (*views, list(graph.edges)):
        assert get_edges(view, counts=True) == [["p", "q", 4], ["q", "r", 1]]
    with pytest.raises(pe.InputError, match="NodeView"):
        pe.read(graph.nodes)
