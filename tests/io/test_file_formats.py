"""Each format gives the network that was written, by another library where one writes it."""

import gzip
import io
import os
import random
from pathlib import Path

import igraph
import networkx as nx
import pandas as pd
import pytest
import scipy.io
from conftest import ROOT

import polyergm as pe

pytestmark = pytest.mark.filterwarnings("ignore::polyergm.DataNotice")
NAMES = ["NA", "007", "7", "Zoë & Co", "Al Fox", "<b>", "=1+1", "Alone"]


def get_nodes_and_edges(network):
    edge_type = tuple if network.directed or network.bipartite else frozenset
    return set(network.nodes), set(map(edge_type, network.edges))


def draw_graph(seed, directed):
    graph = nx.gnp_random_graph(len(NAMES) - 1, 0.5, seed, directed)
    graph.add_node(len(NAMES) - 1)
    return nx.relabel_nodes(graph, dict(enumerate(NAMES)))


def build_igraph_writer(method):
    def write_graph(graph, path):
        converted = igraph.Graph.from_networkx(graph, vertex_attr_hashable="name")
        if method == "write_pajek":
            converted.vs["id"] = converted.vs["name"]
        getattr(converted, method)(str(path))

    return write_graph


WRITERS = {
    "networkx.graphml": nx.write_graphml,
    "networkx.gml": nx.write_gml,
    "networkx.net": nx.write_pajek,
    "networkx.graphml.gz": nx.write_graphml,
    "igraph.graphml": build_igraph_writer("write_graphml"),
    "igraph.gml": build_igraph_writer("write_gml"),
    "igraph.net": build_igraph_writer("write_pajek"),
}


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("directed", [False, True])
def test_files_written_by_networkx_and_igraph_round_trip(name, directed, tmp_path):
    graph = draw_graph(1, directed)
    WRITERS[name](graph, tmp_path / name)
    network = pe.read(tmp_path / name)
    assert (network.directed, get_nodes_and_edges(network)) == (
        directed,
        get_nodes_and_edges(pe.read(graph)),
    )
    if not name.endswith(".gz"):
        text = "\ufeff" + (tmp_path / name).read_text("utf-8").replace("\n", "\r\n\r\n")
        assert get_nodes_and_edges(pe.read(io.BytesIO(text.encode()))) == get_nodes_and_edges(
            network
        )


@pytest.mark.parametrize("name", ["networkx.graphml", "networkx.gml", *list(WRITERS)[4:]])
def test_two_modes_come_from_the_file(name, tmp_path):
    graph = nx.davis_southern_women_graph()
    graph.graph.clear()
    if "igraph" in name:
        mode_type = int if name.endswith(".gml") else bool
        for _, record in graph.nodes(data=True):
            record["type"] = mode_type(record.pop("bipartite"))
    WRITERS[name](graph, tmp_path / name)
    network = pe.read(tmp_path / name)
    assert (len(network.rows), len(network.columns), len(network.edges)) == (18, 14, 89)


@pytest.mark.parametrize("name", ["networkx.graphml", "networkx.gml"])
def test_attributes_reach_a_formula(name, tmp_path):
    graph, model = nx.karate_club_graph(), pe.ERGM("nodematch('club') + edgecov('weight')")
    WRITERS[name](graph, tmp_path / name)
    assert pe.statistic(tmp_path / name, model).to_dict() == pe.statistic(graph, model).to_dict()


@pytest.mark.parametrize("dense", [False, True])
@pytest.mark.parametrize("directed", [False, True])
def test_matrix_market_written_by_scipy_round_trips(dense, directed, tmp_path):
    graph = draw_graph(2, directed)
    matrix = nx.to_scipy_sparse_array(graph)
    scipy.io.mmwrite(tmp_path / "a.mtx", matrix.toarray() if dense else matrix)
    assert pe.read(tmp_path / "a.mtx").nodes == tuple("12345678")
    assert get_nodes_and_edges(pe.read(tmp_path / "a.mtx", nodes=NAMES)) == get_nodes_and_edges(
        pe.read(graph)
    )
    scipy.io.mmwrite(tmp_path / "b.mtx", matrix[:3])
    assert len(pe.read(tmp_path / "b.mtx").edges) == matrix[:3].nnz


