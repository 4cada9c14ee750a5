"""The hypergraph β models: their log-partition function, inputs, fits and samples."""

import json
from collections import Counter
from decimal import Decimal, localcontext
from itertools import combinations
from math import comb

import numpy as np
import pytest
import xgi

import polyergm as pe
from polyergm.geometry.general_face import GeneralFace
from polyergm.geometry.support_function import count_subsets_by_score
from polyergm.mle.independent.log_partition import hyperedges
from polyergm.mle.independent.log_partition.explicit import ExplicitLogPartition
from polyergm.mle.independent.log_partition.hyperedges import (
    HyperedgeLogPartition,
    HyperedgeLogPartitionValue,
)
from polyergm.models.binding.aggregated_statistic import AggregatedStatistic
from polyergm.models.binding.row_builders import build_default_rows
from polyergm.models.sufficient_statistic import load_statistic

EDGES = [("a", "b", "c"), ("b", "c", "d"), ("a", "d"), ("c", "d", "e")]


def build_face(sizes, size, direction=None):
    degree = np.repeat(np.arange(1, len(sizes) + 1), sizes)
    aggregated = AggregatedStatistic.from_statistic(
        *load_statistic(degree, pe.HypergraphBeta([size]))
    )
    return GeneralFace(
        aggregated, np.zeros(len(sizes), int) if direction is None else np.array(direction)
    )


def evaluate_log_partition(face, theta):
    return HyperedgeLogPartitionValue(
        HyperedgeLogPartition(face, face.bound_model.unit_sets[0]), theta
    )


@pytest.mark.parametrize(
    ("size", "class_size"), [(1, 5), (3, 4), (5, 2000), (12, 6), (24, 9), (24, 300)]
)
@pytest.mark.parametrize("max_logit", [-30, -3, 0.05, 2, 8])
@pytest.mark.parametrize("direction", [None, [0, 0, -1, 1, 0]])
def test_contour_integral_matches_explicit_sums(size, class_size, max_logit, direction):
    rng = np.random.default_rng(size)
    sizes = np.array([class_size, 1, class_size, 2, class_size])
    face, theta = build_face(sizes, size, direction), rng.normal(size=5)
    theta += (max_logit - np.sort(np.repeat(theta, sizes))[-size:].sum()) / size
    rows = build_default_rows(face.aggregated_statistic, face.bound_model.unit_sets[0])
    exact = ExplicitLogPartition(rows, rows.get_face_states(face.direction)).evaluate_at(theta)
    evaluation = evaluate_log_partition(face, theta)
    error = np.abs(evaluation.mean - exact.mean)
    error_bound = np.finfo(float).eps * evaluation.rounding_error_factor * evaluation.absolute_sum
    assert (error <= error_bound).all()
    np.testing.assert_allclose(evaluation.mean, exact.mean, rtol=1e-10)
    np.testing.assert_allclose(evaluation.log_partition, exact.log_partition, rtol=1e-10)
    hessian = exact.compute_hessian() @ np.eye(5)
    for actual in (evaluation.compute_hessian(), evaluation.hessp(np.eye(5))):
        np.testing.assert_allclose(actual, hessian, rtol=1e-8, atol=1e-12 * hessian.max())
    np.testing.assert_allclose(
        evaluation.hessian_diagonal_blocks[0], exact.hessian_diagonal_blocks[0], rtol=1e-8
    )


