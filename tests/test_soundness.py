"""A slice of the long comparison, and signs that its oracles and its checks can tell."""

from fractions import Fraction

import numpy as np
import pytest
import soundness
from oracles.dense import find_lp_support
from oracles.simplex import compute_exact_rank, find_exact_support

import polyergm as pe


def test_the_first_cases_of_every_family(capsys):
    assert soundness.main(["--seeds", "0:2"]) == 0
    total = capsys.readouterr().out.splitlines()[-1].split(" | ")
    assert int(total[2]) < int(total[1]) / 10 and int(total[1]) == 2 * len(soundness.FAMILIES)


def test_the_two_oracles_agree_where_both_can_judge():
    rng, seen = np.random.default_rng(0), set()
    for _ in range(150):
        matrix = rng.integers(-rng.integers(2), 3, (rng.integers(1, 6), rng.integers(1, 9)))
        target = matrix @ (rng.poisson(0.5, matrix.shape[1]) - (rng.random(matrix.shape[1]) < 0.1))
        exact_support = find_exact_support(matrix, target)
        np.testing.assert_equal(exact_support, find_lp_support(matrix, target))
        assert compute_exact_rank(matrix) == np.linalg.matrix_rank(matrix)
        seen.add(None if exact_support is None else exact_support.all())
    assert len(seen) == 3


def test_the_exact_oracle_sees_what_floats_cannot():
    matrix, epsilon = np.array([[1, 1], [0, 1]]), Fraction(1, 10**400)
    assert find_exact_support(matrix, [1, 1 - epsilon]).all()
    assert find_exact_support(matrix, [1, 1]).tolist() == [False, True]
    assert find_exact_support(matrix, [1, 1 + epsilon]) is None


@pytest.mark.parametrize("family", ["verdict/beta", "near-boundary/ergm", "large/p1-zero"])
def test_a_wrong_verdict_is_caught_and_can_be_repeated(family, monkeypatch, capsys):
    def diagnose_as_interior(*data, diagnose=pe.diagnose, **options):
        verdict = diagnose(*data, **options)
        assert verdict.certificate.verify()
        vars(verdict)["location"] = "interior"
        return verdict

    monkeypatch.setattr(pe, "diagnose", diagnose_as_interior)
    assert soundness.main([family, "--seeds", "0:6"]) == 1
    assert soundness.main(capsys.readouterr().out.splitlines()[0].split()[2:]) == 1
