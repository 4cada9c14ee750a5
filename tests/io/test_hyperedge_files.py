"""Hyperedges in any common layout are read correctly, or raise an error with the cause."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xgi

import polyergm as pe

NAMED = [["a", "b", "c"], ["b", "c", "d"], ["a", "d"], ["c", "d", "e"]]
NUMBERED = [[1, 2, 3], [2, 3, 4], [1, 4], [3, 4, 5]]


def read_degrees(source, **options):
    statistic = pe.statistic(pe.read(source, hypergraph=True, **options))
    return dict(sorted(statistic.to_dict()["degree"].items()))


def iter_tables(edges):
    wide_table = pd.DataFrame([[*edge, None][:3] for edge in edges])
    member_lists = pd.Series(edges)
    long_table = member_lists.explode().reset_index()
    yield wide_table
    yield wide_table.set_axis(["V1", "V2", "V3"], axis=1)
    yield wide_table.add_prefix("node").assign(edge_id=range(1, 5))
    for names in [("edge_id", "node_id"), ("paper", "author"), ("Team", "Member")]:
        yield long_table.set_axis(names, axis=1)
    yield long_table.set_axis(["paper", "author"], axis=1).assign(year=2001)
    for format_members in (list, tuple, set, *map(build_joiner, (",", "; ", " ", "|"))):
        yield member_lists.map(format_members).to_frame("members")
        yield pd.DataFrame(
            {"id": range(4), "nodes": member_lists.map(format_members), "year": 2001}
        )
    yield member_lists.to_frame()


def build_joiner(separator):
    return lambda edge: separator.join(map(str, edge))


@pytest.mark.parametrize("edges", [NAMED, NUMBERED])
def test_data_frames_and_their_csv_exports_give_the_same_degrees(edges, write):
    expected = read_degrees(edges)
    assert list(expected.values()) == [2, 2, 3, 3, 1]
    for table in iter_tables(edges):
        assert read_degrees(table) == expected, table
        for text in (table.to_csv(), table.to_csv(index=False), table.to_csv(sep="\t")):
            assert read_degrees(write(text)) == expected, text


@pytest.mark.parametrize("edges", [NAMED, NUMBERED])
def test_list_columns_and_xgi_views_are_read(edges):
    columns = [pd.Series(edges), pl.Series(edges), pl.DataFrame({"team": edges})]
    for source in (*columns, np.array(edges, object), xgi.Hypergraph(edges).edges):
        assert read_degrees(source) == read_degrees(edges), source
    assert pe.read(xgi.Hypergraph(edges).edges).kind == "hypergraph"


@pytest.mark.parametrize("edges", [NAMED, NUMBERED])
@pytest.mark.parametrize("line_template", ["{%s}", "[%s]", "(%s)", '"%s"', "{%s},", "e,{%s}"])
@pytest.mark.parametrize("separator", [",", ", ", " "])
def test_one_set_per_line_is_read(edges, line_template, separator, write):
    text = "".join(line_template % build_joiner(separator)(edge) + "\n" for edge in edges)
    assert read_degrees(write(text)) == read_degrees(edges)


def test_r_exports_are_read(write):
    body = '"1","a","b","c"\n"2","b","c","d"\n"3","a","d",NA\n"4","c","d","e"\n'
    for text in ('"","V1","V2","V3"\n' + body, '"X1" "X2" "X3"\n' + body.replace(",", " ")):
        assert read_degrees(write(text)) == read_degrees(NAMED)


def test_labels_that_look_like_headings_or_lists_are_kept(write):
    assert len(read_degrees(write("v1,v2\nv3,v4,v5\n"))) == 5
    text = 'paper,authors\n1,"Fox, Al; Fox, Bo"\n2,"Fox, Al; Li, Cy"\n'
    assert read_degrees(write(text)) == {"Fox, Al": 2, "Fox, Bo": 1, "Li, Cy": 1}
    text = 'paper,author\n1,"Fox, Al"\n1,"Fox, Bo"\n2,"Fox, Al"\n2,"Li, Cy"\n'
    assert read_degrees(write(text)) == {"Fox, Al": 2, "Fox, Bo": 1, "Li, Cy": 1}


@pytest.mark.parametrize("header", [None, True, False])
def test_empty_file_with_a_node_list_has_no_hyperedges(write, header):
    hypergraph = pe.read(write("\n"), hypergraph=True, nodes=["a", "b"], header=header)
    assert (hypergraph.nodes, hypergraph.edges) == (("a", "b"), ())


def test_header_option_resolves_a_first_row_of_column_numbers(write):
    path = write("0,1,2\n0,1,3\n1,2,3\n")
    assert [read_degrees(path, header=header)["1"] for header in (True, False)] == [2, 3]


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("0,1,2\n0,1,3\n1,2,3\n", "header that pandas writes"),
        ("film,star\nf,a\nf,b\ng,a\n", "may be a header"),
        ("first,second,third\na,b,c\nb,c,d\n", "may be a header"),
        ("0,1\nf,a\nf,b\ng,a\ng,c\n", "may name hyperedges"),
        ("f,a\nf,b\ng,a\ng,c\n", "may name hyperedges"),
        ("{1,2} {2,3}\n{1,3} {3,4}\n", "one hyperedge a line"),
        ("1,a,b,c\n2,b,c,d\n3,a,d\n", "seems to name the hyperedges"),
        ("e1: a b c\ne2: b d\n", "seems to name the hyperedges"),
        ("id,a,b,c\n1,5,6,7\n2,6,7,8\n", "more than nodes"),
        ("edge,node\ne,a\ne,b,c\n", "Line 3"),
        ("node1,node2,weight\na,b,2\n", "more than nodes"),
        (pd.DataFrame({"film": [1, 1, 2], "star": [1, 2, 3]}), "edge and node"),
        (pd.DataFrame({"node1": [1], "node2": [2], "year": [2001]}), "more than nodes"),
        (dict(enumerate(NAMED)), r"list\(mapping.values"),
        (xgi.SimplicialComplex(NAMED), "simplicial complex"),
        (xgi.DiHypergraph([([1], [2, 3])]).edges, "directed"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_error_names_the_cause(source, cause, write):
    with pytest.raises(pe.InputError, match=cause):
        read_degrees(write(source) if isinstance(source, str) else source)


@pytest.mark.parametrize("text", ["1,2\n2,3,4\n", "a,b\nb,c,d\n", "a b c\nb d\n"])
def test_ragged_edge_list_error_suggests_hypergraph(write, text):
    with pytest.raises(pe.InputError, match="hypergraph=True"):
        pe.read(write(text))


@pytest.mark.parametrize("convert", [list, tuple, lambda edges: list(map(set, edges))])
def test_list_of_hyperedge_lists_is_a_sample(convert):
    edges = convert(list(map(tuple, NAMED)))
    statistic = pe.statistic([edges, edges], pe.HypergraphBeta())
    assert (statistic["networks"], statistic["degree"].tolist()) == (2, [4, 4, 6, 6, 2])