# Each expected network is its kind, its one-letter nodes and its edges.
PATH = "undirected", "abcd", "ab bc"
ARCS = "directed", "abcd", "ab ba bc"
TWO_MODE = "bipartite", "abxyz", "ax ay by"
VERTICES = '*Vertices 4\n1 "a" 0.1 0.2\n2 b\n3 "c"\n4 "d"\n'
LABELS = "labels:\na,b,c,d\n"
GRAPHML = '<graphml><graph edgedefault="directed">{}</graph></graphml>'


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"% note\n*Network x\n{VERTICES}*Arcs\n*Edges\n1 2 1 c Red\n2 3\n3 2\n", PATH),
        (f"{VERTICES}*edgeslist\n2 1 3\n4\n", PATH),
        (f"{VERTICES}*Arcs\n2 3\n*Edges\n1 2\n", ARCS),
        (f"{VERTICES}*Matrix\n0 1 0 0\n1 0 1 0\n0 0 0 0\n0 0 0 0\n", ARCS),
        (f"{VERTICES}*Edges\n1 2\n2 3\n*Partition p\n*Vertices 4\n1\n1\n2\n2\n", PATH),
        ("*Vertices 5 2\n1 a\n2 b\n3 x\n4 y\n5 z\n*Edges\n1 3\n4 1\n2 4\n", TWO_MODE),
        ("*Vertices 5 2\n1 a\n2 b\n3 x\n4 y\n5 z\n*Matrix\n1 1 0\n0 1 0\n", TWO_MODE),
        ("*Vertices 3\n1 a\n2 a\n3 b\n*Edges\n1 2\n", ("undirected", "123", "12")),
        ('*Vertices 3\n2 "b"\n*Edges\n1 2\n', ("undirected", "1b3", "1b")),
        (f"dl n=4 format=fullmatrix\n{LABELS}data:\n0 1 0 0 1 0 1 0\n0 1 0 0\n0 0 0 0", PATH),
        (f"DL N = 4, format = lowerhalf, diagonal = absent\n{LABELS}DATA:\n1\n0 1\n0 0 0\n", PATH),
        (f"dl n 4 format upperhalf\n{LABELS}data:\n0 1 0 0\n0 1 0\n0 0\n0\n", PATH),
        (f"dl n=4 diagonal absent\n{LABELS}data:\n1 0 0\n1 1 0\n0 0 0\n0 0 0\n", ARCS),
        (f"dl n=4 format=edgelist1\n{LABELS}data:\n1 2\n2 1 5\n2 3\n3 4 0\n", ARCS),
        ("dl n=4 format=nodelist1\nlabels embedded\ndata:\na b\nb a c\nd\n", ARCS),
        (
            "dl n=4\nlabels embedded:\ndata:\na b c d\na 0 1 0 0\nb 1 0 1 0\nd 0 0 0 0\nc 0 0 0 0",
            ARCS,
        ),
        ("dl nr=2, nc=3\nrow labels:\na b\ncol labels:\nx y z\ndata:\n1 1 0\n0 1 0\n", TWO_MODE),
        (
            "dl nr=2 nc=3 format=nodelist2\nrow labels embedded\ncolumn labels:\nx y z\ndata:\n"
            "a 1 2\nb 2",
            TWO_MODE,
        ),
        (
            'Creator "x"\ngraph\n[ # note\n directed 1 node [ id 1 label "a" graphics [ x 1 ] ] '
            'node [ id 2 label "b" ] edge [ source 1 target 2 ] edge [ source 1 target 2 ] ]',
            ("directed", "ab", "ab"),
        ),
        ('graph [ node [ id 1 label "a" ] node [ id 2 label "a" ] ]', ("undirected", "12", "")),
        (GRAPHML.format('<node id="c"/><edge source="a" target="b"/>'), ("directed", "abc", "ab")),
        (
            "%MatrixMarket matrix coordinate pattern symmetric\n3 3 1\n2 1\n",
            ("undirected", "123", "12"),
        ),
        (
            "%%MatrixMarket matrix coordinate real general\n% kind: directed graph\n2 2 3\n"
            "1 2 .5\n\n2 1 1e0\n1 1 0",
            ("directed", "12", "12 21"),
        ),
        ("% sym unweighted\n% 2 4 4\n1 2\n2 4\n", ("undirected", "1234", "12 24")),
        (
            "% asym positive\n% 2 3 3\n1 2 3 1400000000\n2 1 1 1400000001\n",
            ("directed", "123", "12 21"),
        ),
        (
            "Source,Target,Type,Id,Label,timeset,Weight\na,b,Directed,0,,,1\n",
            ("directed", "ab", "ab"),
        ),
    ],
    ids=lambda value: repr(value)[:40],
)
def test_format_variant_gives_the_expected_network(write, text, expected):
    kind, nodes, edges = expected
    network = pe.read(write(text, "network.dat"))
    edge_type = frozenset if kind == "undirected" else tuple
    assert (network.kind, get_nodes_and_edges(network)) == (
        kind,
        (set(nodes), set(map(edge_type, edges.split()))),
    )


