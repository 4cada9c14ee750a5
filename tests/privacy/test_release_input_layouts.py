"""A release infers no header and no layout from the ties."""

from itertools import combinations, permutations

import numpy as np
import pandas as pd
import pytest

import polyergm as pe

pytestmark = pytest.mark.filterwarnings("ignore::polyergm.DataNotice")
NOISELESS_EPSILON = 1e9
NAMES = ["Ana", "Ben", "Cem", "Dov"]
MEMBERSHIPS = [(1, 4), (1, 5), (1, 6), (2, 5), (2, 3)]


def release_values(source, model, nodes, **options):
    return pe.release(
        source, model, NOISELESS_EPSILON, nodes=nodes, **options
    ).noisy.flat_numerators.tolist()


def format_rows(rows, header=""):
    return header + "".join(",".join(map(str, row)) + "\n" for row in rows)


@pytest.mark.parametrize("container", ["file", pd.DataFrame, np.array])
def test_two_columns_need_a_layout(container, write):
    source = write(format_rows(MEMBERSHIPS)) if container == "file" else container(MEMBERSHIPS)
    inputs = source, pe.HypergraphBeta([2, 3]), range(1, 7)
    with pytest.raises(pe.InputError, match="layout='memberships'"):
        release_values(*inputs)
    assert release_values(*inputs, layout="memberships") == [0, 0, 1, 1, 2, 1]
    assert release_values(*inputs, layout="hyperedge_list") == [3, 2, 1, 1, 2, 1]
    hyperedge = pe.read(source, layout="memberships").select([3]).edges[0]
    assert set(hyperedge) in ({4, 5, 6}, set("456"))


@pytest.mark.parametrize(
    "text",
    [
        format_rows(MEMBERSHIPS, "meeting,person\n"),
        "node1,node2,node3\n4,5,6\n5,3\n",
        "{4, 5, 6}\n{5, 3}\n",
        'paper,authors\np,"4;5;6"\nq,"5;3"\n',
        "members\n4 5 6\n5 3\n",
    ],
)
def test_header_or_brackets_declare_the_layout(text, write):
    assert release_values(write(text), pe.HypergraphBeta([2, 3]), range(1, 7)) == [0, 0, 1, 1, 2, 1]


@pytest.mark.parametrize("model", [pe.P1("zero"), pe.HypergraphBeta([2])], ids=repr)
@pytest.mark.parametrize(
    "text", ["source,target\nXu,Yi\nAna,Ben\n", "Xu,Yi\n", "Xu,Yi\nAna,Ben\n", "Xu\nAna,Ben\n"]
)
def test_unknown_nodes_are_never_skipped(model, text, write):
    with pytest.raises(pe.InputError, match="Unknown node"):
        release_values(write(text), model, NAMES)


@pytest.mark.parametrize(
    ("header_text", "header"),
    [
        ("", None),
        ("Wave one\nfrom,to\n", None),
        ("0,1\n", None),
        ("who,whom\n", True),
        ("Survey\nwho,whom\n", True),
    ],
)
def test_header_rows_above_named_nodes_are_skipped(header_text, header, write):
    path = write(header_text + "Ana,Ben\nAna,Dov\n")
    assert release_values(path, pe.P1("zero"), NAMES, header=header) == [2, 0, 0, 0, 0, 1, 0, 1]


@pytest.mark.parametrize("rows", [[(0, 1), (2, 3)], [(2, 3), (0, 1)], [(2, 3)]])
def test_nodes_0_and_1_need_the_header_option_for_any_ties(rows, write):
    with pytest.raises(pe.InputError, match="header=True or header=False"):
        release_values(write(format_rows(rows)), pe.Beta(), 4)
    expected = np.bincount(np.ravel(rows), minlength=4).tolist()
    for model, layout in [(pe.Beta(), None), (pe.HypergraphBeta([2]), "hyperedge_list")]:
        for header_text in ("", "0,1\n"):
            path = write(format_rows(rows, header_text))
            assert (
                release_values(path, model, 4, header=bool(header_text), layout=layout) == expected
            )


@pytest.mark.parametrize(
    "container", [list, lambda arcs: list(map(list, arcs)), np.array, pd.DataFrame]
)
def test_no_list_of_arcs_is_ambiguous(container):
    for arc_count in (1, 2, 3):
        for arcs in combinations(permutations(range(3), 2), arc_count):
            expected = [np.bincount(endpoints, minlength=3) for endpoints in np.transpose(arcs)]
            assert release_values(container(arcs), pe.P1("zero"), 3) == np.ravel(expected).tolist()


@pytest.mark.parametrize("text", ["", "edge,node\n", "node1,node2,node3\n", '{"incidences": []}'])
def test_hypergraph_with_no_ties_is_released(text, write):
    assert release_values(write(text), pe.HypergraphBeta([2, 3]), NAMES) == [0, 0, 0, 0]


def test_encoding_applies_to_ties_and_nodes(tmp_path):
    ties, nodes = tmp_path / "ties.csv", tmp_path / "nodes.csv"
    ties.write_text("from,to\nZoë,Åsa\n", "cp1252")
    nodes.write_text("id\nZoë\nÅsa\nBen\n", "cp1252")
    assert release_values(ties, pe.Beta(), nodes, encoding="cp1252") == [0, 1, 1]
