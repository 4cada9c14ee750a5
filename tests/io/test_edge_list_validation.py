"""Every row, column and cell of an edge list or a node list is read correctly, or refused."""

import io
from dataclasses import replace

import networkx as nx
import pandas as pd
import pytest

import polyergm as pe
from polyergm.io.api import load_data
from polyergm.io.bulk import file_selection
from polyergm.io.options import ReadOptions
from polyergm.io.tables.node_lists import read_node_list

pytestmark = pytest.mark.filterwarnings("ignore::polyergm.DataNotice")

TRIANGLE = "source,target\nAnn,Ben\nBen,Cat\nCat,Ann\n"
MARKERS = ["NA", "N/A", "#N/A", "null", "?", ".", "#DIV/0!", "#REF!", "<NA>"]
SNAP_HEADER = "# Directed graph (each unordered pair of nodes is saved once): a.txt\n"


@pytest.fixture(params=["rows", "bulk", "parts", "degrees"])
def read_edges(request, write, monkeypatch):
    """Read text through each of the edge-list readers."""
    if request.param == "bulk":
        monkeypatch.setattr(file_selection, "MIN_BULK_BYTES", 0)
    if request.param == "degrees":
        monkeypatch.setattr(file_selection, "OUT_OF_CORE_ROW_THRESHOLD", 0)

    def read_text(text, **options):
        path = write(text)
        return pe.read(path if request.param in ("rows", "bulk") else path.parent, **options)

    return read_text


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        *((f"source,target,weight\na,b,2\nb,c,{marker}\n", "missing") for marker in MARKERS),
        ("source,target\na,b\nb,#N/A\n", "nodes="),
        ("source,target\na,b\nb,NA\n", "nodes="),
        ("source,target\n1,2.0\n2,3.0\n", "floats"),
        ("source,target,tie\na,b,Y\nb,c,N\n", "not a (finite )?number"),
        ("source,target,weight\n1,2,2\n2,3,-1\n", "negative"),
        ("source,target,rating\n1,2,2\n2,3,-1\n", "negative"),
        ("source,target,weight,sign\n1,2,2,-\n2,3,1,-\n", "relation="),
        ("source,target,Type\n1,2,ally\n2,3,rival\n", "relation="),
        ("source,target,layer,tie_type\n1,2,x,1\n2,3,x,2\n", "relation="),
        ("a,b,ally\nb,c,rival\n", "relation="),
        ("0,1\n4,5\n5,6\n", "header="),
        ("0;1;2\n4;5;7\n5;6;7\n", "header="),
        ("ID,Choice 1,Choice 2\n7,8,9\n8,9,7\n9,7,8\n", "adjacency_list"),
        ("id,best,second\n7,8,9\n8,9,7\n9,7,8\n", "adjacency_list"),
        ("ego,alter,alter2\n7,8,9\n8,9,7\n9,7,8\n", "adjacency_list"),
        ("# Undirected graph\n# Nodes: 3 Edges: 3\n1\t2\n2\t3\n", "cut short"),
        ("# Undirected graph\n# Nodes: 4 Edges: 2\n1\t2\n2\t3\n", "nodes="),
    ],
)
def test_refusal_names_the_cause(read_edges, text, cause):
    with pytest.raises(pe.InputError, match=cause):
        read_edges(text)


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("0 1\n1 2\n", {}, ("undirected", 3, 2)),
        ("0,1\n0,1\n1,2\n", {"header": True}, ("undirected", 3, 2)),
        ("0,1\n4,5\n", {"header": False}, ("undirected", 4, 2)),
        ("source,target\na,NA\n", {"nodes": ["a", "NA"]}, ("undirected", 2, 1)),
        ("from,to,type\n1,2,ally\n2,3,rival\n", {"relation": "ally"}, ("undirected", 3, 1)),
        ("from,to,sign\n1,2,1\n2,3,-1\n3,4,1\n", {"relation": 1}, ("undirected", 4, 2)),
        (
            "from,to,Type,kind\n1,2,Directed,a\n2,3,Directed,b\n",
            {"relation": "b"},
            ("directed", 3, 1),
        ),
        ("Recipient,Sender\na,b\nb,c\n", {}, ("directed", 3, 2)),
        ("sender,receiver\na,b\nb,c\n", {"directed": False}, ("undirected", 3, 2)),
        ("id,friend1,friend2\n1,2,3\n2,3,4\n", {"layout": "edge_list"}, ("undirected", 3, 2)),
        (SNAP_HEADER + "0\t1\n1\t0\n1\t2\n2\t1\n", {}, ("undirected", 3, 2)),
        (SNAP_HEADER + "0\t1\n1\t0\n1\t2\n2\t1\n", {"directed": True}, ("directed", 3, 4)),
        (SNAP_HEADER + "0\t1\n1\t0\n1\t2\n", {}, ("directed", 3, 3)),
        ("% asym weighted\n% 3 4 4\n1 2 3\n2 3 0\n3 1 1\n", {}, ("directed", 4, 2)),
    ],
)
def test_network_has_the_expected_kind_and_size(read_edges, text, options, expected):
    network = read_edges(text, **options)
    assert (network.kind, len(network.nodes), network.tie_count) == expected