def test_graphml_defaults_fill_missing_attributes(write):
    key = '<key id="k" for="node" attr.name="age" attr.type="int"><default>5</default></key>'
    nodes = '<node id="a"/><node id="b"><data key="k">7</data></node>'
    text = GRAPHML.format(nodes).replace("<graph ", key + "<graph ")
    assert pe.read(write(text)).attributes["age"] == [5, 7]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (f"{VERTICES}*Edges\n1 2\n3\n", "Line 8 .* lacks one endpoint"),
        (f"{VERTICES}*Edges\n1 5\n", "Line 7 .* from 1 to 4"),
        ("*Vertices 3 1\n*Edges\n2 3\n", "2-3 is within one"),
        ("dl n=3 format=edgelist1\ndata:\n1 2\n3\n", "Line 4"),
        ("dl n=3\ndata:\n0 1 1\n1 0 1\n", "calls for 9 items"),
        ("dl n=2\ndata:\n0 NA\n1 0\n", "NaN at the pair 1-2"),
        ("dl n=3 format=edgelist1 labels embedded\ndata:\na b\n", "declares 3 nodes, and names 2"),
        ("graph [ node [ id 1 ] edge [ source 1 ] ]", "Edge 1 .* no target"),
        ("graph [ node [ id 1 ] edge [ source 1 target 2 ] ]", "target 2, which is no node's id"),
        ("graph [ node [ id 1 ]", "cut short"),
        (GRAPHML.format('<edge source="a"/>'), "lacks one endpoint"),
        (GRAPHML.format('<edge source="a" target="b" directed="false"/>'), "directed=false"),
        (GRAPHML.format('<node id="a"><graph><node id="b"/></graph></node>'), "inside its nodes"),
        ("%%MatrixMarket matrix coordinate pattern general\n3 3 2\n1 2\n3\n", "Line 4"),
        ("%%MatrixMarket matrix coordinate pattern general\n3 3 2\n1 2\n", "declares 2 entries"),
        ("%%MatrixMarket matrix coordinate pattern general\n3 3 1\n1 4\n", "not valid"),
        ('{"incidences": [{"edge": null, "node": 1}]}', "empty, null or NaN"),
        ("% asym dynamic\n1 2 1 5\n1 2 -1 6\n", "adds and removes"),
    ],
    ids=lambda value: repr(value)[-40:],
)
def test_error_names_the_cause(write, text, cause):
    with pytest.raises(pe.InputError, match=cause):
        pe.read(write(text))


@pytest.mark.parametrize(
    "text",
    [
        "dl n=3 nm=2\nlabels:\na b c\nlevel labels:\nlikes,helps\ndata:\n"
        "0 1 0 1 0 0 0 0 0\n0 0 0 0 0 1 0 1 0",
        "dl n=3 nm=2 format=el1\nlabels:\na b c\nmatrix labels:\nlikes,helps\ndata:\n"
        "1 2\n2 1\n!\n2 3\n3 2\n",
        '*Vertices 3\n1 a\n2 b\n3 c\n*Edges :1 "likes"\n1 2\n*Edges :2 "helps"\n2 3\n',
        '*Vertices 3\n1 a\n2 b\n3 c\n*Edges :1 "likes"\n*Edges :2 "helps"\n'
        "*Edges\n1: 1 2\n2: 2 3\n",
        "source,target,relation\na,b,likes\nb,c,helps\n",
    ],
)
def test_file_with_several_relations_requires_a_selection(write, text):
    with pytest.raises(pe.InputError, match="2 relations: likes, helps"):
        pe.read(write(text))
    assert get_nodes_and_edges(pe.read(write(text), relation="HELPS")) == (
        set("abc"),
        {frozenset("bc")},
    )
    assert len(pe.read(write(text), relation=["likes", "helps"]).edges) == 2
    with pytest.raises(pe.InputError, match="hates is not among"):
        pe.read(write(text), relation="hates")


