"""Random statistics for `vectors`, which hold what each [unit, state] adds."""

from fractions import Fraction

import numpy as np

from oracles.simplex import to_exact_array


def _draw_normal(rng, length):
    spread = rng.integers(1, 3)
    return rng.integers(-spread, spread + 1, length) * (rng.random(length) < rng.random() ** 0.5)


def _draw_move(rng, vectors):
    """What changing the states of one or two units adds."""
    if not len(vectors):
        return 0
    units = rng.integers(len(vectors), size=rng.integers(1, 3))
    before, after = vectors[units, rng.integers(vectors.shape[1], size=(2, len(units)))]
    return (after - before).sum(axis=0)


def draw_states(rng, vectors, draws):
    """Each unit's state in several networks, which half of the time are all on some face."""
    float_vectors, length = vectors.astype(float), vectors.shape[2]
    scores = float_vectors @ rng.normal(size=length) * rng.choice([0, 0.3, 1, 3])
    scores += 1000 * float_vectors @ _draw_normal(rng, length) * (rng.random() < 0.5)
    return (scores + rng.gumbel(size=(draws, *scores.shape))).argmax(axis=2)


def sum_state_vectors(vectors, states):
    return to_exact_array(vectors[np.arange(len(vectors)), states]).sum(axis=(0, 1))


def draw_ordinary_target(rng, vectors):
    """Of a network, on a face, between networks, or a little off."""
    draws = int(rng.choice([1, 1, 2, 4, 8]))
    t = sum_state_vectors(vectors, draw_states(rng, vectors, draws))
    if rng.random() < 0.3:
        t = t + to_exact_array(_draw_move(rng, vectors))
    if rng.random() < 0.05 and len(t):
        t[rng.integers(len(t))] += int(rng.choice([-1, 1]))
    return t * Fraction(1, draws)


def _draw_face_weights(rng, vectors, normal):
    """Draw positive integer weights for the states of the face that `normal` exposes."""
    scores = vectors @ normal.astype(object)
    on_face = scores == scores.max(axis=1, keepdims=True)
    return (on_face * rng.integers(1, 5, scores.shape)).astype(object)


def draw_point_on_face(rng, vectors, normal):
    weights = _draw_face_weights(rng, vectors, normal)
    probabilities = weights * np.array([[Fraction(1, sum(row))] for row in weights]).reshape(-1, 1)
    return (probabilities[:, :, None] * vectors).sum(axis=(0, 1))


def draw_near_boundary_target(rng, vectors):
    """A point of a face, moved a very little to or from one or two other points."""
    t = draw_point_on_face(rng, vectors, normal := _draw_normal(rng, vectors.shape[2]))
    for _ in range(rng.choice([0, 1, 1, 1, 2])):
        normal = normal * (rng.random(len(normal)) < rng.choice([0, 0.8]))
        step = (
            draw_point_on_face(rng, vectors, normal) - t
            if rng.random() < 0.7
            else _draw_move(rng, vectors)
        )
        digits = int(rng.choice([rng.integers(1, 18), 30, 400], p=[0.85, 0.1, 0.05]))
        t = t + step * Fraction(int(rng.choice([-1, 1, 1])), 10**digits)
    return t


def draw_rounded_target(rng, vectors):
    return draw_near_boundary_target(rng, vectors).astype(float)


def draw_huge_sample_total(rng, vectors, networks):
    """The total of many networks on a face, but for a few ties. `vectors` are for one."""
    weights = _draw_face_weights(rng, vectors, _draw_normal(rng, vectors.shape[2]))
    counts = weights * networks // weights.sum(axis=1, keepdims=True)
    counts[np.arange(len(counts)), weights.argmax(axis=1)] += networks - counts.sum(axis=1)
    t = (counts[:, :, None] * vectors).sum(axis=(0, 1))
    return t + sum(_draw_move(rng, vectors) for _ in range(rng.integers(4)))


def add_huge_entries(rng, t):
    """Near the ends of the machine's integers and floats."""
    sizes = [2**31, 2**53, 2**62, 2**63, 2**64, 10**30, 10**300]
    signs = rng.integers(-1, 2, len(t)).astype(object) * (rng.random(len(t)) < rng.random())
    return t + signs * (sizes[rng.integers(len(sizes))] - int(rng.integers(2)))


def draw_noisy_target(rng, vectors):
    """Draw a network's statistic with noise that is on a grid, near a grid, or real."""
    t = sum_state_vectors(vectors, draw_states(rng, vectors, 1))
    noise = rng.laplace(size=len(t)) * rng.choice([0.3, 1, 2, 8])
    grid = int(rng.choice([1, 2, 10, 2**40]))
    perturbations = rng.integers(-9, 10, len(t)).astype(object) * Fraction(
        int(rng.random() < 0.2), 10**11
    )
    return to_exact_array(
        t + to_exact_array(np.rint(noise * grid)) * Fraction(1, grid) + perturbations
    )
