"""Rows and columns of totals are refused, and input that only resembles them is read."""

from itertools import product

import numpy as np
import pandas as pd
import polars as pl
import pytest

import polyergm as pe

VISITS = pd.DataFrame(
    [[1, 0, 1, 1], [0, 1, 1, 0], [1, 1, 0, 0]], ["rose", "lily", "iris"], ["w", "x", "y", "z"]
)
COUNTS = pd.DataFrame([[12, 5, 9], [4, 17, 6]], ["treated", "control"], ["lo", "mid", "hi"])
DESIGN = pd.DataFrame([[1, 1, 1, 1], [0, 2, 3, 7]], ["level", "age"], list("pqrs"))


def add_totals(frame, axis, label, is_first=False):
    if axis == 1:
        return add_totals(frame.T, 0, label, is_first).T
    totals = frame.sum().to_frame(label).T
    return pd.concat([totals, frame] if is_first else [frame, totals])


@pytest.mark.parametrize(
    ("axis", "label", "is_first"), list(product((0, 1), ("All", "yhteensä"), (False, True)))
)
def test_totals_are_refused_under_any_label(axis, label, is_first, write):
    shape = (3, 3) if axis == 0 else (2, 4)
    for frame, read in [
        (VISITS, pe.read),
        (VISITS, lambda source: pe.statistic(source, pe.Bipartite())),
        (DESIGN, pe.LogLinear),
        (COUNTS, lambda source: pe.statistic(source, pe.LogLinear.hierarchical(shape, [(0,)]))),
    ]:
        table = add_totals(frame, axis, label, is_first)
        for source in (table, write(table.to_csv())):
            with pytest.raises(pe.InputError, match=f"{label} looks like totals"):
                read(source)


@pytest.mark.parametrize("corner", ["4", ""])
def test_adjacency_matrix_with_both_totals_is_refused(corner, write):
    text = f",a,b,c,n\na,0,1,1,2\nb,1,0,0,1\nc,1,0,0,1\nn,2,1,1,{corner}\n"
    with pytest.raises(pe.InputError, match="row n looks like totals"):
        pe.read(write(text))


def test_totals_in_a_polars_table_and_in_a_list_of_cells_are_refused():
    table = pl.DataFrame(add_totals(VISITS, 0, "n").reset_index().to_dict("list"))
    with pytest.raises(pe.InputError, match="row n looks like totals"):
        pe.read(table, layout="matrix")
    stacked = add_totals(add_totals(COUNTS, 0, "All"), 1, "All").stack()
    with pytest.raises(pe.InputError, match="looks like totals"):
        pe.statistic(stacked, pe.LogLinear.hierarchical((3, 4), [(0,), (1,)]))


def test_no_binary_matrix_is_taken_for_totals():
    for entries in product((0, 1), repeat=9):
        frame = pd.DataFrame(np.reshape(entries, (3, 3)), list("abc"), list("xyz"))
        assert len(pe.Network.from_biadjacency(frame).edges) == sum(entries)


def test_row_of_sums_is_accepted_if_it_is_on_the_node_list(write):
    table = add_totals(VISITS, 0, "aster")
    nodes = {"rows": table.index, "columns": table.columns}
    for source in (table, write(table.to_csv())):
        with pytest.raises(pe.InputError, match="with nodes="):
            pe.read(source, counts=True)
        degrees = pe.statistic(source, pe.Bipartite(trials=2), nodes=nodes)["rows"]
        assert degrees.tolist() == [3, 2, 2, 7]


def test_unlabeled_counts_are_not_checked_for_totals():
    table = add_totals(COUNTS, 0, "other").to_numpy()
    statistic = pe.statistic(table, pe.LogLinear.hierarchical((3, 3), [()]))
    assert statistic["margins"].tolist() == [106]


@pytest.mark.parametrize(
    "rows",
    [
        {"total": [1, 1, 1, 1], "young": [1, 1, 0, 0], "old": [0, 0, 1, 1]},
        {"sand": [0.25, 0.5, 1, 0], "clay": [0.75, 0.5, 0, 1], "Total": [1, 1, 1, 1]},
        {"level": [1, 1, 1, 1], "shifted": [1, 3, 4, 8], "age": [0, 2, 3, 7]},
    ],
)
def test_design_can_have_dependent_rows(rows, write):
    frame = pd.DataFrame(rows, list("pqrs")).T
    for source in (frame, write(frame.to_csv())):
        assert pe.LogLinear(source).design.toarray().tolist() == list(rows.values())


@pytest.mark.parametrize("normalizers", [False, True])
@pytest.mark.parametrize(
    "model", [pe.Beta(), pe.P1(), pe.P1("zero"), pe.ERGM("edges + sender(nodes=TRUE)")]
)
def test_design_matrix_round_trips(model, normalizers):
    design = pe.design_matrix(model, 3, normalizers=normalizers)
    assert (pe.LogLinear(design.to_frame()).design.toarray() == design.toarray()).all()
