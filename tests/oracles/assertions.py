"""Comparisons of polyergm's answers with the oracles'."""

from collections import Counter

import numpy as np
from scipy.linalg import orth

import polyergm as pe
from oracles.cases import build_homogeneous_case
from oracles.dense import (
    compute_cone_limit,
    compute_state_differences,
    find_lp_face,
    find_lp_support,
    fit_dense_model,
    is_p1,
)
from oracles.simplex import compute_exact_rank, find_exact_support, to_exact_array


class Undecided(Exception):
    """polyergm has declined to answer, which is not a wrong answer."""


def get_dyad_labels(n, dyad):
    """A dyad's labels. Unlabelled columns count from 0, as rows do."""
    return (dyad[0], dyad[1] - n[0]) if isinstance(n, tuple) else dyad


def concatenate_blocks(blocks, statistic, dtype=float):
    """Blocks in a row, in the order of a statistic's."""
    return np.hstack([np.array(blocks[name], dtype) for name in statistic.numerators])


def diagnose_and_verify(data, t, model, **options):
    """The verdict, and the exact statistic that it is about. Only floats may have been moved."""
    verdict = pe.diagnose(data, model, **options)
    parsed, t = to_exact_array(verdict.statistic.flat_values), np.asarray(t)
    tolerance = 1e-11 * np.abs(t).sum() if t.dtype == float else 0
    assert (abs(parsed - to_exact_array(t)) <= tolerance).all()
    assert len(verdict.summary()) < 3000
    if verdict.location == "undecided":
        assert not verdict.certificate.verify()
        raise Undecided
    assert verdict.certificate.verify()
    assert verdict.exists == (verdict.location == "interior")
    return verdict, parsed


def check_location(verdict, vectors, t, face_mask):
    """And the certificate's inequality, in exact arithmetic. Returns the states that meet it."""
    direction = concatenate_blocks(verdict.certificate.direction, verdict.statistic, object)
    scores = vectors @ direction
    maxima = scores.max(axis=1, keepdims=True)
    assert maxima.sum() == verdict.certificate.bound
    if face_mask is None:
        assert (verdict.location, verdict.face) == ("outside", None)
        assert direction @ t > verdict.certificate.bound
    else:
        assert verdict.location == ("interior" if face_mask.all() else "boundary")
        assert direction @ t == verdict.certificate.bound
    return scores == maxima


def check_case(case, t, solver=find_lp_support, data=None):
    """The verdict and its face. Returns the mask of each unit's states, or None if outside."""
    verdict, t = diagnose_and_verify(
        case.to_input(t) if data is None else data, t, case.model, **case.options
    )
    rows, vectors = case.get_summands()
    face_mask = find_lp_face(vectors, t, solver)
    exposed = check_location(verdict, vectors, t, face_mask)
    if face_mask is None:
        return None
    assert (exposed == face_mask).all()
    face_states = {
        case.labels[u]: states
        for u, states in zip(rows, face_mask & case.allowed[rows], strict=True)
    }
    for unit, states in zip(rows, face_states.values(), strict=True):
        if not case.is_missing[unit]:
            assert verdict.face.states(*case.labels[unit]) == tuple(np.compress(states, case.names))
    fixed = [
        (*label, case.names[states.argmax()])
        for label, states in face_states.items()
        if states.sum() == 1
    ]
    assert (verdict.fixed, verdict.face.total) == (len(fixed), len(face_states))
    assert Counter(verdict.face.fixed_units()) == Counter(fixed)
    if face_states:
        generators = compute_state_differences(vectors, face_mask)[0]
        rank = (
            compute_exact_rank(generators)
            if solver is find_exact_support
            else np.linalg.matrix_rank(generators.astype(float))
        )
        assert verdict.face.dimension == rank
    return face_mask


def check_verdict(model, n, t):
    return check_case(build_homogeneous_case(model, n), t)


def check_poisson(model, matrix, t, data=None):
    verdict, t = diagnose_and_verify({"margins": list(t)} if data is None else data, t, model)
    face_mask, direction = (
        find_exact_support(matrix, t),
        to_exact_array(verdict.certificate.direction["margins"]),
    )
    assert (direction @ matrix <= 0).all()
    if face_mask is None:
        assert (verdict.location, direction @ t > 0) == ("outside", True)
        return None
    assert verdict.location == ("interior" if face_mask.all() else "boundary")
    assert ((direction @ matrix == 0) == face_mask).all()
    assert (verdict.fixed, verdict.face.dimension) == (
        (~face_mask).sum(),
        compute_exact_rank(matrix[:, face_mask]),
    )
    return face_mask


def check_graphs(case, t):
    """With dependent ties, a verdict from witnesses need not name the smallest face."""
    verdict, t = diagnose_and_verify(case.to_input(t), t, case.model, **case.options)
    vectors = case.get_summands()[1]
    face_mask = find_lp_face(vectors, t, find_exact_support)
    exposed = check_location(verdict, vectors, t, face_mask)
    if verdict.face is not None:
        assert (exposed == face_mask).all()
        assert verdict.face.dimension == compute_exact_rank(
            compute_state_differences(vectors, face_mask)[0]
        )
    return face_mask


def check_placement(case, t):
    placement = pe.Polytope(case.model, case.n, **case.options).locate(case.to_input(t))
    if placement.location == "undecided":
        raise Undecided
    vectors = case.get_summands()[1]
    if (face_mask := find_lp_face(vectors, t, find_exact_support)) is None:
        assert placement.location == "outside"
    else:
        assert placement.location == ("interior" if face_mask.all() else "boundary")
        assert placement.face.dimension == compute_exact_rank(
            compute_state_differences(vectors, face_mask)[0]
        )


