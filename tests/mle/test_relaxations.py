"""The outer relaxations on networks whose statistics exceed 64 bits, against closed forms."""

from fractions import Fraction
from math import comb

import pytest

import polyergm as pe
from polyergm.mle.dependent.relaxations import OuterRelaxations
from polyergm.models.sufficient_statistic import load_statistic

NODE_COUNT = 60_000
MODEL = pe.ERGM("edges + kstar(5) + isolates + triangle + esp(1) + triadcensus(1)")


def compute_clique_statistic(size):
    """Return the statistic of a clique of `size` >= 4 nodes, with all other nodes isolated."""
    isolate_count = NODE_COUNT - size
    return {
        "edges": comb(size, 2),
        "kstar5": size * comb(size - 1, 5),
        "isolates": isolate_count,
        "triangles": comb(size, 3),
        "esp1": 0,
        "triadcensus.1": comb(size, 2) * isolate_count,
    }


@pytest.mark.parametrize(("size", "excess"), [(NODE_COUNT, 0), (NODE_COUNT, 1), (41_234, 0)])
def test_inequalities_hold_on_cliques_and_separate_one_star_too_many(size, excess):
    statistic = compute_clique_statistic(size)
    bound_model, _ = load_statistic({"n": NODE_COUNT, **statistic}, MODEL)
    statistic["kstar5"] += excess
    target = list(map(Fraction, statistic.values()))
    *_, inequalities = OuterRelaxations(bound_model).iter_active_inequalities(target, ())
    assert any(item.compute_violation(target) > 0 for item in inequalities) == bool(excess)
    assert any(item.normal[1] for item in inequalities)
    for other_size in (4, 30, 777, 41_233, 41_235, NODE_COUNT - 1, NODE_COUNT):
        other = list(compute_clique_statistic(other_size).values())
        assert all(item.compute_violation(other) <= 0 for item in inequalities)
