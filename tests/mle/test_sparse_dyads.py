"""The series for dyads that are almost always empty, against explicit sums over all classes."""

import numpy as np
import pytest
from oracles.assertions import check_fit, check_verdict
from oracles.dense import P1_MODELS, flatten_blocks
from oracles.networks import draw_heterogeneous_matrix

import polyergm as pe
from polyergm.mle.independent.likelihood import Likelihood
from polyergm.mle.independent.log_partition import dyads
from polyergm.mle.independent.log_partition.dyads import DyadLogPartition, DyadLogPartitionValue
from polyergm.mle.independent.log_partition.explicit import build_explicit_terms
from polyergm.models.binding.row_builders import build_all_rows


def generate_sparse_arcs(node_count, seed, intercept):
    """Return a digraph with some mutual ties. For an odd seed, node 0 sends to all others."""
    arcs = draw_heterogeneous_matrix(node_count, seed, 1.3, intercept)
    arcs |= arcs.T & draw_heterogeneous_matrix(node_count, seed + 1, 0.5, -1)
    if seed % 2:
        arcs[0, 1:] = True
    return arcs


@pytest.mark.parametrize("model", P1_MODELS[1:], ids=repr)
@pytest.mark.parametrize(("seed", "noise_scale"), [(0, 0), (1, 0.3), (2, 1), (3, 4)])
def test_series_matches_explicit_sums_within_its_error_bound(model, seed, noise_scale):
    rng = np.random.default_rng(seed)
    face = pe.diagnose(generate_sparse_arcs(250, seed, -6), model).face
    aggregated = face.aggregated_statistic
    noise = rng.normal(size=aggregated.coordinate_count) * noise_scale
    theta = model.get_start_params(aggregated) + noise
    # A shift from the receivers' parameters to the senders' does not change the distribution.
    aggregated.split_vector(theta)[0][:, :2] += [9, -9]
    term = DyadLogPartition(face, model.state_table)
    series = DyadLogPartitionValue(term, theta, use_sparse_band=True)
    assert (series._sparse_band.tiers <= 0).sum() > 10

    likelihood = Likelihood(
        face, build_explicit_terms(build_all_rows(aggregated)[0], face.direction)
    )
    expected = likelihood.evaluate_at(theta)
    expected_mean = expected.mean + likelihood.fixed_contribution
    assert (abs(series.mean - expected_mean) <= 1e-13 * series.absolute_sum).all()
    assert series.rounding_error_factor * np.finfo(float).eps > 1e-13
    vectors = rng.normal(size=(len(theta), 3))
    np.testing.assert_allclose(series.hessp(vectors), expected.hessp(vectors), atol=1e-10)
    np.testing.assert_allclose(series.compute_hessian(), expected.compute_hessian(), atol=1e-10)
    expected_log_partition = expected.log_partition + theta @ likelihood.fixed_contribution
    assert series.log_partition == pytest.approx(expected_log_partition, rel=1e-12)


@pytest.mark.parametrize("model", P1_MODELS[1:], ids=repr)
@pytest.mark.parametrize("seed", range(2))
def test_verdicts_and_fits_match_the_lp_and_dense_newton(model, seed, monkeypatch):
    monkeypatch.setattr(dyads, "_MAX_DENSE_CLASS_COUNT", 0)
    statistic = flatten_blocks(model, pe.statistic(generate_sparse_arcs(24, seed, -3.5), model))
    check_fit(model, 24, statistic, check_verdict(model, 24, statistic))
