"""Verdicts and fits with forbidden pairs, covariates and hyperedges, against linear programs."""

from itertools import combinations_with_replacement, product

import numpy as np
import pytest
from oracles.assertions import check_case
from oracles.cases import CASE_FACTORIES, Case, draw_hypergraph_case
from oracles.dense import build_dense_design, split_into_blocks
from oracles.soundness_cases import check_random_fit

import polyergm as pe
from polyergm.mle.independent import interior_certificate, likelihood_factory


def check_random_cases(name, seeds, max_size):
    """Check one random case for each seed, and return the distinct locations."""
    return {check_random_fit(name, np.random.default_rng(seed), max_size) for seed in seeds}


@pytest.mark.parametrize("name", CASE_FACTORIES)
def test_random_cases_match_the_oracles(name):
    assert len(check_random_cases(name, range(40), max_size=9)) == 3


@pytest.mark.parametrize("name", [name for name in CASE_FACTORIES if name != "cells"])
def test_methods_for_large_inputs_match_the_oracles(name, monkeypatch):
    monkeypatch.setattr(likelihood_factory, "MAX_EXPLICIT_ENDPOINTS", -1)
    monkeypatch.setattr(likelihood_factory, "_MAX_OVERRIDE_FRACTION", 0.6)
    monkeypatch.setattr(interior_certificate, "_MAX_UNPIVOTED_COORDINATES", 0)
    assert len(check_random_cases(name, range(100, 120), max_size=14)) > 1


@pytest.mark.parametrize(
    ("node_count", "sizes"), [(3, [3]), (4, [3]), (5, [3]), (5, [4]), (4, [2, 3])]
)
def test_every_small_hypergraph_degree_sequence_matches_the_lp(node_count, sizes):
    case = draw_hypergraph_case(None, node_count, sizes, False, exceptions=False)
    max_degree = int(case.vectors[:, 1, 0].sum())
    sequences = combinations_with_replacement(range(max_degree + 1), node_count)
    faces = [check_case(case, degrees) for degrees in sequences]
    assert any(face_states is None for face_states in faces)


def test_every_degree_sequence_with_forbidden_pairs_matches_the_lp():
    """The cases have four nodes, and the sets of forbidden pairs are distinct up to symmetry."""
    dyads, _, vectors = build_dense_design(pe.Beta(), 4)
    index_sets = [[0], [0, 1], [0, 5], [0, 1, 2], [0, 1, 3], [0, 3, 5], [0, 2, 3, 5], [0, 1, 2, 3]]
    for forbidden_indices in index_sets:
        allowed = np.ones((6, 2), bool)
        allowed[forbidden_indices, 1] = False
        model = pe.Beta(forbidden=[dyads[index] for index in forbidden_indices])
        case = Case(
            model,
            dyads,
            vectors,
            lambda degrees: split_into_blocks(pe.Beta(), 4, degrees),
            4,
            allowed,
        )
        max_degrees = (vectors[:, 1] * allowed[:, 1:]).sum(axis=0).astype(int)
        for degrees in product(*(range(max_degree + 1) for max_degree in max_degrees)):
            check_case(case, degrees)
