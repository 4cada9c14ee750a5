"""The outputs of verdicts and fits: summaries, tables, JSON, CSV and notebook HTML."""

import csv
import json
import math
import pickle
from dataclasses import FrozenInstanceError

import numpy as np
import pytest

import polyergm as pe
from polyergm.mle.tables import write_csv

PATH = [("Al", "Bo"), ("Bo", "Cy"), ("Cy", "Di")]


def test_boundary_is_explained_with_node_labels():
    verdict = pe.diagnose(PATH)
    assert "has the tie Bo-Cy, and lacks the tie Al-Di" in verdict.summary()
    assert "The other 4 of 6 pairs can be estimated" in verdict.summary()
    assert verdict.direction["degree"].tolist() == [-1, 1, 1, -1]
    assert list(verdict.face.fixed_units()) == [("Al", "Di", "absent"), ("Bo", "Cy", "present")]
    assert verdict.to_frame().set_index("node").direction["Bo"] == 1


@pytest.mark.parametrize(
    ("statistic", "sentence"),
    [
        ([4, 4, 4, 2, 2, 2], "has every tie among {0, 1 and 2}"),
        ([4, 4, 4, 2, 2, 2], "has no tie among {3, 4 and 5}"),
        ([5, 3, 3, 3, 3, 3], "0 is tied to everyone"),
        ([0, 0, 2, 2, 2, 2], "0 and 1 have no ties"),
        ([3, 3, 1, 1], "degree(0 and 1) - degree(2 and 3) is at most 2"),
        ([-1, 1, 1], "degree(0) is at least 0"),
        ({"rows": [1, 1], "columns": [1, 2]}, "columns(all) - rows(all) is at most 0"),
        ({"rows": {"a": 3, "b": 1, "c": 2}, "columns": [2, 2, 2]}, "a is tied to all of the other"),
        ({"out_degree": [1] * 5, "in_degree": [1] * 5, "mutual": 0}, "No tie is returned"),
        ({"out_degree": [2] * 5, "in_degree": [2] * 5, "mutual": 5}, "Every tie is returned"),
        ({"out_degree": [2, 2, 1, 1], "in_degree": [2, 2, 1, 1]}, "has the tie from 0 to 1"),
    ],
)
def test_summary_states_the_cause(statistic, sentence):
    assert sentence in pe.diagnose(statistic).summary()


def test_fit_summary_notes_unknown_isolates_after_the_log_likelihood():
    headline = pe.fit(PATH, extended=True).summary().split("\n\n")[0].splitlines()
    assert headline[-2].startswith("  Log-likelihood")
    assert headline[-1].startswith("  Isolates are unknown")


def test_verdict_is_frozen_and_has_no_truth_value():
    verdict = pe.diagnose(PATH)
    with pytest.raises(pe.PolyergmError, match="exists"):
        bool(verdict)
    with pytest.raises(FrozenInstanceError):
        verdict.location = "interior"


def test_probabilities_are_exact_where_the_face_fixes_them():
    fit = pe.fit(PATH, extended=True)
    assert (fit.probability("Bo", "Cy"), fit.probability("Di", "Al")) == (1, 0)
    assert fit.probability("Al", "Bo") == pytest.approx(0.5)
    with pytest.raises(pe.InputError, match="Unknown node Ed"):
        fit.probability("Al", "Ed")
    with pytest.raises(pe.InputError, match="itself"):
        fit.probability("Al", "Al")


def test_json_encodes_non_finite_values():
    result = json.loads(json.dumps(pe.fit(PATH, extended=True).to_dict(), allow_nan=False))
    assert result["params"] == {"degree": ["-inf", "inf", "inf", "-inf"]}
    assert result["stderr"] == {"degree": [None] * 4}
    assert (result["nodes"], result["verdict"]["fixed"]) == (["Al", "Bo", "Cy", "Di"], 2)
    assert result["aic"] == pytest.approx(2 * 3 + 8 * math.log(2))


def test_extended_fit_reports_its_centring_nodes():
    arcs = [(node, (node + offset) % 6) for node in range(6) for offset in (1, 3)]
    arcs += [(0, "sink"), (1, "sink")]
    fit = pe.fit(arcs, pe.P1(), extended=True)
    assert fit.centred_on["out_degree"] == tuple(node for node in fit.nodes if node != "sink")
    assert fit.params["out_degree"][-1] == -math.inf
    assert math.isfinite(fit.params["mutual"]) and fit.stderr["mutual"] > 0
    assert pickle.loads(pickle.dumps(fit)).stderr["density"] == fit.stderr["density"]
    assert fit.cov_params("mutual") == pytest.approx(fit.stderr["mutual"] ** 2)


def test_labels_are_escaped_in_csv_and_in_the_summary(tmp_path):
    labels = ["=1+1", "@cmd", "-2+3", "-7", 'a,"b"', "\x1b[2Jx\ny"]
    fit = pe.fit({"degree": dict.fromkeys(labels, 2)})
    fit.to_csv(tmp_path / "table.csv")
    with (tmp_path / "table.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["node"] for row in rows] == ["'=1+1", "'@cmd", "'-2+3", *labels[3:]]
    assert [float(row["estimate"]) for row in rows] == fit.params["degree"].tolist()
    assert "\x1b" not in fit.summary()


def test_failed_write_preserves_the_old_file(tmp_path, monkeypatch):
    def raise_disk_full(*_):
        raise OSError(28, "No space left on device")

    (tmp_path / "table.csv").write_text("old")
    monkeypatch.setattr("csv.writer", raise_disk_full)
    with pytest.raises(pe.InputError, match="No space"):
        pe.fit([2] * 5).to_csv(tmp_path / "table.csv")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_results_do_not_share_memory_with_the_input():
    degrees = np.array([2, 2, 2, 2, 2])
    verdict = pe.diagnose(degrees)
    degrees[0] = 0
    assert verdict.statistic["degree"][0] == 2


def test_block_name_is_escaped_in_csv(tmp_path):
    write_csv({"block": ["=a"], "node": ["\uff1da"], "estimate": [-1.5]}, tmp_path / "table.csv")
    assert (tmp_path / "table.csv").read_text("utf-8").split()[1] == "'=a,'\uff1da,-1.5"


def test_notebook_html_has_escaped_text_and_a_table():
    statistic = {"degree": {"<b>": 0, "$x$": 2, 1000: 2, "-a": 2, "e": 2}}
    fit = pe.fit(statistic, extended=True)
    for result in (pe.diagnose(statistic), fit, pe.project(statistic)):
        html = result._repr_html_()
        assert "<b>" not in html and result.summary().split("\n")[0] in html
        assert all(f"<td>{label}</td>" in html for label in ("&lt;b&gt;", "1000", "-a"))
    assert "<td>−∞</td>" in fit._repr_html_()
    assert "<td>not identified</td>" in pe.fit([0, 0, 0], extended=True)._repr_html_()


def test_notebook_html_of_a_large_fit_is_short_and_skips_standard_errors():
    fit = pe.fit([2, 3] * 100_000)
    assert "6 of 200,000 rows" in fit._repr_html_() and "stderr" not in vars(fit)
    assert len(fit._repr_html_()) + len(fit.verdict._repr_html_()) < 3_000
