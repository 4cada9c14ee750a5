"""Matrix files are read correctly or refused, and an edge list is never read as a matrix."""

import csv
import io
from contextlib import suppress
from itertools import product

import numpy as np
import pandas as pd
import pytest

import polyergm as pe

pytestmark = pytest.mark.filterwarnings("ignore::polyergm.DataNotice")
WORDS = [f"{first}{second}" for first in "BCDFGHJKLM" for second in "aeiouyrl"]


def draw_matrix(rng, kind, size, max_value):
    shape = (size, size + 2) if kind == "bipartite" else (size, size)
    matrix = rng.integers(1, max_value + 1, shape) * (rng.random(shape) < 0.5)
    matrix[0, 1], matrix[1, 0] = max_value, 0
    if kind != "bipartite":
        np.fill_diagonal(matrix, 0)
    return np.triu(matrix) + np.triu(matrix).T if kind == "undirected" else matrix


def iter_exports(frame):
    """Yield each export of `frame`, and whether the reader must accept it."""
    default_csv = frame.to_csv()
    for separator in ",;\t|":
        yield frame.to_csv(sep=separator), True
    yield "\ufeffFriends, spring term\n\n" + default_csv.replace("\n", "\r\n\r\n"), True
    yield frame.to_csv(quoting=csv.QUOTE_NONNUMERIC), True
    yield frame.to_csv(sep=" ", index_label=False), True
    yield frame.astype(float).to_csv(sep=";", decimal=","), True
    yield frame.where(frame > 0).to_csv(float_format="%g"), len(frame) > 4
    yield frame.to_csv(index_label="id"), len(frame) > 3
    yield frame.to_csv(index_label="species"), False
    yield frame.to_csv(index=False), False
    yield frame.to_csv(header=False), False
    yield frame.to_csv(header=False, index=False), False


def build_adjacency(network):
    matrix = np.zeros((len(network.rows), len(network.columns)), bool)
    for tail, head in network.edges:
        matrix[network.rows.index(tail), network.columns.index(head)] = True
    return (matrix | matrix.T if network.kind == "undirected" else matrix).tolist()


@pytest.mark.parametrize("kind", ["undirected", "directed", "bipartite"])
@pytest.mark.parametrize(
    "labels", [WORDS, range(1, 99), range(99), range(101, 999, 2)], ids=lambda labels: labels[0]
)
def test_exported_matrix_round_trips(kind, labels):
    rng = np.random.default_rng(0)
    for size, max_value in product((3, 4, 5, 8, 60), (1, 9)):
        matrix = draw_matrix(rng, kind, size, max_value)
        column_labels = (
            [label * 2 for label in labels]
            if kind == "bipartite" and labels[0] not in (0, 1)
            else labels
        )
        frame = pd.DataFrame(matrix, labels[:size], column_labels[: matrix.shape[1]])
        for text, must_be_read in iter_exports(frame):
            try:
                network = pe.read(io.StringIO(text))
            except pe.InputError:
                assert not must_be_read or (labels is not WORDS and size < 5), text
            else:
                if must_be_read or size > 4:
                    assert (network.kind, build_adjacency(network)) == (
                        kind,
                        (matrix > 0).tolist(),
                    ), text


@pytest.mark.parametrize("labels", [WORDS, range(1, 99)], ids=["words", "numbers"])
def test_edge_list_with_extra_columns_is_never_read_as_a_matrix(labels):
    rng = np.random.default_rng(1)
    for size, extra_column_count, is_tree in product((3, 4, 5, 6, 70), range(5), (False, True)):
        tails = np.arange(size) + 9 if is_tree else rng.integers(9, 12, size)
        heads = rng.integers(0, 9, size)
        endpoints = [[labels[index] for index in indices] for indices in (tails, heads)]
        expected = {frozenset(map(str, pair)) for pair in zip(*endpoints, strict=True)}
        columns = [*endpoints, *rng.integers(1, 9, (extra_column_count, size))]
        frame = pd.DataFrame(dict(zip("abcdef", columns, strict=False)))
        for header, index in [(True, False), (False, False), (True, True)]:
            text = frame.set_axis(np.arange(size) * 3).to_csv(header=header, index=index)
            with suppress(pe.InputError):
                edges = set(map(frozenset, pe.read(io.StringIO(text)).edges))
                assert edges == expected, text