def compute_total_degree_in_decimal(theta, sizes, size, abscissa):
    """Return the total degree by a contour integral along Re z = `abscissa`, in Decimal."""

    def multiply_complex(a, b):
        return a[0] * b[0] - a[1] * b[1], a[0] * b[1] + a[1] * b[0]

    def exp_complex(x, y):
        term, total = (Decimal(1), Decimal(0)), [Decimal(0), Decimal(0)]
        for k in range(1, 40):
            total = [total[0] + term[0], total[1] + term[1]]
            term = multiply_complex(term, (x / 1024 / k, y / 1024 / k))
        for _ in range(10):
            total = multiply_complex(total, total)
        return total

    def sum_over_subsets(x, y):
        product = [(Decimal(1), Decimal(0))] + [(Decimal(0), Decimal(0))] * size
        for value, count in zip(map(Decimal, theta), sizes, strict=True):
            weight = exp_complex(x * value, y * value)
            for _ in range(count):
                shifted = [(0, 0), *(multiply_complex(weight, term) for term in product)]
                product = [
                    (p[0] + q[0], p[1] + q[1]) for p, q in zip(product, shifted, strict=False)
                ]
        return product[size]

    pi, step = Decimal("3.141592653589793238462643383279502884197169399375"), Decimal(1) / 25
    total = sum_over_subsets(Decimal(1), Decimal(0))[0]
    for k in range(350):
        # sin(πz) = (exp(iπz) - exp(-iπz)) / 2i, at z = abscissa + i k step.
        positive = exp_complex(-pi * k * step, pi * abscissa)
        negative = exp_complex(pi * k * step, -pi * abscissa)
        sine = (positive[1] - negative[1]) / 2, (negative[0] - positive[0]) / 2
        numerator = multiply_complex(sum_over_subsets(abscissa, k * step), (sine[0], -sine[1]))
        term = numerator[0] / (sine[0] ** 2 + sine[1] ** 2)
        total += step * term / (1 if k else 2)
    return size * total


def test_contour_integral_matches_another_contour_in_higher_precision():
    theta, sizes = np.linspace(-6, 1.2, 30), [2] * 30
    with localcontext(prec=60):
        expected = compute_total_degree_in_decimal(theta, sizes, 24, Decimal("1.25"))
    assert evaluate_log_partition(build_face(sizes, 24), theta).mean.sum() == pytest.approx(
        float(expected), rel=1e-12
    )


def test_explicit_sums_are_the_fallback_when_no_contour_is_accurate():
    face, theta = build_face([6, 10**5], 6), np.array([9.0, -40.0])
    evaluation = HyperedgeLogPartition(face, face.bound_model.unit_sets[0]).evaluate_at(theta)
    logits = [9 * k - 40 * (6 - k) for k in range(7)]
    expected_degree = sum(
        (6 - k) * comb(6, k) * comb(10**5, 6 - k) / (1 + np.exp(-s)) for k, s in enumerate(logits)
    )
    assert evaluation.mean[1] == pytest.approx(expected_degree, rel=1e-10)


def test_generating_function_matches_enumeration():
    levels, sizes = np.array([3, -1, 0, -2]), np.array([2, 4, 1, 3])
    for size, counts in enumerate(count_subsets_by_score(levels, sizes, 6)):
        assert counts == Counter(map(sum, combinations(np.repeat(levels, sizes).tolist(), size)))


@pytest.mark.parametrize("layered", [False, True])
def test_large_hyperedges_match_their_degrees(layered, monkeypatch):
    monkeypatch.setattr(hyperedges, "_MAX_EXPLICIT_ENDPOINTS", 0)
    rng = np.random.default_rng(0)
    weights = rng.pareto(1.5, 400) + 1
    sizes = np.minimum(rng.geometric(0.2, 600) + 1, 24)
    edges = {frozenset(rng.choice(400, k, False, weights / weights.sum()).tolist()) for k in sizes}
    fit = pe.fit(list(edges), pe.HypergraphBeta(layered=layered), extended=True, nodes=range(400))
    assert max(fit.model.sizes) == 24
    assert fit.verdict.certificate.verify()
    for block, observed in fit.verdict.statistic.items():
        assert np.abs(fit.expected[block] - observed).max() < 1e-8


def test_size_two_is_the_beta_model():
    degree = [1, 2, 2, 3, 4, 2, 0]
    graph_fit, hypergraph_fit = (
        pe.fit(degree, m, extended=True) for m in (pe.Beta(), pe.HypergraphBeta([2]))
    )
    np.testing.assert_allclose(
        hypergraph_fit.params["degree"], graph_fit.params["degree"], atol=1e-10
    )
    np.testing.assert_allclose(
        hypergraph_fit.stderr["degree"], graph_fit.stderr["degree"], atol=1e-10
    )


