"""Markov and Graver bases have the known moves, each once and exactly."""

import shutil

import numpy as np
import pytest

import polyergm as pe


@pytest.mark.parametrize("reciprocity", ["zero", "constant", "dyadic"])
def test_only_simple_p1_move_on_three_nodes_reverses_a_triangle(reciprocity):
    (move,) = pe.markov_basis(pe.P1(reciprocity), 3, simple=True)
    assert {state for _, _, state in [*move.add, *move.remove]} == {"forward", "backward"}
    assert len(move.add) == 3


def test_beta_bases_have_the_known_moves():
    markov = pe.markov_basis(pe.Beta(), 5)
    graver = pe.graver_basis(pe.Beta(), 5)
    # The Markov basis has two swaps for each four nodes. The Graver basis has all four-cycles, and
    # each pair of triangles that share one node.
    assert (len(markov), len(graver), len(graver.simple())) == (10, 30, 30)
    design = pe.design_matrix(pe.Beta(), 5).toarray()
    assert not (design @ np.array([move.vector for move in graver]).T).any()
    assert markov[0].binomial.count("x[") == 4


def test_markov_basis_without_three_way_interaction_has_81_moves():
    model = pe.LogLinear.hierarchical((3, 3, 3), [(0, 1), (0, 2), (1, 2)])
    assert len(pe.markov_basis(model)) == 81


@pytest.mark.parametrize("compute_basis", [pe.markov_basis, pe.graver_basis])
@pytest.mark.parametrize(
    ("design", "expected"),
    [
        ([[1, 0, 1]], [(0, 1, 0), (1, 0, -1)]),
        ([[2, 0, 0, 2]], [(0, 0, 1, 0), (0, 1, 0, 0), (1, 0, 0, -1)]),
        ([[0, 0]], [(0, 1), (1, 0)]),
        ([[1, -1, 0]], [(0, 0, 1), (1, 1, 0)]),
        ([[1, 1, 2, 2], [0, 0, 1, 1]], [(0, 0, 1, -1), (1, -1, 0, 0)]),
    ],
)
def test_zero_and_repeated_columns_give_each_move_once(compute_basis, design, expected):
    basis = compute_basis(pe.LogLinear(design, family="bernoulli"))
    vectors = [max(move.vector, tuple(-value for value in move.vector)) for move in basis]
    assert sorted(vectors) == expected


@pytest.mark.parametrize("compute_basis", [pe.markov_basis, pe.graver_basis])
def test_large_entries_are_exact(compute_basis):
    (move,) = compute_basis(pe.LogLinear([[100_000, 1, 0], [0, 100_000, 1]], family="bernoulli"))
    assert move.vector in [(1, -100_000, 10**10), (-1, 100_000, -(10**10))]
    with pytest.raises(pe.LimitError):
        compute_basis(pe.LogLinear([[2**53 + 1, 2**53]]))


def test_missing_4ti2_error_says_how_to_install_it(monkeypatch):
    monkeypatch.setattr(shutil, "which", lambda name: None)
    with pytest.raises(pe.MissingExtra, match="install 4ti2"):
        pe.markov_basis(pe.Beta(), 4)
