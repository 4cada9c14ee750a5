"""Designs, counts and trials are aligned with the cells by label."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import polyergm as pe
from polyergm.cli.main import main

DESIGN = pd.DataFrame([[1, 1, 1, 1], [0, 0, 1, 1], [0, 1, 0, 1]], columns=["ax", "ay", "bx", "by"])
TABLE = pd.DataFrame(
    {"cell": ["by", "ax", "bx", "ay"], "count": [8, 1, 4, 2], "trials": [9, 3, 7, 5]}
)
EXPECTED_MARGINS = [15, 12, 10]


def build_independence_model(shape=(2, 2), **options):
    return pe.LogLinear.hierarchical(shape, [(0,), (1,)], **options)


def iter_cell_sources(column, write):
    series = TABLE.set_index("cell")[column]
    frames = [TABLE, TABLE[["cell", column]], pl.DataFrame(TABLE.to_dict("list"))]
    texts = [TABLE.to_csv(), TABLE.to_csv(index=False, sep=";"), series.to_csv(header=False)]
    texts += [series.to_frame().T.to_csv(index=False), "Counts by cell\n\n" + series.to_csv()]
    wide_table = pd.DataFrame(
        series[["by", "bx", "ay", "ax"]].values.reshape(2, 2), [*"ba"], [*"yx"]
    )
    yield from (series, dict(series), series.to_frame(), series.to_frame().T, wide_table, *frames)
    for index, text in enumerate([*texts, wide_table.to_csv()]):
        yield write(text, f"{index}.csv")


def test_counts_are_aligned_by_label(write):
    for counts in iter_cell_sources("count", write):
        assert pe.statistic(counts, pe.LogLinear(DESIGN))["margins"].tolist() == EXPECTED_MARGINS, (
            counts
        )


def test_trials_are_aligned_by_label(write):
    for trials in iter_cell_sources("trials", write):
        model = pe.LogLinear(DESIGN, "binomial", trials=trials)
        assert model.cell_trials.tolist() == [3, 5, 7, 9], trials


def test_one_file_gives_the_command_its_counts_and_its_trials(write, capsys):
    cells = str(write(TABLE.to_csv(index=False)))
    design = str(write(DESIGN.to_csv(), "design.csv"))
    assert main(["fit", cells, "--design", design, "--family", "binomial", "--trials", cells]) == 0
    expected = pe.fit([1, 2, 4, 8], pe.LogLinear(DESIGN, "binomial", trials=[3, 5, 7, 9]))
    stdout, stderr = capsys.readouterr()
    assert f"{expected.loglik:.6f}" in stdout
    assert "4 counts" in stderr
    assert main(["fit", cells, cells, "--design", design]) == 2
    assert "one file of counts" in capsys.readouterr().err


def test_a_contingency_table_is_aligned_by_its_levels(write):
    long_table = pd.DataFrame({"a": [1, 0, 1, 0], "b": [1, 0, 0, 1], "Freq": [8, 1, 4, 2]})
    labeled_table = pd.DataFrame([[1, 2], [4, 8]], ["men", "women"], ["yes", "no"])
    sources = [
        long_table,
        long_table.set_index(["a", "b"])["Freq"],
        write(long_table.to_csv(), "long.csv"),
    ]
    sources += [labeled_table, labeled_table.stack(), write("cell,count\n11,8\n00,1\n10,4\n01,2\n")]
    sources += [pd.DataFrame([[8, 4], [2, 1]], [1, 0], [1, 0])]
    for counts in sources:
        assert (
            pe.statistic(counts, build_independence_model())["margins"].tolist() == EXPECTED_MARGINS
        ), counts


def test_labels_that_the_design_lacks_keep_the_input_order(write):
    unlabeled_model = pe.LogLinear(DESIGN.to_numpy())
    for counts in (pd.Series([1, 2, 4, 8], [*"dcba"]), write('"","x"\n1,1\n2,2\n3,4\n4,8\n')):
        assert pe.statistic(counts, unlabeled_model)["margins"].tolist() == EXPECTED_MARGINS
    assert (
        pe.statistic(pd.Series([1, 2, 4, 8]), pe.LogLinear(DESIGN))["margins"].tolist()
        == EXPECTED_MARGINS
    )


def test_a_first_row_that_may_number_the_columns_is_refused(write):
    frame = pd.DataFrame(DESIGN.to_numpy())
    with pytest.raises(pe.InputError, match="may number the columns"):
        pe.LogLinear(write(frame.to_csv(index=False)))
    assert (pe.LogLinear(write(frame.to_csv())).design.toarray() == frame).all(axis=None)
    scores = pe.LogLinear(write("score,0,1,2\ntotal,1,1,1\n"))
    assert scores.design.toarray().tolist() == [[0, 1, 2], [1, 1, 1]]


@pytest.mark.parametrize("number", ["2,000", "2.000"])
def test_a_possible_thousands_separator_is_refused(write, number):
    for text in (f"1;2\n4;{number}\n", f"cell;count\n00;1\n01;2\n10;4\n11;{number}\n"):
        with pytest.raises(pe.InputError, match="decimals or thousands"):
            pe.statistic(write(text), build_independence_model())
    with pytest.raises(pe.InputError, match="decimals or thousands"):
        pe.read(write(f"source;target;weight\na;b;{number}\nb;c;3\n"), counts=True)


@pytest.mark.parametrize("row", ["1,125;0,5", "1.125;0.500"])
def test_another_cell_can_show_that_a_separator_marks_decimals(write, row):
    assert pe.LogLinear(write(f"sep=;\n{row}\n")).design.toarray().tolist() == [[1.125, 0.5]]


MASKED_TABLE = np.ma.masked_equal([[1, 2], [4, 8]], 4)
LABELED_TABLE = pd.DataFrame([[1, 2], [4, 8]], [*"ab"], [*"xy"])


@pytest.mark.parametrize(
    ("counts", "model", "message"),
    [
        (TABLE.replace("ay", "az"), pe.LogLinear(DESIGN), "name az, and the design's"),
        (TABLE.replace("ay", "ax"), pe.LogLinear(DESIGN), "same label"),
        (LABELED_TABLE.stack().iloc[[0, 3, 1, 2]], build_independence_model(), "Use those labels"),
        (pd.Series([1, 2, 4, 8], [4, 1, 2, 3]), pe.LogLinear(DESIGN.values), "Use those labels"),
        (
            LABELED_TABLE,
            build_independence_model(family="binomial", trials=LABELED_TABLE[::-1] + 9),
            "different orders",
        ),
        (LABELED_TABLE.T, pe.LogLinear(DESIGN), "Use those labels"),
        (MASKED_TABLE, build_independence_model(), "masked"),
        (list(MASKED_TABLE), build_independence_model(), "masked"),
        ({"counts": MASKED_TABLE.ravel()}, build_independence_model(), "masked"),
        ([1] * 4, build_independence_model(family="binomial", trials=MASKED_TABLE), "masked"),
        (
            [1] * 6,
            build_independence_model((2, 3), family="binomial", trials=np.ones((3, 2))),
            r"\(3, 2\)",
        ),
        (np.ones((2, 3)), pe.LogLinear(np.eye(6), "binomial", trials=np.ones((3, 2))), "shape"),
        (
            TABLE,
            pe.LogLinear(DESIGN, "binomial", trials=TABLE.rename(columns={"trials": "n"})),
            "holds the trials",
        ),
    ],
)
def test_ambiguous_or_mismatched_cells_are_refused(counts, model, message):
    with pytest.raises(pe.InputError, match=message):
        pe.statistic(counts, model)


@pytest.mark.parametrize(
    ("shape", "margins", "size"),
    [
        ((1000,) * 3, [(0,)], "has 1,000,000,000 cells, and"),
        ((200,) * 3, [(0, 1), (0, 2), (1, 2)], "has at least 119,401 margins, and"),
    ],
)
def test_the_limit_error_names_the_dimension_that_exceeds_it(shape, margins, size):
    with pytest.raises(pe.LimitError, match=size):
        pe.LogLinear.hierarchical(shape, margins)


def test_simulation_refuses_an_infinite_poisson_mean():
    with pytest.raises(pe.LimitError, match="mean is past the limit"):
        pe.simulate(build_independence_model(), {"margins": [0, np.inf, 0]}, rng=0)
