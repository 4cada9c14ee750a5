"""Negative entries, missing-value markers, thousands separators, and `layout=`."""

import json
from fractions import Fraction

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.sparse import csr_array

import polyergm as pe

NODES = list("pqrs")
PATH = np.array([[0, 1, 0, 0], [1, 0, 1, 0], [0, 1, 0, 1], [0, 0, 1, 0]])
PATH_EDGES = (("p", "q"), ("q", "r"), ("r", "s"))
TREND_MODEL = pe.LogLinear([[1, 1, 1], [0, 1, 2]])


def build_path_matrix(entry, dtype):
    matrix = PATH.astype(dtype)
    matrix[0, 3] = matrix[3, 0] = entry
    return matrix


def test_a_negative_entry_is_refused_in_every_form(write):
    matrix = build_path_matrix(-9, int)
    frame = pd.DataFrame(matrix, NODES, NODES)
    files = [write(frame.to_csv()), write(frame.to_csv(index=False, header=False), "bare.csv")]
    for source in (matrix, matrix.tolist(), csr_array(matrix), frame, matrix[:3], *files):
        with pytest.raises(pe.InputError, match="is -9, and a negative value is not a tie"):
            pe.read(source)
    with pytest.raises(pe.InputError, match=r"In forbidden=: .* p-s is -9"):
        pe.statistic(PATH_EDGES, pe.Beta(forbidden=frame))
    with pytest.raises(pe.InputError, match="0-3 is infinite"):
        pe.read(build_path_matrix(np.inf, float))


def test_a_covariate_and_a_diagonal_can_be_negative():
    model = pe.ERGM("edgecov('x')", covariates={"x": -2 * PATH})
    assert pe.statistic(PATH, model)["edgecov.x"] == -6
    with pytest.warns(pe.DataNotice, match="4 loops"):
        assert pe.read(PATH - np.eye(4), nodes=NODES).edges == PATH_EDGES


@pytest.mark.parametrize("marker", ["N/A", "null", "?", ".", "#DIV/0!", "#N/A"])
def test_a_missing_value_marker_is_refused(marker, write):
    frame = pd.DataFrame(build_path_matrix(marker, object), NODES, NODES)
    for source in (frame, write(frame.to_csv())):
        with pytest.raises(pe.InputError, match=r"NaN at the pair p-s|Line 2 .* holds #DIV"):
            pe.read(source)
        with pytest.raises(pe.InputError, match=r"NaN at the pair p-s|Line 2 .* holds #DIV"):
            pe.statistic(PATH_EDGES, pe.ERGM("edgecov('x')", covariates={"x": source}))
    for text in (f"a,1,1,{marker}\nb,0,2,5\n", f"margin,x,y,z\na,3,2,{marker}\nb,0,2,5\n"):
        with pytest.raises(pe.InputError, match=r"Line \d .* where a number belongs"):
            pe.LogLinear(write(text))
    with pytest.raises(pe.InputError, match="NaN or an infinite value, in row 1, column 4"):
        pe.LogLinear(frame)
    for text in (f"cell,count\nx,{marker}\ny,2\nz,3\n", f"x,{marker}\ny,2\nz,3\nw,4\n"):
        with pytest.raises(pe.InputError, match=r"Line \d"):
            pe.statistic(write(text), TREND_MODEL)


def test_a_pandas_matrix_can_have_nullable_integers():
    frame = pd.DataFrame(build_path_matrix(None, object), NODES, NODES).astype("Int64")
    assert pe.statistic(frame, pe.Beta(missing=[("p", "s")]))["degree"].tolist() == [1, 2, 2, 1]
    with pytest.raises(pe.InputError, match="NaN at the pair p-s"):
        pe.read(frame.iloc[:3], bipartite=True)


@pytest.mark.parametrize("separator", [".", ",", " ", "'", "\N{NO-BREAK SPACE}"])
def test_counts_with_thousands_separators_are_refused(separator, write):
    values = [f"4{separator}100", f"2{separator}000", f"7{separator}125"]
    rows = "".join(f"{cell};{value}\n" for cell, value in zip("xyz", values, strict=True))
    frame = pd.DataFrame({"cell": list("xyz"), "count": values})
    sources = [write("cell;count\n" + rows), write(rows, "rows.csv"), frame]
    sources.append(write(";".join(values), "line.csv"))
    for source in (*sources, write(json.dumps({"counts": values}), "counts.json")):
        with pytest.raises(pe.InputError, match=r"4.{1,4}100"):
            pe.statistic(source, TREND_MODEL)
    with pytest.raises(pe.InputError, match=r"4.{1,4}100"):
        pe.statistic([1, 2, 3], pe.LogLinear([[1, 1, 1]], "binomial", trials=write(rows)))


