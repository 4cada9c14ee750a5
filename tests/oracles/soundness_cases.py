"""The families of random cases. Each takes a model's name and a generator, and checks one case."""

from dataclasses import replace
from functools import partial
from itertools import combinations
from unittest.mock import patch

import numpy as np

import polyergm as pe
from oracles import networks as network_shapes
from oracles import projection as projection_oracle
from oracles import targets
from oracles.assertions import (
    check_case,
    check_case_fit,
    check_graphs,
    check_matrix,
    check_placement,
    check_poisson,
)
from oracles.cases import (
    CASE_FACTORIES,
    DEGREE_MODELS,
    Case,
    build_homogeneous_case,
    draw_optional_overrides_case,
    draw_sparse_mask,
    draw_table_case,
)
from oracles.dense import find_free_ties
from oracles.enumeration import build_turan_case, draw_dependent_case
from oracles.formula_verdicts import FORMULA_FAMILIES
from oracles.simplex import find_exact_support, to_exact_array
from polyergm.mle.dependent import enumeration

DEPENDENT = {
    "dependent": draw_dependent_case,
    "edge-triangle": lambda rng: build_turan_case(int(rng.integers(3, 2 ** rng.integers(3, 9)))),
    "witnesses": draw_dependent_case,
}


def _draw_small_case(model, rng, largest=7):
    """Draw a case that is small enough for the exact oracle."""
    if model in DEPENDENT:
        return DEPENDENT[model](rng)
    return CASE_FACTORIES[model](rng, int(rng.integers(2, largest + 1)), extreme=rng.random() < 0.4)


def _check_exactly(model, case, t):
    if model == "witnesses":
        with patch.object(enumeration, "get_max_enumerable_nodes", lambda bound_model: 0):
            return check_graphs(case, t)
    return check_graphs(case, t) if model in DEPENDENT else check_case(case, t, find_exact_support)


def check_random_fit(model, rng, largest=9):
    """The verdict by a linear program, and then the fit by a dense Newton method."""
    case = CASE_FACTORIES[model](rng, int(rng.integers(2, largest + 1)))
    t = targets.draw_ordinary_target(rng, case.expand_trials()[1])
    face_mask = check_case(case, t)
    if face_mask is not None and len(face_mask) and len(t):
        check_case_fit(case, t, face_mask)
    return "outside" if face_mask is None else face_mask.all()


def check_ordinary_verdict(model, rng):
    if model in DEPENDENT:
        case = _draw_small_case(model, rng)
        _check_exactly(model, case, targets.draw_ordinary_target(rng, case.get_summands()[1]))
    else:
        case = CASE_FACTORIES[model](rng, int(rng.integers(2, 2 ** rng.integers(2, 5) + 5)))
        check_case(case, targets.draw_ordinary_target(rng, case.expand_trials()[1]))


def check_near_boundary(model, rng, target=targets.draw_near_boundary_target):
    case = _draw_small_case(model, rng)
    _check_exactly(model, case, target(rng, case.get_summands()[1]))


def check_huge_values(model, rng):
    case = _draw_small_case(model, rng)
    vectors = case.get_summands()[1]
    if rng.random() < 0.2:
        t = targets.add_huge_entries(rng, targets.draw_ordinary_target(rng, vectors))
    else:
        case = replace(case, networks=int(50_000_000 ** rng.uniform(0.1, 1)))
        t = targets.draw_huge_sample_total(rng, vectors, case.networks)
    _check_exactly(model, case, t)


def check_network_input(model, rng):
    """One network or a sample, in place of its statistic."""
    case = CASE_FACTORIES[model](rng, int(rng.integers(2, 11)))
    case = replace(case, networks=int(rng.choice([1, 1, 2, 5])))
    allowed = case.allowed & case.is_active[:, None]
    states = targets.draw_states(rng, case.vectors, case.networks)
    states *= allowed[np.arange(len(allowed)), states]
    data = [case.build_network(network_states) for network_states in states]
    check_case(
        case, targets.sum_state_vectors(case.vectors, states), data=data if data[1:] else data[0]
    )


def check_poisson_table(model, rng):
    """A table, or margins on or near a face of the cone."""
    if model == "table":
        shape = tuple(rng.integers(2, 4, rng.integers(2, 5)).tolist())
        sets = list(combinations(range(len(shape)), int(rng.integers(1, len(shape)))))
        log_linear = pe.LogLinear.hierarchical(shape, sets)
    else:
        design = draw_table_case(rng, int(rng.integers(1, 8)), rng.random() < 0.3).vectors[:, 1].T
        log_linear = pe.LogLinear(design)
    matrix = to_exact_array(log_linear.design.toarray())
    counts = rng.poisson(rng.choice([0.3, 0.7, 2]), matrix.shape[1]).astype(object)
    if rng.random() < 0.4:
        check_poisson(log_linear, matrix, matrix @ counts, {"counts": counts.tolist()})
    else:
        perturbation = draw_sparse_mask(rng, len(counts)) * rng.choice([-1, 1, 1], len(counts))
        check_poisson(
            log_linear, matrix, matrix @ (counts * 10 ** int(rng.integers(20)) + perturbation)
        )