def test_parquet_and_csv_give_the_same_network(tmp_path):
    graph = nx.relabel_nodes(draw_graph(3, False), {"NA": "Na"})
    for frame in [
        nx.to_pandas_edgelist(graph),
        pd.DataFrame({"to": [1.0, 2.0], "weight": [0, 2], "from": [10, 3]}, index=[5, 3]),
        nx.to_pandas_adjacency(graph),
    ]:
        frame.to_parquet(tmp_path / "a[1].parquet")
        frame.to_csv(tmp_path / "a.csv", float_format="%g")
        assert pe.read(tmp_path / "a[1].parquet").to_dict() == pe.read(tmp_path / "a.csv").to_dict()


def test_streams_and_standard_input_are_read(monkeypatch):
    text = "\ufeffsource,target\rZoë,Al\r"
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(text.encode()), "latin-1"))
    gzip_stream = gzip.open(io.BytesIO(gzip.compress(text.encode())))  # noqa: SIM115
    for source in ("-", io.StringIO(text), io.BytesIO(text.encode()), gzip_stream):
        assert pe.read(source).edges == (("Zoë", "Al"),)


@pytest.mark.parametrize("name", ["a.xlsx", "a.xls", "a.parquet", "a.csv.gz", "a.zip", "a.json"])
def test_content_that_contradicts_the_suffix_is_refused(write, name):
    with pytest.raises(pe.InputError, match=name):
        pe.read(write(random.Random(0).randbytes(200), name))


REFERENCE_DIRECTORY = (
    Path(os.environ.get("POLYERGM_REFERENCE", ROOT.parent / "shared")) / "data/native"
)


@pytest.mark.skipif(
    not REFERENCE_DIRECTORY.exists(), reason="the reference networks are not installed"
)
@pytest.mark.parametrize(
    ("name", "relation", "published"),
    [
        ("p2p-Gnutella05.txt", None, "directed, 8,846 nodes, 31,839 ties"),
        ("out.moreno_crime_crime", None, "bipartite, 829 rows, 551 columns, 1,476 ties"),
        ("chesapeake.mtx", None, "undirected, 39 nodes, 170 ties"),
        ("dolphins.net", None, "undirected, 62 nodes, 159 ties"),
        ("USpowerGrid.net", None, "undirected, 4,941 nodes, 6,594 ties"),
        ("SAMPSON.DAT", "SAMPLK2", "directed, 18 nodes, 57 ties"),
        ("SAMPSON.DAT", 10, "directed, 18 nodes, 41 ties"),
        ("PADGETT.DAT", "PADGB", "undirected, 16 nodes, 15 ties"),
        ("polblogs.gml", None, "directed, 1,490 nodes, 19,022 ties"),
        ("lesmis.graphml", None, "undirected, 77 nodes, 254 ties"),
        ("lopho_network.csv", None, "undirected, 21 nodes, 52 ties"),
        ("small1976.csv", None, "bipartite, 13 rows, 34 columns, 141 ties"),
        ("asoiaf-book1-edges.csv", None, "undirected, 187 nodes, 684 ties"),
        ("lesmis.hif.json", None, "hypergraph, 80 nodes, 191 hyperedges"),
    ],
)
def test_public_files_match_their_published_counts(name, relation, published):
    nodes = REFERENCE_DIRECTORY / name.replace("edges", "nodes") if "edges" in name else None
    assert (
        pe.read(REFERENCE_DIRECTORY / name, relation=relation, nodes=nodes).summary() == published
    )
