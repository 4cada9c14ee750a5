"""Workbooks, Parquet and Arrow tables lose no cell and no label."""

import openpyxl
import pandas as pd
import pyarrow as pa
import pytest

import polyergm as pe

EDGES = [["source", "target", "weight"], ["p", "q", 1], ["q", "r", 1]]


def write_workbook(path, sheets):
    workbook = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = workbook.create_sheet(name)
        for row in rows:
            sheet.append(row)
    workbook.save(path)
    return path


@pytest.mark.filterwarnings("ignore::polyergm.DataNotice")
def test_file_with_several_graphs_or_sheets_requires_a_selection(write, tmp_path):
    graph = '<graph id="{0}"><edge source="a" target="{0}"/></graph>'
    sheets = {name: [["source", "target"], ["a", name]] for name in "xy"}
    for path in [
        write(f"<graphml>{graph.format('x')}{graph.format('y')}</graphml>", "a.graphml"),
        write(
            "".join(f"*Network {name}\n*Vertices 2\n1 a\n2 {name}\n*Edges\n1 2\n" for name in "xy"),
            "a.paj",
        ),
        write_workbook(tmp_path / "a.xlsx", sheets),
    ]:
        with pytest.raises(pe.InputError, match=r"x, y. Choose one"):
            pe.read(path)
        assert pe.read(path, relation="y").edges == pe.read(path, relation=2).edges == (("a", "y"),)
    with pytest.raises(pe.InputError, match="no relations"):
        pe.read(write("1,2\n"), relation="y")


@pytest.mark.filterwarnings("ignore::polyergm.DataNotice")
def test_workbook_sheets_are_read_in_each_layout(tmp_path):
    edges = [["Friends, spring"], [], [None, "From", "TO"], [None, 7, "007"], [], [None, "Na", 7.0]]
    path = write_workbook(tmp_path / "a.xlsx", {"ties": edges})
    assert pe.read(path).edges == (("7", "007"), ("7", "Na"))
    nodes = [["id", "age"], ["Na", 1], [7, 2], ["007", 3], ["Fox, Al", 4]]
    combined = write_workbook(tmp_path / "b.xlsx", {"Nodes": nodes, "Edges": edges})
    assert (
        pe.read(combined).nodes
        == pe.read(path, nodes=combined).nodes
        == ("Na", "7", "007", "Fox, Al")
    )
    with pytest.raises(pe.InputError, match=r"Line 8 .* lacks one endpoint"):
        pe.read(write_workbook(tmp_path / "c.xlsx", {"a": [[], *edges, [None, "Ed"]]}))
    matrix = [[None, "x", "y", "z"], ["a", 1, 1, None], ["b", None, "x"]]
    network = pe.read(write_workbook(tmp_path / "d.xlsx", {"a": matrix}))
    assert set(network.edges) == {("a", "x"), ("a", "y"), ("b", "y")}
    hyperedges = write_workbook(
        tmp_path / "e.xlsx", {"a": [["node1", "node2", "node3"], [1, 2, 3], [2, 4]]}
    )
    assert pe.read(hyperedges, hypergraph=True).edges == (("2", "4"), ("1", "2", "3"))


@pytest.mark.parametrize(("cell", "cause"), [("#DIV/0!", "#DIV/0!"), ("=1+0", "no stored result")])
@pytest.mark.parametrize("role", ["edges", "matrix", "nodes", "counts"])
def test_cell_with_no_value_is_refused(cell, cause, role, tmp_path):
    rows, read = {
        "edges": ([EDGES[0], ["p", "q", cell]], pe.read),
        "matrix": ([[None, "x", "y"], ["p", 1, cell]], pe.read),
        "nodes": ([["id", "a", "b"], ["p", 1, cell]], lambda path: pe.read([], nodes=path)),
        "counts": (
            [[1, 2, 3], [4, 5, cell]],
            lambda path: pe.statistic(path, pe.LogLinear([[1] * 6])),
        ),
    }[role]
    with pytest.raises(pe.InputError, match=f"Cell C2 of the sheet 'Data'.*{cause}"):
        read(write_workbook(tmp_path / "a.xlsx", {"Data": rows}))


def test_read_me_sheet_is_not_a_relation(tmp_path):
    prose = [["Collected in spring."], ["=1+1"]]
    path = write_workbook(tmp_path / "a.xlsx", {"Read me": prose, "Ties": EDGES})
    assert pe.read(path).edges == pe.read(path, relation="Ties").edges == (("p", "q"), ("q", "r"))
    nodes = write_workbook(
        tmp_path / "b.xlsx", {"People": [["id"], *map(list, "pqrs")], "README": prose}
    )
    assert pe.read(path, nodes=nodes).nodes == tuple("pqrs")
    with pytest.raises(pe.InputError, match="2 sheets"):
        pe.read(write_workbook(tmp_path / "c.xlsx", {"Info": EDGES, "Ties": EDGES}))


@pytest.mark.parametrize("name", [None, "id"])
def test_range_index_in_parquet_holds_labels(name, tmp_path):
    index = pd.RangeIndex(50, 20, -10, name=name)
    matrix = pd.DataFrame([[1, 0, 0, 1], [0, 1, 1, 0], [1, 1, 0, 0]], index, list("wxyz"))
    matrix.to_parquet(path := tmp_path / "a.parquet")
    assert pe.read(path).rows == ("50", "40", "30")


def test_range_index_in_parquet_holds_node_ids_and_endpoints(tmp_path):
    nodes, edges = tmp_path / "nodes.parquet", tmp_path / "edges.parquet"
    pd.DataFrame({"age": [7, 8, 9]}, pd.RangeIndex(4, 7, name="id")).to_parquet(nodes)
    pd.DataFrame({"target": [6, 6]}, pd.RangeIndex(4, 6, name="source")).to_parquet(edges)
    assert pe.read(edges, nodes=nodes).edges == (("4", "6"), ("5", "6"))


@pytest.mark.parametrize("build", [pa.table, pa.record_batch])
@pytest.mark.parametrize("option", ["nodes", "attributes"])
def test_arrow_tables_give_edges_and_attributes(build, option):
    edges = build({"source": ["p", "q"], "target": ["q", "r"]})
    network = pe.read(edges, **{option: build({"id": list("pqrs"), "age": [1, 2, 3, 4]})})
    assert (network.nodes, network.edges) == (tuple("pqrs"), (("p", "q"), ("q", "r")))
    assert network.attributes["age"] == [1, 2, 3, 4]