def check_large_network(model, rng):
    """Hundreds of nodes, on faces that are nested deeply, against the residual graph."""
    n, seed, base_model = (
        int(2 ** rng.uniform(3, 9.5)),
        int(rng.integers(2**32)),
        DEGREE_MODELS[model],
    )
    size = int(rng.integers(1, 5))
    matrix = [
        partial(network_shapes.draw_nested_matrix, n // size, size),
        partial(network_shapes.draw_near_threshold_matrix, n, size - 1),
        partial(network_shapes.draw_heterogeneous_matrix, n, spread=size**2),
    ][rng.integers(3)](seed=seed)
    order = rng.permutation(len(matrix))
    forbidden = np.zeros(matrix.shape, bool)
    forbidden[tuple(rng.integers(len(matrix), size=(2, rng.choice([0, 0, 3, 12]))))] = True
    matrix, forbidden = (
        network_shapes.adapt_to_model(network_shapes.remove_loops(value), base_model)
        for value in (matrix, forbidden)
    )
    matrix = matrix[order][:, order] & ~forbidden
    allowed = ~forbidden if model == "bipartite" else network_shapes.remove_loops(~forbidden)
    full_model = replace(base_model, forbidden=list(map(tuple, np.argwhere(forbidden).tolist())))
    check_matrix(full_model, matrix, allowed, find_free_ties(matrix, allowed))


def _draw_simple_case(model, rng, n):
    """Draw a case whose networks are simple."""
    if model == "partition":
        return build_homogeneous_case(pe.DegreePartition(), n)
    if model == "dependent":
        return draw_dependent_case(rng)
    return (
        draw_optional_overrides_case(DEGREE_MODELS[model], rng, n, counts=False)
        if model in DEGREE_MODELS
        else CASE_FACTORIES[model](rng, n)
    )


def _draw_enumerable_case(model, rng):
    """Draw a case whose networks can be enumerated, and return it with their statistics.

    Most are as large as possible, since polyergm itself enumerates the smallest.
    """
    for n in range(min(int(rng.integers(2, 14)), 5 if model.startswith("p1") else 6), 1, -1):
        case = _draw_simple_case(model, rng, n)
        if (points := projection_oracle.enumerate_points(case)) is not None:
            return case, points


def _draw_noisy_target(rng, case):
    z = targets.draw_noisy_target(rng, case.get_summands()[1])
    return z, int(rng.integers(1, 3))


def check_small_projection(model, rng):
    case, points = _draw_enumerable_case(model, rng)
    z, power = _draw_noisy_target(rng, case)
    z = targets.add_huge_entries(rng, z) if rng.random() < 0.1 else z
    projection_oracle.check_projection(case, points, z, power, interior=rng.random() < 0.4)


def check_larger_projection(model, rng):
    case = _draw_simple_case(model, rng, int(rng.integers(6, 16)))
    projection_oracle.check_projection_by_program(case, *_draw_noisy_target(rng, case))


def _draw_polytope_case(model, rng):
    """Draw a case. The polytope of partitions is no Minkowski sum, so it is one summand."""
    case = _draw_simple_case(model, rng, int(rng.integers(3, 7 - (model == "partition"))))
    if model != "partition":
        return case
    return Case(
        case.model, [()], projection_oracle.enumerate_points(case)[None], case.to_blocks, case.n
    )


def check_continuous_projection(model, rng):
    case = _draw_polytope_case(model, rng)
    projection_oracle.check_continuous(case, *_draw_noisy_target(rng, case))


def check_point_location(model, rng):
    case = _draw_polytope_case(model, rng)
    target = (
        targets.draw_ordinary_target if rng.random() < 0.5 else targets.draw_near_boundary_target
    )
    check_placement(case, target(rng, case.get_summands()[1]))


def check_random_realization(model, rng):
    """Near the statistics of all networks; or, on more nodes, of one that is in hand."""
    if rng.random() < 0.7:
        case, points = _draw_enumerable_case(model, rng)
        t = points[rng.integers(len(points), size=3)].T @ rng.choice([[1, 0, 0], [1, 1, -1]])
        is_realizable = bool((points == t).all(axis=1).any())
    else:
        case = _draw_simple_case(model, rng, int(rng.integers(6, 10 if model == "ergm" else 25)))
        vectors = case.get_summands()[1]
        t, is_realizable = (
            targets.sum_state_vectors(vectors, targets.draw_states(rng, vectors, 1)),
            True,
        )
        t = np.sort(t)[::-1] if model == "partition" else t
    projection_oracle.check_realization(case, t, is_realizable)


_ALL_MODELS, _CONSTRUCTIBLE_MODELS = (
    [*CASE_FACTORIES, *DEPENDENT],
    [*DEGREE_MODELS, "hypergraph", "partition"],
)
_SIMPLE_NETWORK_MODELS = [*_CONSTRUCTIBLE_MODELS, "ergm", "dependent"]
_QUESTIONS = {
    "verdict": (check_ordinary_verdict, _ALL_MODELS),
    "near-boundary": (check_near_boundary, _ALL_MODELS),
    "floats": (partial(check_near_boundary, target=targets.draw_rounded_target), _ALL_MODELS),
    "huge": (check_huge_values, _ALL_MODELS),
    "networks": (check_network_input, [*DEGREE_MODELS, "hypergraph", "ergm"]),
    "large": (check_large_network, ["beta", "bipartite", "p1-zero"]),
    "poisson": (check_poisson_table, ["table", "cells"]),
    "locate": (check_point_location, _SIMPLE_NETWORK_MODELS),
    "fit": (check_random_fit, CASE_FACTORIES),
    "project": (check_small_projection, _SIMPLE_NETWORK_MODELS),
    "project-larger": (check_larger_projection, _CONSTRUCTIBLE_MODELS),
    "continuous": (check_continuous_projection, _SIMPLE_NETWORK_MODELS),
    "realize": (check_random_realization, _SIMPLE_NETWORK_MODELS),
}
FAMILIES = {
    f"{question}/{model}": partial(check, model)
    for question, (check, models) in _QUESTIONS.items()
    for model in models
} | FORMULA_FAMILIES
