"""Seeded directed networks of awkward shapes, as boolean matrices."""

import numpy as np


def remove_loops(matrix):
    return matrix & ~np.eye(len(matrix), dtype=bool)


def symmetrize_matrix(matrix):
    upper = np.triu(matrix, 1)
    return upper | upper.T


def draw_heterogeneous_matrix(n, seed, spread=1.0, level=0.0):
    rng = np.random.default_rng(seed)
    out, into = rng.normal(size=(2, n)) * spread
    return remove_loops(rng.logistic(size=(n, n)) < level + out[:, None] + into)


def draw_nested_matrix(levels, size, seed):
    """Full above the antidiagonal of levels, empty below it, and random on it."""
    level = np.repeat(np.arange(levels), size)
    height = level[:, None] + level - (levels - 1)
    coins = np.random.default_rng(seed).random(height.shape) < 0.5
    return remove_loops(np.where(height == 0, coins, height > 0))


def draw_near_threshold_matrix(n, band, seed):
    height = np.add.outer(np.arange(n), np.arange(n)) - n
    coins = np.random.default_rng(seed).random((n, n)) < 0.5
    return remove_loops(np.where(abs(height) <= band, coins, height > 0))


def adapt_to_model(matrix, model):
    return symmetrize_matrix(matrix) if model.kind == "undirected" else matrix


def draw_hierarchical_matrix(n, seed, spread):
    """A dyadic p1 draw with parameters so far apart that most dyads are all but certain."""
    rng = np.random.default_rng(seed)
    out, into, mutual = rng.normal(size=(3, n)) * spread
    arc = np.add.outer(out, into)
    logits = np.array([0 * arc, arc, arc.T, arc + arc.T + np.add.outer(mutual, mutual)])
    states = np.triu((logits + rng.gumbel(size=logits.shape)).argmax(axis=0), 1)
    return (states & 1 | states.T >> 1).astype(bool)