def test_every_input_format_gives_the_same_hypergraph(write):
    hif = {"incidences": [{"edge": k, "node": v} for k, e in enumerate(EDGES) for v in e]}
    table = "edge,node\n" + "".join(f"e{k},{v}\n" for k, e in enumerate(EDGES) for v in e)
    separators = [(",", "\n"), (" ", "\r\n"), ("; ", "\n\n")]
    sources = [EDGES, list(map(set, EDGES)), xgi.Hypergraph(EDGES), hif]
    sources += [write(json.dumps(hif), "h.json"), write(table, "table.csv")]
    for index, (delimiter, newline) in enumerate(separators):
        sources.append(write(newline.join(map(delimiter.join, EDGES)), f"{index}.txt"))
    for source in sources:
        assert pe.statistic(source, pe.HypergraphBeta([2, 3], layered=True)).to_dict() == {
            "degree_2": {"a": 1, "b": 0, "c": 0, "d": 1, "e": 0},
            "degree_3": {"a": 1, "b": 2, "c": 3, "d": 2, "e": 1},
        }


def test_isolates_are_kept_and_the_default_model_has_the_observed_sizes():
    hypergraph = xgi.Hypergraph(EDGES)
    hypergraph.add_node("alone")
    verdict = pe.diagnose(hypergraph)
    assert verdict.model == pe.HypergraphBeta([2, 3])
    assert "alone is in no hyperedge" in verdict.summary()
    saved = pe.read(json.loads(json.dumps(pe.read(hypergraph).to_dict())))
    assert (saved.nodes, saved.edges) == (verdict.nodes, pe.read(hypergraph).edges)


def test_other_sizes_are_refused_until_selected():
    with pytest.raises(pe.InputError, match=r"1 hyperedge of size 2.*sizes="):
        pe.diagnose(EDGES, pe.HypergraphBeta([3]))
    verdict = pe.diagnose(pe.read(EDGES, sizes=[3]), pe.HypergraphBeta([3]))
    assert verdict.statistic["degree"].tolist() == [1, 2, 3, 2, 1]
    assert "c is in every hyperedge" in verdict.summary()
    assert "Left out 1 hyperedge" in verdict.summary()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: pe.HypergraphBeta([0]), "integers >= 1, got 0"),
        (lambda: pe.HypergraphBeta([]), "at least one"),
        (lambda: pe.HypergraphBeta(range(2, 10**12)), "limit"),
        (lambda: pe.diagnose([1, 1, 1], pe.HypergraphBeta()), "sizes="),
        (lambda: pe.diagnose([("a", "a", "b")], pe.HypergraphBeta()), "twice"),
        (lambda: pe.diagnose(xgi.Hypergraph(EDGES), pe.Beta()), "a hypergraph"),
        (
            lambda: pe.diagnose(EDGES, pe.HypergraphBeta(forbidden=[("d", "a")])),
            "forbidden tie a-d",
        ),
        (lambda: pe.diagnose(EDGES, pe.HypergraphBeta(missing=[("a",)])), "sets of 1 nodes"),
        (lambda: pe.fit(EDGES, pe.HypergraphBeta(), extended=True).probability("a"), "not 1"),
    ],
)
def test_invalid_input_is_refused(call, message):
    with pytest.raises(pe.InputError, match=message):
        call()


@pytest.mark.parametrize("shift", [-1.5, 0.8])
def test_sampled_hyperedge_frequencies_match_their_probabilities(shift):
    theta, forbidden_edge = np.array([-2, -1, -1, 0, 0.5, 1, 2.5]) + shift, (0, 5, 6)
    model = pe.HypergraphBeta([2, 3, 5], forbidden=[forbidden_edge])
    edge_counts = Counter(e for h in pe.simulate(model, theta, 1500, rng=0) for e in h.edges)
    assert forbidden_edge not in edge_counts
    for edge in (e for k in model.sizes for e in combinations(range(7), k) if e != forbidden_edge):
        p = 1 / (1 + np.exp(-theta[list(edge)].sum()))
        assert abs(edge_counts[edge] - 1500 * p) < 4.5 * np.sqrt(1500 * p * (1 - p)) + 2


def test_draws_from_a_face_stay_on_it():
    edges = [(0, 1, 2), (0, 3, 4), (0, 1, 4), (0, 2, 5), (0, 3, 5), (0, 1, 5), (0, 1, 3)]
    fit = pe.fit(edges, pe.HypergraphBeta([3]), extended=True, nodes=range(7))
    draws = fit.sample(400, rng=0)
    assert all(0 in edge and 6 not in edge for h in draws for edge in h.edges)
    assert all((0, 1, 2) in h.edges for h in draws) == (fit.probability({0, 1, 2}) == 1)
    mean = pe.statistic(draws, fit.model)["degree"] / 400
    np.testing.assert_allclose(mean, fit.expected["degree"], atol=0.25)
