"""Seeded networks of several shapes, drawn without polyergm."""

import math

import numpy as np
from scipy.special import expit


def draw_heavy_tailed_ties(n, kind, seed, mean_degree=8, exponent=2.5, reciprocity=0.2):
    """Chung-Lu ties with Pareto weights, as an array of pairs.

    Directed, a node's two weights are independent, and a fraction of the arcs is reciprocated.
    """
    rng = np.random.default_rng(seed)
    weights = rng.pareto(exponent - 1, (2, n)) + 1
    if kind == "undirected":
        weights[1] = weights[0]
    count = n * mean_degree // (2 if kind == "undirected" else 1)
    pairs = np.column_stack([rng.choice(n, count, p=w / w.sum()) for w in weights])
    if kind != "bipartite":
        pairs = pairs[pairs[:, 0] != pairs[:, 1]]
    if kind == "undirected":
        pairs.sort(axis=1)
    if kind == "directed":
        unreciprocated_count = int(len(pairs) / (1 + reciprocity))
        pairs = np.vstack(
            [pairs[:unreciprocated_count], pairs[: len(pairs) - unreciprocated_count, ::-1]]
        )
    keys = np.sort(pairs @ [n, 1])
    return np.column_stack(np.divmod(keys[np.diff(keys, prepend=-1) > 0], n))


def count_degrees(pairs, n):
    return np.bincount(pairs[:, 0], minlength=n), np.bincount(pairs[:, 1], minlength=n)


# Each shape takes a number of ties to aim at, the nodes in a tie, and whether their order matters.
# It gives the number of nodes, and the ties, which may repeat.


def draw_sparse(size, tie_size, ordered, rng):
    n = max(size // 4, 3 * tie_size)
    weights = rng.pareto(1.5, (tie_size if ordered else 1, n)) + 1
    columns = [rng.choice(n, size, p=w / w.sum()) for w in np.resize(weights, (tie_size, n))]
    ties = np.column_stack(columns)
    if ordered:
        ties[: size // 6] = ties[size - size // 6 :, ::-1]
    return n, ties


def draw_hub(size, tie_size, ordered, rng):
    """One node is tied to all others but one."""
    n, ties = draw_sparse(size, tie_size, ordered, rng)
    spokes = np.arange(1, n - tie_size + 1)[:, None] + np.arange(-1, tie_size - 1)
    spokes[:, 0] = 0
    return n, np.vstack([ties[(ties > 0).all(axis=1)], spokes])


def draw_regular(size, tie_size, ordered, rng):
    n = max(size // 4, 5 * tie_size)
    steps = np.outer([1, 2, 3, -1 if ordered else 4], np.arange(tie_size))
    return n, (np.arange(n)[:, None, None] + steps).reshape(-1, tie_size) % n


def _draw_by_rank(size, tie_size, ordered, rng, get_probability):
    """Draw each tie with a probability that depends on its endpoints' ranks in [-1/2, 1/2]."""
    n = round((2 * size * (1 if ordered else math.factorial(tie_size))) ** (1 / tie_size)) + 1
    ties = np.arange(n)[:, None]
    for _ in range(tie_size - 1):
        rows, last = np.nonzero((ties[:, -1:] < np.arange(n)) | ordered)
        ties = np.column_stack([ties[rows], last])
    selected = ties[
        rng.random(len(ties)) < get_probability(((ties + 0.5) / n - 0.5).sum(axis=1), n)
    ]
    if ordered:
        selected[:, 1] = rng.permutation(n)[selected[:, 1]]
    return n, selected


def draw_dense(*arguments):
    return _draw_by_rank(*arguments, lambda total, n: 0.5)


def draw_distinct_degrees(*arguments):
    """The degrees spread evenly over nearly their whole range."""
    return _draw_by_rank(*arguments, lambda total, n: expit(8 * total))


def draw_nested(*arguments):
    """A threshold network. A million pairs nest a thousand levels deep."""
    return _draw_by_rank(*arguments, lambda total, n: total > 0.1 / n)


def draw_near_threshold(*arguments):
    return _draw_by_rank(*arguments, lambda total, n: expit(n * total / 2))


def simplify_ties(ties, kind):
    """Without loops and repeats."""
    if kind in ("undirected", "hypergraph"):
        ties = np.sort(ties)
    if kind != "bipartite":
        ties = ties[np.diff(ties).all(axis=1)]
    ties = ties[np.lexsort(ties.T[::-1])]
    return ties[np.diff(ties, axis=0, prepend=-1).any(axis=1)]
