"""Newton's method on objectives other than the likelihood, and with fixed coordinates."""

import numpy as np
import pytest
from oracles.dense import build_dense_design
from scipy.optimize import minimize

import polyergm as pe
from polyergm.mle.independent.likelihood_factory import build_likelihood
from polyergm.mle.independent.newton import maximize_objective


class RidgePoissonObjective:
    """The log-likelihood of a Poisson regression, minus ‖θ‖² / 2."""

    def __init__(self, matrix, counts):
        self.matrix = matrix
        self.counts = counts
        self.multiplicities = np.ones(matrix.shape[1])
        self.max_row_norm = np.abs(matrix).sum(axis=1).max()

    def evaluate_at(self, theta):
        return RidgePoissonEvaluation(self.matrix, self.counts, theta)


class RidgePoissonEvaluation:
    block_shape = (0, 0)
    nonzero_count = np.inf
    is_sparse = False

    def __init__(self, matrix, counts, theta):
        means = np.exp(matrix @ theta)
        self.theta = theta
        self.value = counts @ matrix @ theta - means.sum() - theta @ theta / 2
        self.value_scale = abs(self.value) + means.sum()
        self.gradient = matrix.T @ (counts - means) - theta
        self.gradient_scale = np.abs(matrix).T @ (counts + means) + np.abs(theta)
        self.hessian = matrix.T @ (means[:, None] * matrix) + np.eye(len(theta))
        self.hessian_diagonal_blocks = np.empty((0, 0, 0)), self.hessian.diagonal()

    def hessp(self, vectors):
        return self.hessian @ vectors

    def compute_hessian(self, allow_sparse=False):
        return self.hessian


def build_ridge_objective(coordinate_count):
    rng = np.random.default_rng(0)
    matrix = rng.normal(size=(300, coordinate_count)) / coordinate_count**0.5
    return RidgePoissonObjective(matrix, rng.poisson(3, len(matrix)))


@pytest.mark.parametrize("coordinate_count", [5, 120], ids=["direct", "conjugate gradients"])
@pytest.mark.parametrize("fixed_count", [0, 2])
def test_penalized_objective_is_maximized_over_free_coordinates(coordinate_count, fixed_count):
    objective = build_ridge_objective(coordinate_count)
    free_mask = np.arange(coordinate_count) >= fixed_count
    maximum = maximize_objective(objective, np.full(coordinate_count, 0.5), free_mask)
    assert (maximum.theta[~free_mask] == 0.5).all()
    # The objective is strictly concave, so a stationary point is the maximum.
    np.testing.assert_allclose(maximum.gradient[free_mask], 0, atol=1e-10)


def test_start_is_returned_if_no_coordinate_is_free():
    maximum = maximize_objective(build_ridge_objective(3), np.ones(3), np.zeros(3, bool))
    assert maximum.theta.tolist() == [1, 1, 1]


def test_profile_likelihood_matches_a_dense_optimizer():
    degrees = np.array([1, 1.5, 2, 2.5, 3, 3.5])
    likelihood = build_likelihood(pe.diagnose(degrees).face)
    node_to_class = likelihood.face.aggregated_statistic.node_to_class
    is_fixed = np.arange(6) == node_to_class[0]
    profile = maximize_objective(likelihood, np.where(is_fixed, 0.7, 0), ~is_fixed)

    incidence = build_dense_design(pe.Beta(), 6)[2][:, 1]

    def compute_negative_loglik(free_params):
        theta = np.append(0.7, free_params)
        return np.logaddexp(0, incidence @ theta).sum() - theta @ degrees

    expected = minimize(compute_negative_loglik, np.zeros(5))
    np.testing.assert_allclose(profile.theta[node_to_class], [0.7, *expected.x], atol=1e-4)
    assert profile.value == pytest.approx(-expected.fun, abs=1e-8)
    assert profile.value < pe.fit(degrees).loglik
