"""Slow, independent answers: one LP over every state of every dyad, and a dense Newton fit."""

from itertools import combinations, product

import numpy as np
from scipy import sparse
from scipy.linalg import null_space, orth
from scipy.optimize import linprog
from scipy.sparse.csgraph import connected_components

import polyergm as pe
from oracles.targets import draw_ordinary_target

MODELS = [pe.Beta(), pe.Bipartite(), pe.P1("zero"), pe.P1("constant"), pe.P1("dyadic")]
P1_MODELS = MODELS[2:]


def is_p1(model):
    return isinstance(model, pe.P1)


def build_dense_design(model, n):
    """The dyads, the states' names, and what each [dyad, state] adds to the statistic."""
    if isinstance(model, pe.Bipartite):
        dyads, n = list(product(range(n[0]), range(n[0], sum(n)))), sum(n)
    else:
        dyads = list(combinations(range(n), 2))
    if not is_p1(model):
        vectors = np.zeros((len(dyads), 2, n))
        for d, (i, j) in enumerate(dyads):
            vectors[d, 1, [i, j]] = 1
        return dyads, ("absent", "present"), vectors
    extra = {"zero": 0, "constant": 1, "dyadic": n}[model.reciprocity]
    vectors = np.zeros((len(dyads), 4, 2 * n + extra))
    for d, (i, j) in enumerate(dyads):
        vectors[d, 1, [i, n + j]] = vectors[d, 2, [j, n + i]] = 1
        vectors[d, 3] = vectors[d, 1] + vectors[d, 2]
        if model.reciprocity != "zero":
            vectors[d, 3, [2 * n + i, 2 * n + j] if model.reciprocity == "dyadic" else 2 * n] = 1
    return dyads, ("null", "forward", "backward", "mutual"), vectors


def split_into_blocks(model, n, t):
    t = list(t)
    if isinstance(model, pe.Beta):
        return {"degree": t}
    if isinstance(model, pe.Bipartite):
        return {"rows": t[: n[0]], "columns": t[n[0] :]}
    blocks = {"out_degree": t[:n], "in_degree": t[n : 2 * n]}
    if model.reciprocity != "zero":
        blocks["mutual"] = t[2 * n :] if model.reciprocity == "dyadic" else t[2 * n]
    return blocks


def flatten_blocks(model, blocks):
    return np.concatenate([np.atleast_1d(blocks[name]) for name in model.block_names]).astype(float)


def _build_mixture_equations(vectors, t):
    """The equations on the states' chances: their mean is t, and each unit's add up to 1."""
    units, states, length = vectors.shape
    totals = np.repeat(np.eye(units, dtype=int), states, axis=1)
    return np.vstack([vectors.reshape(units * states, length).T, totals]), [*t, *[1] * units]


def find_lp_support(matrix, target):
    """As `simplex.support`, by one linear program in floating point."""
    rows, cells = sparse.csr_array(matrix.astype(float)), matrix.shape[1]
    result = linprog(
        np.concatenate([-np.ones(cells), np.zeros(cells + 1)]),
        A_eq=sparse.hstack([rows, rows, -np.asarray(target, float)[:, None]]),
        b_eq=np.zeros(len(target)),
        bounds=[(0, 1)] * cells + [(0, None)] * cells + [(1, None)],
    )
    assert result.status in (0, 2), result.message
    return result.x[:cells] > 0.5 if result.success else None


def find_lp_face(vectors, t, solver=find_lp_support):
    """The mask of states that some distribution with mean t uses, or None if there is none."""
    if not len(vectors):
        return None if np.any(t) else np.zeros(vectors.shape[:2], bool)
    used = solver(*_build_mixture_equations(vectors, t))
    return None if used is None else used.reshape(vectors.shape[:2])


def find_free_ties(matrix, allowed):
    """Those that some matrix with the same margins flips: the ties on a cycle that adds and
    removes in turn."""
    residual = sparse.block_array([[None, allowed & ~matrix], [sparse.csr_array(matrix.T), None]])
    components = connected_components(residual, connection="strong")[1]
    return allowed & (components[: len(matrix), None] == components[len(matrix) :])


def compute_state_differences(vectors, face_mask):
    """Each dyad's first surviving state less its other surviving states, and less its dead ones."""
    state_differences = (
        vectors[np.arange(len(vectors)), face_mask.argmax(axis=1)][:, None] - vectors
    )
    return state_differences[face_mask], state_differences[~face_mask]


def compute_cone_limit(vectors, face_mask, functional):
    """0, ±inf or NaN: what a linear function of the parameters does on the normal cone."""
    equations, inequalities = compute_state_differences(vectors, face_mask)
    basis = null_space(np.linalg.qr(equations, mode="r") if len(equations) else equations)
    objective = functional @ basis
    if np.allclose(objective, 0, atol=1e-9):
        return 0.0
    rows = np.vstack([inequalities @ basis, np.zeros(basis.shape[1])])
    for sign in (1, -1):
        if linprog(sign * objective, -rows, np.zeros(len(rows)), bounds=(-1, 1)).fun > -1e-7:
            return sign * np.inf
    return np.nan


def fit_dense_model(vectors, face_mask, t):
    """θ in the face's own span, its covariance, each state's probability and the log-likelihood."""
    basis = orth(compute_state_differences(vectors, face_mask)[0].T)

    def evaluate_at(theta):
        logits = np.where(face_mask, vectors @ theta, -np.inf)
        normalizers = np.logaddexp.reduce(logits, axis=1)
        return np.exp(logits - normalizers[:, None]), theta @ t - normalizers.sum()

    theta = np.zeros(len(t))
    for _ in range(100):
        p, loglik = evaluate_at(theta)
        means = np.einsum("ds,dsk->dk", p, vectors)
        centred = (vectors - means[:, None]) @ basis
        covariance = (
            basis @ np.linalg.inv(np.einsum("ds,dsk,dsl->kl", p, centred, centred)) @ basis.T
        )
        step = covariance @ (t - means.sum(axis=0))
        if np.abs(step).max(initial=0) < 1e-11:
            return theta, covariance, p, loglik
        while evaluate_at(theta + step)[1] < loglik - 1e-9:
            step /= 2
        theta = theta + step
    raise AssertionError("the dense fit did not converge")


def draw_random_case(model, rng, largest=8):
    n = int(rng.integers(2, largest + 1))
    if isinstance(model, pe.Bipartite):
        n = (n, int(rng.integers(1, largest + 1)))
    return n, draw_ordinary_target(rng, build_dense_design(model, n)[2]).astype(float)
