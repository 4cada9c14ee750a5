"""The signs of diverging coefficients, against cddlib's exact rays of the recession cone."""

from fractions import Fraction

import cdd
import cdd.gmp
import numpy as np
import pytest

import polyergm as pe
from polyergm.geometry.sign_prover import SignProver


def compute_limits(design, ties):
    """Return 0, ±inf or NaN for each column of `design`, from the generators of the cone."""
    rows = [[0, *(row if tie else -row)] for row, tie in zip(design, ties, strict=True)]
    matrix = cdd.gmp.matrix_from_array(rows, rep_type=cdd.RepType.INEQUALITY)
    generators = cdd.gmp.copy_generators(cdd.gmp.polyhedron_from_matrix(matrix))
    rays = np.array(generators.array, object)[:, 1:]
    rays = np.vstack([rays, -rays[list(generators.lin_set)]])
    has_positive = (rays > 0).any(axis=0)
    has_negative = (rays < 0).any(axis=0)
    return np.select(
        [has_positive & has_negative, has_positive, has_negative], [np.nan, np.inf, -np.inf], 0
    )


@pytest.mark.parametrize("has_solver", [True, False])
@pytest.mark.parametrize("seed", range(12))
def test_signs_are_exact_with_a_high_precision_covariate(seed, has_solver, monkeypatch):
    if not has_solver:
        monkeypatch.setattr(SignProver, "_propose_supports", lambda self, target: iter(()))
    rng = np.random.default_rng(seed)
    groups = rng.permutation(np.arange(10) % 3)
    # Logarithms of small integers are within rounding error of many linear relations.
    weights = np.log(rng.integers(1, 13, (7, 3))).round(12)
    design = np.array(
        [
            [
                1,
                int(row_group == column_group),
                Fraction(str(weights[i, j])),
                *(int(row_group == k) + int(column_group == k) for k in (1, 2)),
            ]
            for i, row_group in enumerate(groups[:7])
            for j, column_group in enumerate(groups[7:])
        ],
        object,
    )
    scores = design.astype(float) @ (rng.normal(size=5) * [0, 3, 1, 2, 2])
    ties = scores > np.median(scores)
    model = pe.ERGM(
        "edges + nodematch('g') + edgecov('w') + nodefactor('g')", covariates={"w": weights}
    )
    network = pe.Network.from_biadjacency(ties.reshape(7, 3).astype(int))
    fit = pe.fit([network] * 2, model, attributes={"g": groups}, extended=True)
    assert fit.verdict.fixed == len(ties)
    expected = compute_limits(design, ties)
    limits = np.hstack(list(fit.params.values()))
    identified = np.hstack(list(fit.identified.values()))
    np.testing.assert_array_equal(np.where(identified, limits, np.nan), expected)
