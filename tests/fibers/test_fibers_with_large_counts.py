"""A small fiber is enumerated, however large its counts are."""

from fractions import Fraction
from itertools import product
from math import comb, prod

import numpy as np
import pytest
from scipy.stats import fisher_exact, random_table

import polyergm as pe


def build_independence_model(table, **options):
    return pe.LogLinear.hierarchical(np.shape(table), [(0,), (1,)], **options)


@pytest.mark.parametrize(
    "table", [[[400, 300], [290, 410]], [[5100, 4900], [4900, 5100]], [[10**8, 9], [10**8, 1]]]
)
def test_two_by_two_table_matches_fishers_test(table):
    result = pe.exact_test(table, build_independence_model(table))
    assert result.method == "enumeration"
    assert result.pvalue == pytest.approx(fisher_exact(table).pvalue, rel=1e-6, abs=0)


def test_two_by_three_table_matches_brute_force():
    table = np.array([[30, 12, 20_000], [20, 28, 21_000]])
    row_sums, column_sums = table.sum(axis=1), table.sum(axis=0)
    top_rows = np.array([(a, b, row_sums[0] - a - b) for a, b in product(range(51), range(41))])
    members = np.stack([top_rows, column_sums - top_rows], axis=1)
    means = np.outer(row_sums, column_sums) / table.sum()
    pearson = ((members - means) ** 2 / means).sum(axis=(1, 2))
    is_extreme = pearson >= ((table - means) ** 2 / means).sum() - 1e-9
    model = build_independence_model(table)
    assert sorted(member.tolist() for member in pe.Fiber(table, model)) == sorted(members.tolist())
    expected = random_table(row_sums, column_sums).pmf(members[is_extreme]).sum()
    assert pe.exact_test(table, model).pvalue == pytest.approx(expected, rel=1e-6)


def test_small_cells_that_share_no_margin_bound_the_fiber():
    table = np.full((2, 2, 2), 10**8)
    table[0, 0, 0], table[1, 1, 1] = 3, 2
    fiber = pe.Fiber(table, pe.LogLinear.hierarchical((2, 2, 2), [(0, 1), (0, 2), (1, 2)]))
    expected = [(count, 5 - count) for count in range(6)]
    assert [(member[0, 0, 0], member[1, 1, 1]) for member in fiber] == expected
    assert {int(draw[0, 0, 0]) for draw in fiber.sample(500, rng=0)} == set(range(6))


def test_binomial_cells_have_binomial_weights():
    table = [[25, 15], [12, 28]]
    trials = 50_000
    model = build_independence_model(table, family="binomial", trials=trials)
    weights = [prod(comb(trials, x) for x in (k, 40 - k, 37 - k, 3 + k)) for k in range(38)]
    result = pe.exact_test(table, model, statistic=lambda member: member[0, 0])
    assert result.pvalue == pytest.approx(float(Fraction(sum(weights[25:]), sum(weights))))


def test_network_with_many_trials_is_counted():
    # Equal degrees on four nodes give opposite pairs equal counts.
    expected = sum(0 <= 300 - a - b <= 200 for a, b in product(range(201), repeat=2))
    assert pe.Fiber([300] * 4, pe.Beta(trials=200)).count() == expected
    margins = {"rows": [700, 700], "columns": [690, 710]}
    assert pe.Fiber(margins, pe.Bipartite(trials=20_000)).count() == 691


@pytest.mark.parametrize("seed", range(5))
def test_design_with_negative_entries_matches_brute_force(seed):
    rng = np.random.default_rng(seed)
    design = rng.integers(-3, 4, (2, 4))
    counts = rng.integers(26, size=4)
    tables = np.indices((26,) * 4).reshape(4, -1).T
    expected = tables[(tables @ design.T == design @ counts).all(axis=1)]
    fiber = pe.Fiber({"counts": counts}, pe.LogLinear(design, "binomial", trials=25))
    assert sorted(member.tolist() for member in fiber) == expected.tolist()
