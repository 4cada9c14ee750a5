"""Verdicts of the degree models, against a linear program over all states of all dyads."""

from collections import Counter
from itertools import combinations_with_replacement, permutations, product
from math import factorial, prod

import numpy as np
import pytest
from oracles.assertions import check_verdict
from oracles.dense import MODELS, P1_MODELS, build_dense_design, draw_random_case, flatten_blocks
from oracles.networks import (
    adapt_to_model,
    draw_hierarchical_matrix,
    draw_near_threshold_matrix,
    draw_nested_matrix,
)

import polyergm as pe
from polyergm.geometry.general_face import GeneralFace
from polyergm.mle.independent.interior_certificate import verify_floored_interior
from polyergm.mle.independent.likelihood_factory import build_likelihood


def count_distinct_permutations(items):
    return factorial(len(items)) // prod(map(factorial, Counter(items).values()))


def count_networks_by_statistic(model, node_count):
    """Return the number of networks that have each realizable statistic."""
    vectors = build_dense_design(model, node_count)[2].astype(int)
    counts = Counter({(0,) * vectors.shape[2]: 1})
    for state_vectors in vectors:
        next_counts = Counter()
        for statistic, count in counts.items():
            for next_statistic in (state_vectors + statistic).tolist():
                next_counts[tuple(next_statistic)] += count
        counts = next_counts
    return counts


@pytest.mark.parametrize(
    ("node_count", "expected_interior_count"),
    [(0, 1), (1, 1), (2, 0), (3, 0), (4, 2), (5, 51), (6, 988), (7, 20050)],
)
def test_every_degree_sequence_matches_the_lp(node_count, expected_interior_count):
    rng = np.random.default_rng(node_count)
    interior_count = 0
    for degrees in combinations_with_replacement(range(node_count), node_count):
        face_states = check_verdict(pe.Beta(), node_count, rng.permutation(degrees))
        if face_states is not None and face_states.all() and sum(degrees) % 2 == 0:
            interior_count += count_distinct_permutations(degrees)
    assert interior_count == expected_interior_count


@pytest.mark.parametrize(
    ("reciprocity", "node_count", "expected_census"),
    [
        ("zero", 3, (63, 1, 2)),
        ("constant", 3, (63, 0, 0)),
        ("dyadic", 3, (63, 0, 0)),
        ("zero", 4, (2656, 64, 426)),
        ("constant", 4, (3150, 48, 96)),
        ("dyadic", 4, (3550, 0, 0)),
    ],
)
def test_every_realizable_p1_statistic_matches_the_lp(reciprocity, node_count, expected_census):
    model = pe.P1(reciprocity)
    network_counts = count_networks_by_statistic(model, node_count)
    is_interior_by_orbit = {}
    interior_statistic_count = interior_network_count = 0
    for statistic, network_count in network_counts.items():
        scalar_offset = len(statistic) // node_count * node_count
        node_values = sorted(statistic[node:scalar_offset:node_count] for node in range(node_count))
        orbit = (*node_values, statistic[scalar_offset:])
        if orbit not in is_interior_by_orbit:
            is_interior_by_orbit[orbit] = check_verdict(
                model, node_count, np.array(statistic)
            ).all()
        if is_interior_by_orbit[orbit]:
            interior_statistic_count += 1
            interior_network_count += network_count
    census = len(network_counts), interior_statistic_count, interior_network_count
    assert census == expected_census


@pytest.mark.parametrize("model", P1_MODELS, ids=repr)
@pytest.mark.parametrize("node_count", [0, 1, 2, 3])
def test_every_balanced_p1_lattice_point_matches_the_lp(model, node_count):
    block_count = len(model.node_blocks)
    node_values = product(range(max(node_count, 2)), repeat=block_count)
    for nodes in combinations_with_replacement(node_values, node_count):
        blocks = np.array(nodes, int).reshape(node_count, block_count).T
        if node_count < 3 or blocks[0].sum() == blocks[1].sum():
            for scalars in product(range(node_count + 1), repeat=len(model.scalar_blocks)):
                check_verdict(model, node_count, np.array([*blocks.ravel(), *scalars]))


