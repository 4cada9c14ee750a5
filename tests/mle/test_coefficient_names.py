"""Results and targets are keyed by the coefficient names that R's ergm prints."""

import math

import pytest

import polyergm as pe

TIES = [(0, 1), (1, 2), (0, 2), (2, 3), (3, 4), (4, 5), (1, 5)]
ATTRIBUTES = {"a": list("xxxyyy"), "b": [1, 2, 3, 4, 5, 6]}


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("edges + triangle", {"edges": 7, "triangle": 1}),
        ("edges + nodemix('a')", {"edges": 7, "mix.a.x.y": 2, "mix.a.y.y": 2}),
        ("nodematch('a', diff=TRUE)", {"nodematch.a.x": 3, "nodematch.a.y": 2}),
        ("edges + sociality(nodes=2:3)", {"edges": 7, "sociality2": 3, "sociality3": 3}),
        ("edges + gwesp(0.5, fixed=TRUE)", {"edges": 7, "gwesp.fixed.0.5": 3}),
        ("edges + nodematch('a'):nodecov('b')", {"edges": 7, "nodematch.a:nodecov.b": 32}),
    ],
)
def test_a_statistic_and_a_target_have_the_same_names(formula, expected):
    statistic = pe.statistic(TIES, formula, attributes=ATTRIBUTES)
    assert {name: statistic[name] for name in expected} == expected
    target = {"n": 6, **dict(reversed(expected.items()))}
    assert pe.statistic(target, formula, attributes=ATTRIBUTES) == statistic


@pytest.mark.parametrize("name", ["gwesp.fixed.0", "nodematch.a", "nodematch.a:nodecov.c"])
def test_the_name_of_another_coefficient_is_not_an_abbreviation(name):
    formula = "gwesp(0.5, fixed=TRUE) + nodematch('a'):nodecov('b')"
    assert name not in pe.statistic(TIES, formula, attributes=ATTRIBUTES)


def test_a_direction_is_indexed_by_coefficient():
    verdict = pe.diagnose(TIES, "edges + nodematch('a', diff=TRUE)", attributes=ATTRIBUTES)
    assert verdict.direction["nodematch.a.x"] > 0 == verdict.direction["nodematch.a.y"]


@pytest.mark.filterwarnings("ignore::polyergm.DataNotice")
def test_an_offset_has_its_fixed_value():
    formula = "edges + offset(nodematch('a', diff=TRUE))"
    fit = pe.fit(TIES, pe.ERGM(formula, offset_coef=[math.inf, 0]), attributes=ATTRIBUTES)
    assert fit.params["edges"] == pytest.approx(math.log(4 / 8))
    assert fit.params["offset(nodematch.a.x)"] == math.inf
    assert fit.stderr["offset(nodematch.a.y)"] == 0
    assert fit.conf_int()["offset(nodematch.a.y)"].tolist() == [0, 0]
    assert fit.to_dict()["offsets"] == {"offset(nodematch.a.x)": "inf", "offset(nodematch.a.y)": 0}
    assert "offset(nodematch.a.x) = inf" in fit.summary()
