"""Verdicts and fits for statistics that floating-point arithmetic would locate wrongly."""

import math
from fractions import Fraction

import numpy as np
import pytest

import polyergm as pe


@pytest.mark.parametrize("gap", [Fraction(1, 10**k) for k in (3, 12, 40, 400)] + [2.0**-45])
def test_point_near_a_beta_facet_is_located_exactly(gap):
    assert pe.diagnose([1 + gap, 2, 2, 1]).location == "interior"
    assert pe.diagnose([1 - gap, 2, 2, 1]).location == "outside"


@pytest.mark.parametrize("digits", [3, 8, 12, 16, 40])
def test_point_near_a_p1_facet_is_located_correctly_or_undecided(digits):
    gap, degrees = Fraction(1, 10**digits), [2] * 5

    def locate_point(mutual):
        verdict = pe.diagnose({"out_degree": degrees, "in_degree": degrees, "mutual": mutual})
        assert verdict.certificate.verify() == (verdict.location != "undecided")
        return verdict.location

    assert locate_point(5 + gap) == locate_point(-gap) == "outside"
    assert locate_point(5 - gap) in (["interior"] if digits <= 8 else ["interior", "undecided"])


def test_floats_are_read_as_simple_fractions():
    assert pe.diagnose([0.1, 0.2, 0.3]).location == "boundary"
    assert pe.diagnose(np.array([0.1, 0.2, 0.3], np.float32)).location == "boundary"
    assert pe.diagnose([1 / 7, 1 / 3, 10 / 21]).location == "boundary"
    assert pe.diagnose([Fraction(0.1), Fraction(0.2), Fraction(0.3)]).location == "interior"


def test_rounding_error_is_projected_onto_the_affine_hull_and_reported():
    rng = np.random.default_rng(0)
    probabilities = rng.random((6, 9))
    probabilities[0] = 0
    marginals = {
        "rows": probabilities.sum(axis=1) * (1 + 4e-16),
        "columns": probabilities.sum(axis=0),
    }
    verdict = pe.diagnose(marginals)
    assert (verdict.location, verdict.fixed) == ("boundary", 9)
    assert "moved onto" in verdict.summary()
    assert verdict.certificate.verify()
    assert (
        pe.diagnose({**marginals, "rows": probabilities.sum(axis=1) * (1 + 1e-9)}).location
        == "outside"
    )


def test_fractions_are_never_projected():
    half = Fraction(1, 2)
    assert pe.diagnose([half, half + Fraction(1, 10**30)]).location == "outside"


@pytest.mark.parametrize("value", [2**62, 2**63, 2**64 + 1, -(10**30), 1e308, -1e-320, 10**300])
@pytest.mark.parametrize("blocks", [("degree",), ("rows", "columns"), pe.P1("dyadic").block_names])
def test_huge_values_are_outside(value, blocks):
    verdict = pe.diagnose(dict.fromkeys(blocks, (value, 1, 1, 1)))
    assert verdict.location == "outside"
    assert verdict.certificate.verify()
    assert "In every network" in verdict.summary()


@pytest.mark.parametrize("digits", [2, 6, 10, 12, 14, 15, 16, 20, 40])
def test_fit_near_a_facet_is_accurate_or_raises(digits):
    gap = Fraction(1, 10**digits)
    # Each has a tie whose probability is known exactly, and within the gap of 0 or 1.
    cases = [([1 + gap, 2 - gap, 2 - gap, 1 + gap], None), ([4 - 4 * gap] + [2] * 4, 1 - gap)]
    for degrees, hub_probability in cases:
        try:
            beta = pe.fit(degrees).params["degree"]
        except pe.ConvergenceError:
            assert digits > 12
            continue
        expected = -math.log(gap) if hub_probability else math.log(gap)
        assert (beta[0] + beta[1 if hub_probability else 3]) == pytest.approx(expected, abs=0.05)


def test_a_tiny_degree_keeps_its_relative_accuracy():
    fit = pe.fit([1e-100, 1.5, 1.5, 1.5, 1.5])
    assert fit.params["degree"][0] == pytest.approx(np.log(1e-100 / 4), rel=1e-12)


def test_projection_onto_the_affine_hull_keeps_the_face():
    rng = np.random.default_rng(0)
    for _ in range(20):
        one_way, mutual = rng.random((2, 5, 5)) * (1 - np.eye(5)) / 6
        one_way[0] = 0
        mutual = (mutual + mutual.T).sum(axis=1)
        out_degree = one_way.sum(axis=1) + mutual
        in_degree = one_way.sum(axis=0) + mutual
        verdict = pe.diagnose({"out_degree": out_degree, "in_degree": in_degree, "mutual": mutual})
        assert verdict.face.states(0, 1) == ("null", "backward", "mutual")


def test_start_with_a_small_residual_is_still_refined():
    gap = Fraction(1, 10**11)
    fit = pe.fit([2 - gap, 2 - 3 * gap / 2, 2 - 3 * gap / 2])
    assert fit.state_probabilities(1, 2)["absent"] == pytest.approx(1e-11, rel=1e-3, abs=0)