def check_matrix(model, matrix, allowed, free):
    """The verdict on a 0/1 matrix, of which the `free` ties are known."""
    if isinstance(model, pe.Bipartite):
        verdict = pe.diagnose(pe.Network.from_biadjacency(matrix), model)
    else:
        verdict = pe.diagnose(pe.Network.from_adjacency(matrix, directed=is_p1(model)), model)
    assert verdict.certificate.verify()
    fixed = allowed & ~free
    assert verdict.location == ("boundary" if fixed.any() else "interior")
    direction = [verdict.certificate.direction[name] for name in model.block_names]
    scores = np.add.outer(direction[0], direction[-1])
    assert (np.sign(scores) == np.where(free, 0, 2 * matrix - 1))[allowed].all()
    if not isinstance(model, pe.Bipartite):
        fixed = np.triu((allowed | allowed.T) & ~(free | free.T))
    assert verdict.fixed == fixed.sum()


def build_reported_functionals(model, n, fit):
    """Each reported parameter as a row over the natural ones; NaN where a centre is empty."""
    length = len(fit.verdict.statistic.flat_numerators)
    rows = np.eye(length)

    def compute_mean_row(block, start):
        centre = [start + k for k in fit.centred_on[block]]
        return rows[centre].mean(axis=0) if centre else np.full(length, np.nan)

    if isinstance(model, pe.Bipartite):
        return rows + np.outer(np.repeat([1, -1], n), compute_mean_row("columns", n[0]))
    if not is_p1(model):
        return rows
    out_mean, in_mean = compute_mean_row("out_degree", 0), compute_mean_row("in_degree", n)
    return np.vstack(
        [out_mean + in_mean, rows[:n] - out_mean, rows[n : 2 * n] - in_mean, rows[2 * n :]]
    )


def check_centres(model, n, fit, vectors, face_mask):
    for block, centre in fit.centred_on.items():
        size = len(fit.params[block])
        start = 0 if block == "out_degree" else n[0] if block == "columns" else n
        basis = np.eye(vectors.shape[2])[start : start + size]
        equations = compute_state_differences(vectors, face_mask)[0]
        residuals = basis - basis @ np.linalg.pinv(equations, 1e-10) @ equations
        max_group_size = max(
            np.all(np.abs(residuals - row) < 1e-9, axis=1).sum() for row in residuals
        )
        assert len(centre) == (max_group_size if max_group_size >= min(2, size) else 0)


def check_case_fit(case, t, face_mask):
    face_mask = np.repeat(face_mask, case.trials[case.is_active], axis=0)
    (rows, vectors), float_target = case.expand_trials(), np.asarray(t, float)
    theta, covariance, p, loglik = fit_dense_model(
        vectors, face_mask & case.allowed[rows], float_target
    )
    fit = pe.fit(case.to_input(t), case.model, extended=True, **case.options)
    assert abs(fit.loglik - loglik) < 1e-9 * (1 + abs(loglik))
    assert (
        np.abs(concatenate_blocks(fit.expected, fit.verdict.statistic) - float_target).max() < 1e-8
    )
    for unit, expected_probabilities in zip(rows, p, strict=True):
        if not case.is_missing[unit]:
            probabilities = fit.state_probabilities(*case.labels[unit])
            np.testing.assert_allclose(
                [probabilities[name] for name in case.names], expected_probabilities, atol=1e-9
            )
    functionals = np.eye(len(t))
    if case.model.has_terms:
        span = orth(vectors.reshape(-1, len(t)).T)
        functionals = np.where(vectors.any(axis=(0, 1))[:, None], span @ span.T, np.nan)
    if case.model.sum_to_zero_blocks:
        check_centres(case.model, case.n, fit, vectors, face_mask)
        functionals = build_reported_functionals(case.model, case.n, fit)
    params, stderr = (np.hstack(list(part.values())) for part in (fit.params, fit.stderr))
    defined = ~np.isnan(functionals).any(axis=1)
    assert not np.isfinite(params[~defined]).any()
    limits = np.array([compute_cone_limit(vectors, face_mask, row) for row in functionals[defined]])
    np.testing.assert_allclose(params[defined], functionals[defined] @ theta + limits, atol=1e-7)
    finite = np.isfinite(params)
    if case.model.has_terms:
        # An aliased coefficient, whose unit vector is outside the span, has no covariance.
        finite &= np.isclose(functionals.diagonal(), 1, rtol=0, atol=1e-9)
    expected = np.where(np.outer(finite, finite), functionals @ covariance @ functionals.T, np.nan)
    np.testing.assert_allclose(fit.cov_params(), expected, rtol=1e-6, atol=1e-7)
    np.testing.assert_allclose(stderr**2, expected.diagonal(), rtol=1e-6, atol=1e-7)
    if len(case.names) == 2:
        for unit in np.flatnonzero(case.is_missing)[:4]:
            logit = case.vectors[unit, 1] @ theta + compute_cone_limit(
                vectors, face_mask, case.vectors[unit, 1]
            )
            probability = fit.probability(*case.labels[unit])
            np.testing.assert_allclose(probability, 1 / (1 + np.exp(-logit)), atol=1e-7)


def check_fit(model, n, t, face_mask):
    check_case_fit(build_homogeneous_case(model, n), t, face_mask)