def test_a_matrix_of_counts_or_trials_with_points_is_refused(write):
    path = write(";p;q;r\np;0;1.000;2.000\nq;1.000;0;3.000\nr;2.000;3.000;0\n")
    with pytest.raises(pe.InputError, match="decimals or thousands"):
        pe.read(path, counts=True)
    with pytest.raises(pe.InputError, match="decimals or thousands"):
        pe.statistic([("p", "q"), ("q", "r")], pe.Beta(trials=path))
    model = pe.ERGM("edgecov('x')", covariates={"x": path})
    assert pe.statistic([("p", "q"), ("q", "r")], model)["edgecov.x"] == 4


def test_numbers_as_text_are_exact_in_every_block(write):
    text = '{"degree": ["5.5", "1e3", "5", 2, "0.1000000000000000000001"], "networks": "2"}'
    statistic = pe.read(write(text, "statistic.json"))
    tenth = Fraction(10**21 + 1, 10**22)
    assert statistic.flat_values.tolist() == [Fraction(11, 2), 1000, 5, 2, tenth]
    assert statistic.network_count == 2
    assert pe.statistic({"n": "5", "edges": "2.5"}, pe.ERGM("edges"))["edges"] == 2.5
    assert pe.statistic({"counts": ["1", "2.5", "1e1"]}, TREND_MODEL)["margins"].tolist() == [
        13.5,
        22.5,
    ]


@pytest.mark.parametrize("text", ["5,5", "1e999999999", "nan", "1_0", "", "1.2.3"])
def test_non_numeric_text_in_a_block_is_refused(text):
    with pytest.raises(pe.InputError, match="not a finite number"):
        pe.read({"degree": ["1", text]})


@pytest.mark.filterwarnings("ignore::polyergm.DataNotice")
@pytest.mark.parametrize("convert", [list, np.array, pd.DataFrame])
def test_layout_resolves_an_ambiguous_array(convert):
    source = convert([[0, 1], [1, 1]])
    with pytest.raises(pe.InputError, match="layout='matrix' or layout='edge_list'"):
        pe.read(source)
    assert pe.read(source, layout="edge_list", directed=True).edges == ((0, 1),)
    assert pe.read(source, layout="matrix", directed=True).edges == ((0, 1), (1, 0))


@pytest.mark.filterwarnings("ignore::polyergm.DataNotice")
def test_layout_resolves_an_ambiguous_file(write):
    path = write("0 2 3\n2 0 4\n3 4 0\n")
    with pytest.raises(pe.InputError, match="layout='matrix' or layout='edge_list'"):
        pe.read(path)
    assert pe.read(path, layout="matrix", counts=True).counts.tolist() == [2, 3, 4]


def test_a_table_without_an_index_is_aligned_by_its_labels():
    frame = pd.DataFrame(PATH, NODES, NODES).iloc[[2, 0, 3, 1], [2, 0, 3, 1]]
    frame_with_label_column = frame.reset_index()
    for source in (
        frame_with_label_column,
        *(pl.DataFrame(table.to_dict("list")) for table in (frame, frame_with_label_column)),
    ):
        assert pe.read(source, layout="matrix", nodes=NODES).edges == PATH_EDGES
        model = pe.ERGM("edgecov('x')", covariates={"x": source})
        assert pe.statistic(PATH_EDGES, model)["edgecov.x"] == 3


def test_a_polars_design_is_aligned_by_its_labels():
    design = pl.DataFrame({"margin": ["one", "age"], "x": [1, 0], "y": [1, 2], "z": [1, 5]})
    statistic = pe.statistic({"z": 1, "x": 10, "y": 100}, pe.LogLinear(design))
    assert statistic.to_dict() == {"margins": {"one": 111, "age": 205}}


def test_a_design_can_start_in_a_sheets_second_column(write):
    design = pe.LogLinear(write(",margin,x,y\n,one,1,1\n,age,0,4\n")).design
    assert (design.rows, design.columns) == (["one", "age"], ["x", "y"])
    assert design.toarray().tolist() == [[1, 1], [0, 4]]