@pytest.mark.parametrize("shape", [(0, 0), (0, 2), (2, 0), (1, 1), (1, 3), (2, 2), (3, 4)], ids=str)
def test_every_pair_of_bipartite_margins_matches_the_lp(shape):
    row_count, column_count = shape
    for row_sums, column_sums in product(
        combinations_with_replacement(range(column_count + 1), row_count),
        combinations_with_replacement(range(row_count + 1), column_count),
    ):
        if abs(sum(row_sums) - sum(column_sums)) <= 1:
            check_verdict(pe.Bipartite(), shape, np.array(row_sums + column_sums))


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_random_statistics_match_the_lp(model):
    locations = set()
    for seed in range(150):
        face_states = check_verdict(
            model, *draw_random_case(model, np.random.default_rng(seed), 10)
        )
        if face_states is None:
            locations.add("outside")
        else:
            locations.add("interior" if face_states.all() else "boundary")
    assert len(locations) == 3


@pytest.mark.parametrize("model", MODELS, ids=repr)
@pytest.mark.parametrize(
    "matrix",
    [draw_nested_matrix(8, 3, 0), draw_near_threshold_matrix(24, 2, 1)],
    ids=["nested", "near threshold"],
)
def test_deeply_nested_faces_match_the_lp(model, matrix):
    statistic = pe.statistic(adapt_to_model(matrix, model), model)
    shape = matrix.shape if model.kind == "bipartite" else len(matrix)
    assert check_verdict(model, shape, flatten_blocks(model, statistic)) is not None


def test_fractional_directed_degrees_match_the_lp():
    """Without self-loops, the tightest inequality need not take the largest out-degrees."""
    model = pe.P1("zero")
    arc_vectors = build_dense_design(model, 4)[2][:, 1:3]
    rng = np.random.default_rng(0)
    for _ in range(150):
        arc_weights = rng.choice([0, 0.25, 0.5, 1], size=(6, 2), p=[0.4, 0.1, 0.1, 0.4])
        statistic = np.einsum("ds,dsk->k", arc_weights, arc_vectors)
        assert check_verdict(model, 4, statistic) is not None


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_verdict_does_not_depend_on_node_order(model):
    matrix = adapt_to_model(draw_nested_matrix(5, 3, 2), model)
    order = np.random.default_rng(0).permutation(15)
    original = pe.diagnose(matrix, model)
    permuted = pe.diagnose(matrix[order][:, order], model)
    assert original.fixed == permuted.fixed
    for tail, head in permutations(range(15), 2):
        assert permuted.face.states(tail, head) == original.face.states(order[tail], order[head])


@pytest.mark.parametrize("seed", [22, 25])
def test_face_that_no_newton_step_exposes_matches_the_lp(seed):
    model = pe.P1("dyadic")
    check_verdict(
        model,
        25,
        flatten_blocks(model, pe.statistic(draw_hierarchical_matrix(25, seed, 15), model)),
    )


def test_floored_certificate_proves_the_smallest_face_and_no_larger_one():
    model = pe.P1("dyadic")
    for seed in range(8):
        assert pe.diagnose(draw_hierarchical_matrix(100, seed, 20), model).certificate.verify()
    for seed in range(20):
        reduction = pe.diagnose(draw_hierarchical_matrix(8, seed, 1), model).reduction
        face = reduction.face
        full_polytope = GeneralFace(face.aggregated_statistic, 0 * face.direction)
        if reduction.witness is not None:
            assert verify_floored_interior(reduction.witness)
            theta = reduction.witness.theta + 30 * face.direction
            evaluation = build_likelihood(full_polytope).evaluate_at(theta)
            assert verify_floored_interior(evaluation) == (reduction.location == "interior")
