"""Size limits, progress bars, and the polytopes that need no pycddlib."""

import sys
from itertools import product

import networkx as nx
import pytest

import polyergm as pe


def test_missing_pycddlib_fails_only_where_it_is_needed(monkeypatch):
    monkeypatch.setitem(sys.modules, "cdd.gmp", None)
    with pytest.raises(pe.MissingExtra, match="pip install pycddlib"):
        pe.Polytope(pe.P1(), 3).facets()
    assert "pycddlib" in pe.Polytope(pe.P1(), 3).summary()
    for model, n in [(pe.Beta(), 5), (pe.DegreePartition(), 5), (pe.EdgeTriangle(), 50)]:
        assert pe.Polytope(model, n).f_vector()[-1] == len(pe.Polytope(model, n).facets())
    assert pe.Polytope(pe.Bipartite(), (2, 2)).census().interior_points == 1
    assert pe.Polytope(pe.P1(), 3).locate(nx.cycle_graph(3, nx.DiGraph)).location == "boundary"


@pytest.mark.parametrize(
    ("model", "n", "part"),
    [
        *product([pe.Beta(), pe.P1()], [30, 10**5], ["vertices", "facets", "f_vector", "census"]),
        *product([pe.DegreePartition()], [60], ["vertices", "f_vector", "census"]),
        *product([pe.ERGM("edges + kstar(2)")], [12], ["vertices", "facets", "census"]),
    ],
    ids=str,
)
def test_oversized_result_is_refused_with_its_size(model, n, part):
    with pytest.raises(pe.LimitError, match=r"\d(e|\^|,)\d"):
        getattr(pe.Polytope(model, n), part)()


def test_progress_is_shown_unless_disabled(monkeypatch, capsys):
    monkeypatch.setattr("polyergm.utils.progress._PROGRESS_DELAY_SECONDS", 0)
    pe.Polytope(pe.P1(), 3, progress=False).facets()
    assert capsys.readouterr().err == ""
    pe.Polytope(pe.P1(), 3).facets()
    assert "Facet classes" in capsys.readouterr().err


@pytest.mark.parametrize("model", [pe.Beta(), pe.P1(), pe.EdgeTriangle()], ids=repr)
def test_too_many_nodes_are_refused_before_anything_is_listed(model):
    polytope = pe.Polytope(model, 5_000_000)
    for part in (
        polytope.summary,
        polytope.to_dict,
        polytope.census,
        polytope.equations,
        polytope.vertices,
    ):
        with pytest.raises(pe.LimitError, match="limit is 4,000,000"):
            part()
