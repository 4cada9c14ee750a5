"""Two-mode input under a model for one mode is refused until bipartite=False is passed."""

import networkx as nx
import pytest

import polyergm as pe
from polyergm.cli.main import main

DAVIS = nx.davis_southern_women_graph()
MODELS = [
    pe.ERGM("edges + sociality"),
    pe.ERGM("edges + gwdegree(0.5, fixed=TRUE)"),
    pe.EdgeTriangle(),
    pe.Beta(),
]


def test_a_formula_for_two_modes_has_only_the_pairs_between_them():
    assert pe.diagnose(DAVIS, "edges + kstar(2)").bound_model.unit_count == 18 * 14
    assert pe.fit(DAVIS, pe.ERGM("edges")).nobs == 18 * 14


@pytest.mark.parametrize("model", MODELS, ids=repr)
@pytest.mark.parametrize("form", ["graph", "network", "sample", "graphml", "node list"])
def test_a_model_for_one_mode_is_refused_until_the_modes_are_merged(model, form, tmp_path):
    network, options = pe.read(DAVIS), {}
    source = {"graph": DAVIS, "network": network, "sample": [DAVIS, DAVIS]}.get(form)
    if form == "graphml":
        graph = DAVIS.copy()
        graph.graph.clear()
        source = tmp_path / "davis.graphml"
        nx.write_graphml(graph, source)
    if form == "node list":
        source = list(network.edges)
        options = {"nodes": {"rows": network.rows, "columns": network.columns}}
    with pytest.raises(pe.InputError, match="bipartite=False"):
        pe.statistic(source, model, **options)
    merged = pe.read(source, bipartite=False, **options)
    assert pe.fit(merged, pe.ERGM("edges")).verdict.face.total == 32 * 31 // 2
    assert len(pe.statistic(merged, model).nodes) == 32


def test_the_command_names_a_flag_that_merges_the_modes(tmp_path, capsys):
    path = tmp_path / "events.net"
    path.write_text('*Vertices 4 2\n1 "a"\n2 "b"\n3 "x"\n4 "y"\n*Edges\n1 3\n2 4\n')
    arguments = ["check", str(path), "--model", "beta"]
    assert main(arguments) == 2 and "--one-mode" in capsys.readouterr().err
    assert main([*arguments, "--one-mode"]) == 0 and "4 nodes" in capsys.readouterr().out