@pytest.mark.parametrize("marker", MARKERS)
def test_missing_marker_is_not_an_attribute_level(write, marker):
    nodes = write(f"id,club\nAnn,x\nBen,x\nCat,{marker}\n", "nodes.csv")
    with pytest.raises(pe.InputError, match="missing for Cat"):
        pe.statistic(write(TRIANGLE), pe.ERGM("nodematch('club')"), nodes=nodes)


@pytest.mark.parametrize("heading", ["Pupils", "Year 4 roster", "Chess club", "Who:", "Wer\n"])
def test_node_file_heading_is_refused(write, heading):
    with pytest.raises(pe.InputError, match='Head their column "id"'):
        pe.read(write(TRIANGLE), nodes=write(f"{heading}\nAnn\nBen\nCat\n", "nodes.txt"))


def test_only_a_release_refuses_an_unusual_first_label_that_has_ties(write):
    edges = write(TRIANGLE.replace("Ann", "Mary Ann"))
    read_options = ReadOptions(read_node_list(write("Mary Ann\nBen\nCat\n", "nodes.txt")))
    assert load_data(edges, read_options).nodes == ("Mary Ann", "Ben", "Cat")
    with pytest.raises(pe.InputError, match="heading"):
        load_data(edges, replace(read_options, is_data_independent=True))


def test_adjacency_list_matches_networkx():
    graph = nx.gnp_random_graph(20, 0.08, seed=1, directed=True)
    text = "\n".join(nx.generate_adjlist(graph))
    network = pe.read(io.StringIO(text), layout="adjacency_list", directed=True)
    assert network.nodes == tuple(map(str, graph))
    assert {(int(tail), int(head)) for tail, head in network.edges} == set(graph.edges)


@pytest.mark.parametrize(
    "source",
    [
        "id,friend1,friend2\n5,6,7\n6,7,\n8,,\n",
        "Wave one\n\nID;Friend 1;Friend 2\n5;6;7\n6;NA;7\n8;NA;NA\n",
        ",id,friend1,friend2\n0,5,6,7\n1,6,7,\n2,8,,\n",
        pd.DataFrame({"id": [5, 6, 8], "f1": [6, 7, None], "f2": [7, None, None]}),
        pd.DataFrame({"id": [5, 6, 8], "f1": [6, 7, None], "f2": [7, None, None]}).set_index("id"),
        "```csv\nid,friend1,friend2\n5,6,7\n6,7\n8\n```\n",
        [[5, 6, 7], [6, 7], [8]],
    ],
)
def test_nomination_tables_are_read(write, source):
    source = write(source) if isinstance(source, str) else source
    network = pe.read(source, layout="adjacency_list", directed=True)
    assert list(map(int, network.nodes)) == [5, 6, 7, 8]
    assert [(int(tail), int(head)) for tail, head in network.edges] == [(5, 6), (5, 7), (6, 7)]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("id,age,friend1,friend2\n5,12,6,7\n", "numbered series"),
        ("id,friend1,friend2\n5,6,0\n6,5,0\n", "code for no neighbour"),
        ('id,friends\n5,"6,7"\n6,5\n', "one cell"),
        ("name,friend,id\nAnn,Ben,5\n", "Move the column id"),
        ("5: 6 7\n6: 7\n", "colon"),
    ],
)
def test_unclear_adjacency_list_is_refused(write, text, cause):
    with pytest.raises(pe.InputError, match=cause):
        pe.read(write(text), layout="adjacency_list", directed=True)


def test_table_whose_header_is_a_tie_is_refused():
    with pytest.raises(pe.InputError, match="header may be a tie"):
        pe.read(pd.read_csv(io.StringIO("Ann,Ben\nBen,Cat\nCat,Ann\n")))


def test_summaries_say_when_isolates_are_unknown(read_edges):
    text = "source,target\n1,2\n2,3\n3,4\n4,5\n5,1\n"
    for nodes, expected in [(None, 1), (range(1, 6), 0)]:
        network = read_edges(text, nodes=nodes)
        for result in (pe.diagnose(network), pe.fit(network)):
            assert result.summary().count("Isolates are unknown") == expected


@pytest.mark.parametrize("heading", ["Dolphin", "Monk", "Wer"])
def test_longest_first_label_with_no_tie_may_be_a_heading(heading, write):
    edges = write("source,target\nAl,Bo\nBo,Cy\n")
    with pytest.raises(pe.InputError, match="heading"):
        pe.read(edges, nodes=write(f"{heading}\nAl\nBo\nCy\n", "nodes.txt"))
    assert len(pe.read(edges, nodes=write(f"id\n{heading}\nAl\nBo\nCy\n", "nodes.txt")).nodes) == 4
    assert len(pe.read(edges, nodes=write(f"Al\nBo\nCy\n{heading}\n", "nodes.txt")).nodes) == 4


def test_first_isolate_that_is_numbered_like_the_others_is_a_node(write):
    nodes = write("S9\nS10\nS11\n", "nodes.txt")
    network = pe.read(write("source,target\nS10,S11\n"), nodes=nodes)
    assert list(network.nodes) == ["S9", "S10", "S11"]


def test_unrecognized_column_of_a_few_words_holds_relations(write):
    rows = "Al,Bo,likes\nBo,Cy,likes\nCy,Di,hates\n"
    with pytest.raises(pe.InputError, match="likes, hates"):
        pe.read(write("source,target,feeling\n" + rows))
    assert pe.read(write("source,target,feeling\n" + rows), relation="likes").tie_count == 2
    assert pe.read(write("source,target,source_mood\n" + rows)).tie_count == 3
