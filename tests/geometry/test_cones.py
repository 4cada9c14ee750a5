"""Exact facial reduction of random cones, against a linear program."""

import numpy as np
import pytest
from oracles.dense import find_lp_support
from oracles.simplex import compute_exact_rank

from polyergm.geometry.cones import Cone


def iter_generator_matrices(rng, count):
    """Yield small integer matrices, often with a low rank, zero rows and opposite rows."""
    for _ in range(count):
        column_count, rank = rng.integers(1, 6, 2)
        factors = rng.integers(-1, 3, (rng.integers(1, 9), rank))
        generators = factors @ rng.integers(-2, 3, (rank, column_count))
        yield np.vstack([generators, -generators[: rng.integers(3)]])


def scale_columns(values, base):
    """Multiply column k by `base`**k, which preserves the faces of a cone."""
    return values.astype(object) * np.array([base**k for k in range(values.shape[-1])], object)


@pytest.mark.parametrize("base", [1, 2**31 - 1, 10**90 + 1], ids=["small", "int64", "huge"])
def test_lineality_matches_linear_program(base):
    outcomes = set()
    for unscaled in iter_generator_matrices(np.random.default_rng(0), 60):
        expected_mask = find_lp_support(unscaled.T, np.zeros(unscaled.shape[1]))
        generators = scale_columns(unscaled, base)
        lineality = Cone(generators).find_lineality()
        assert lineality.mask.tolist() == expected_mask.tolist()
        scores = generators @ np.array(lineality.direction, object)
        assert np.sign(scores).tolist() == (expected_mask - 1).tolist()
        normals = np.array(lineality.normals, object).reshape(-1, unscaled.shape[1])
        assert not (generators[expected_mask] @ normals.T).any()
        assert not len(normals) or compute_exact_rank(normals) == len(normals)
        assert lineality.dimension == np.linalg.matrix_rank(unscaled * expected_mask[:, None])
        if lineality.dimension:
            spanning = unscaled[lineality.spanning_indices]
            assert np.linalg.matrix_rank(spanning) == lineality.dimension
            assert find_lp_support(spanning.T, np.zeros(unscaled.shape[1])).all()
        outcomes.add((expected_mask.any(), expected_mask.all()))
    assert len(outcomes) == 3


@pytest.mark.parametrize("base", [1, 10**30], ids=["small", "huge"])
def test_decomposition_matches_linear_program(base):
    rng, outcomes = np.random.default_rng(1), set()
    for unscaled in iter_generator_matrices(rng, 60):
        unscaled_vector = rng.integers(-1, 3, len(unscaled)) @ unscaled
        generators, vector = scale_columns(unscaled, base), scale_columns(unscaled_vector, base)
        normal, weights = Cone(generators).decompose_vector(vector.tolist())
        assert (normal is None) == (find_lp_support(unscaled.T, unscaled_vector) is not None)
        if normal is None:
            assert all(weight > 0 for weight in weights.values())
            assert (sum(generators[k] * weight for k, weight in weights.items()) == vector).all()
        else:
            normal = np.array(normal, object)
            assert (generators @ normal).max() <= 0 < vector @ normal
        outcomes.add(normal is None)
    assert len(outcomes) == 2
