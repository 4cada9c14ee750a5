"""A formula string stands for an ERGM in every function that takes a model."""

import pytest

import polyergm as pe

TIES = [(0, 1), (1, 2), (0, 3)]
TEAMS = {"attributes": {"team": list("aabb")}}
NODES = {"nodes": range(4), **TEAMS}
TARGET = {"n": 4, "edges": 3, "nodematch.team": 1}
FORMULA = "net ~ edges + nodematch('team')"
CALLS = {
    "diagnose": lambda model: pe.diagnose(TIES, model, **TEAMS).to_dict(),
    "fit": lambda model: dict(pe.fit(TIES, model, **TEAMS).params),
    "statistic": lambda model: pe.statistic(TIES, model, **TEAMS).to_dict(),
    "simulate": lambda model: pe.simulate(model, [0, 1], rng=0, **NODES)[0].edges,
    "Polytope": lambda model: pe.Polytope(model, **NODES).dimension,
    "project": lambda model: pe.project(TARGET, model, **TEAMS).distance,
    "realize": lambda model: pe.realize(TARGET, model, **TEAMS).realizable,
    "release": lambda model: pe.release(TIES, model, epsilon=1, directed=False, **NODES).model,
    "from_noisy": lambda model: pe.Release.from_noisy(TARGET, model, epsilon=1, **TEAMS).model,
    "exact_test": lambda model: pe.exact_test(TIES, model, rng=0, **TEAMS).pvalue,
    "against": lambda model: pe.exact_test(TIES, "edges", against=model, rng=0, **TEAMS).observed,
    "Fiber": lambda model: pe.Fiber(TIES, model, **TEAMS).count(),
    "design_matrix": lambda model: pe.design_matrix(model, **NODES).matrix.toarray().tolist(),
    "diagnose_each": lambda model: pe.diagnose_each([TIES], model, **TEAMS)[0].model,
    "fit_each": lambda model: pe.fit_each([TIES], model, **TEAMS)[0].loglik,
}


@pytest.mark.parametrize("name", CALLS)
def test_a_formula_gives_the_result_of_its_ergm(name):
    assert CALLS[name](FORMULA) == CALLS[name](pe.ERGM(FORMULA))


@pytest.mark.parametrize(
    ("name", "constructor"), [("beta", "Beta"), ("P1()", "P1"), ("edge-triangle", "EdgeTriangle")]
)
def test_a_model_name_is_refused_with_its_constructor(name, constructor):
    with pytest.raises(pe.InputError, match=rf"Pass the object polyergm\.{constructor}\(\)"):
        pe.fit(TIES, name)


@pytest.mark.parametrize("model", [pe.EdgeTriangle(), "edges + triangle", "edges + kstar(2)"])
def test_release_with_dependent_terms_is_undirected_by_default(model):
    release = pe.release([(0, 1), (1, 2)], model, 1.0, nodes=range(5))
    assert release.to_dict()["directed"] is False


@pytest.mark.parametrize("model", [pe.EdgeTriangle(), "edges + kstar(2)"])
def test_model_without_direction_reads_arcs_as_edges(model):
    arcs = [(0, 1), (1, 0), (1, 2)]
    with pytest.warns(pe.DataNotice, match="read as undirected"):
        assert pe.statistic(arcs, model)["edges"] == 2
    with pytest.raises(pe.InputError, match="looks directed"):
        pe.statistic(arcs, "edges + triangle")