@pytest.mark.parametrize(
    "text",
    [
        ",b,a,7 Up\na,1,0,1\nb,0,1,0\n7 Up,0,1,0\n",
        '"","a","b","X7.Up"\n"a",NA,1,1\n"b",1,NA,0\n"7 Up",1,0,NA\n',
        ",a,b,7 Up\na,-,,\nb,1,-,\n7 Up,1,0,-\n",
        ",a,b,7 Up\na,,x,x\nb,x\n7 Up,x\n",
        ",a,b,7 Up\na,FALSE,TRUE,TRUE\nb,TRUE,FALSE,FALSE\n7 Up,TRUE,FALSE,FALSE\n",
        ",,a,,b,7 Up\n,a,0,,1,1\n,b,1,,0,0\n,7 Up,1,,0,0\n",
        ",a,b,7 Up\n1,0,1,1\n2,1,0,0\n3,1,0,0\n",
    ],
)
def test_formatting_variants_give_the_same_network(write, text):
    assert pe.read(write(text)).edges == (("a", "b"), ("a", "7 Up"))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (",a,b,cy\na,0,1,1\nb,1,0,0\nc,1,0,0\n", "share labels, but not c and cy"),
        (",x,y,z\na,0,1,1\nb,1,0,0\nc,1,0,0\n", "could be an adjacency matrix or a biadjacency"),
        (",x,y,z,Total\na,0,1,1,2\nb,1,0,0,1\n", "looks like totals"),
        (",a,b,c\na,0,1,1\nb,1,0,NA\nc,1,0,0\n", "NaN at the pair b-c"),
        (",a,b,c\na,0,1,1\nb,1,0,O\nc,1,0,0\n", "Line 3 .* holds O"),
        (",w,x,y,z\na,2,#REF!,1,3\nb,1,0,0,1\nc,1,0,4,1\n", "Line 2 .* holds #REF!"),
        (",w,x,y,z\na,0,1,1,1\na,1,0,0,1\n", "names a more than once"),
    ],
)
def test_error_names_the_cause(write, text, cause):
    with pytest.raises(pe.InputError, match=cause):
        pe.read(write(text))


@pytest.mark.parametrize(
    ("text", "options", "summary"),
    [
        (",i,j,weight\n0,1,2,5\n2,2,3,1\n3,3,4,2\n7,4,1,1\n", {}, "undirected, 4 nodes, 4 ties"),
        (",geneA,geneB,geneC\ns1,5,2,3\ns2,2,7,1\n", {}, "bipartite, 2 rows, 3 columns, 6 ties"),
        (",Ego,Alter,Mom\nEgo,0,1,0\nAlter,1,0,1\nMom,0,1,0\n", {}, "undirected, 3 nodes, 2 ties"),
        (",e,f\nAl,3,2\nBo,1,1\n", {"bipartite": True}, "bipartite, 2 rows, 2 columns, 4 ties"),
        ("plant,bee,fly,ant\nrose,3,0,1\nlily,1,1,0\n", {}, "bipartite, 2 rows, 3 columns, 4 ties"),
        (",1,2,3\n0,1,1,0\n1,0,1,0\n2,0,0,1\n", {"bipartite": False}, "directed, 4 nodes, 4 ties"),
        (",a,b,c\na,,1,1\nb,,,1\nc,,,\n", {"directed": True}, "directed, 3 nodes, 3 ties"),
        ("0e0 1e0 1e0\n1e0 0e0 0e0\n1e0 0e0 0e0\n", {}, "undirected, 3 nodes, 2 ties"),
    ],
)
def test_layout_of_a_borderline_table_is_detected(write, text, options, summary):
    assert pe.read(write(text), **options).summary() == summary


def test_release_detects_a_matrix_by_its_labels_alone(write):
    def release_degrees(text):
        return pe.release(write(text), pe.Beta(), 500, nodes=[*"abc"]).noisy["degree"].tolist()

    assert release_degrees(",a,b,c\na,0,1,1\nb,1,0,0\nc,1,0,0\n") == [2, 1, 1]
    with pytest.raises(pe.InputError, match="layout='matrix'"):
        pe.release(write("0,1,1\n1,0,0\n1,0,0\n"), pe.Beta(), 500, nodes=range(3))
