"""The hyperedge readers ignore no direction, sign or kind, and skip no hyperedge."""

import pandas as pd
import pytest

import polyergm as pe

pytestmark = pytest.mark.filterwarnings("ignore::polyergm.DataNotice")


def build_hif(incidence=None, edge=None):
    rows = [{"edge": name, "node": node} for name in ("abc", "cd") for node in name]
    rows[0] |= incidence or {}
    return {"incidences": rows, "edges": [{"edge": "abc", **(edge or {})}]}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (build_hif({"direction": "tail"}), "direction"),
        (build_hif({"weight": -1}), "got -1"),
        (build_hif(edge={"weight": "N/A"}), "N/A"),
        (build_hif(edge={"attrs": {"weight": -99}}), "got -99"),
    ],
)
def test_hif_directions_and_invalid_weights_are_refused(content, message):
    with pytest.raises(pe.InputError, match=message):
        pe.read(content)


@pytest.mark.parametrize(
    ("name", "values"), [("direction", ["head", "tail"]), ("sign", [1, -1]), ("type", ["a", "b"])]
)
def test_column_that_qualifies_the_rows_is_refused(name, values, write):
    table = pd.DataFrame({"edge": ["e", "e"], "node": ["Ana", "Ben"], name: values})
    for source in (table, write(table.to_csv(index=False))):
        with pytest.raises(pe.InputError, match=f"'{name}'"):
            pe.read(source, hypergraph=True)


def test_hyperedge_can_equal_the_header(write):
    path = write("0,1\n0,1\n1,2\n")
    with pytest.raises(pe.InputError, match="header=True"):
        pe.read(path, hypergraph=True)
    assert pe.read(path, hypergraph=True, header=True).edges == (("0", "1"), ("1", "2"))


def test_first_row_of_unknown_nodes_is_refused(write):
    with pytest.raises(pe.InputError, match="unknown nodes"):
        pe.read(write("Xu,Yi\nAna,Ben,Cem\n"), hypergraph=True, nodes=["Ana", "Ben", "Cem"])
