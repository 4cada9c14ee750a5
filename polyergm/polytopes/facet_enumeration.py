"""Exact enumeration of the facets of a Minkowski sum, up to symmetry.

This is the adjacency decomposition method (Bremner, Dutour Sikirić and Schürmann, 2009): cddlib
lists the ridges of one facet of each class, and a rotation about each ridge gives the adjacent
facet. By the Cayley trick, cddlib needs only a face's states, far fewer than its vertices.
"""

from collections.abc import Callable, Iterator
from fractions import Fraction
from math import comb
from typing import Any

import numpy as np

from polyergm.errors import MissingExtra
from polyergm.geometry.constraints import scale_to_integers
from polyergm.polytopes.minkowski_sum import IntegerDirection, MinkowskiSum
from polyergm.polytopes.size_estimate import SizeEstimate
from polyergm.utils.arrays import Array
from polyergm.utils.progress import ProgressBar

type FacetNormal = tuple[int, ...]

MAX_CLASSES = 100_000
# Ratios within this relative distance of the floating-point minimum are compared exactly.
_RATIO_TOLERANCE = 1e-9


def import_cdd() -> Any:
    """Return the `cdd` package with its exact arithmetic loaded, or raise MissingExtra."""
    try:
        import cdd.gmp
    except ImportError:
        raise MissingExtra(
            "This needs pycddlib, which is the extra polyergm[cdd]. Install cddlib and GMP (on "
            "Debian, libcdd-dev and libgmp-dev), and then run: pip install pycddlib"
        ) from None
    return cdd


def bound_facet_count(polytope: MinkowskiSum, dimension: int) -> int:
    """Return an upper bound on the number of facets.

    One bound is the upper bound theorem for the Cayley polytope. The other counts the sets of
    `dimension - 1` edges of summands, since such a set spans each facet.
    """
    state_counts = np.bincount(polytope.state_to_summand)
    state_counts = state_counts[state_counts > 1]
    if polytope.is_cone:
        point_count, lifted_dimension = len(state_counts), dimension - 1
    else:
        point_count, lifted_dimension = int(state_counts.sum()), dimension + len(state_counts) - 1
    if lifted_dimension < 2:
        return 2
    cyclic_facet_count = sum(
        comb(point_count - lifted_dimension + half, half)
        for half in (lifted_dimension // 2, (lifted_dimension - 1) // 2)
    )
    edge_count = sum(comb(state_count, 2) for state_count in state_counts.tolist())
    return min(cyclic_facet_count, 2 * comb(edge_count, dimension - 1))


def enumerate_facet_normals(
    polytope: MinkowskiSum,
    dimension: int,
    canonicalize_normal: Callable[[IntegerDirection], FacetNormal],
    progress: ProgressBar,
) -> list[FacetNormal]:
    """Return the sorted canonical normals of the classes of facets.

    `canonicalize_normal` must map the normals of all facets of one class to the same normal.
    """
    if polytope.is_cone or dimension < 2:
        all_states = np.ones(len(polytope.state_to_summand), bool)
        return sorted(set(map(canonicalize_normal, _iter_facets(polytope, all_states, dimension))))
    normals = [canonicalize_normal(_find_first_facet(polytope))]
    seen = set(normals)
    with progress("Facet classes", total=1) as bar:
        # The list is the queue of a breadth-first search, and grows during the loop.
        for normal in normals:
            gaps = polytope.compute_score_gaps(normal)
            for ridge in _iter_facets(polytope, np.asarray(gaps[0] == 0, bool), dimension - 1):
                neighbor = tuple(_rotate_about_ridge(polytope, normal, gaps, ridge))
                if neighbor in seen:
                    continue
                if (canonical := canonicalize_normal(neighbor)) not in seen:
                    normals.append(canonical)
                seen.update([neighbor, canonical])
            SizeEstimate.from_count(len(normals), "at least ").check_limit(
                "classes of facets", MAX_CLASSES
            )
            bar.total = len(normals)
            bar.update()
    return sorted(normals)


def _rotate_about_ridge(
    polytope: MinkowskiSum,
    normal: IntegerDirection,
    score_gaps: tuple[Array, int],
    ridge_normal: IntegerDirection,
) -> list[int]:
    """Return ridge_normal + λ · normal, for the least λ at which it is maximized on the ridge.

    `score_gaps` is `polytope.compute_score_gaps(normal)`.
    """
    gaps, denominator = score_gaps
    face = np.asarray(gaps == 0, bool)
    ridge_gaps, ridge_denominator = polytope.compute_score_gaps(ridge_normal, face)
    ridge_gaps, gaps = ridge_gaps[~face], gaps[~face]
    ratios = np.asarray(ridge_gaps / gaps, float)
    is_candidate = ratios <= ratios.min() + _RATIO_TOLERANCE * abs(ratios.min())
    pairs = set(zip(ridge_gaps[is_candidate].tolist(), gaps[is_candidate].tolist(), strict=True))
    min_ratio = min(
        Fraction(ridge_gap * denominator, gap * ridge_denominator) for ridge_gap, gap in pairs
    )
    return scale_to_integers(
        [
            ridge_value * min_ratio.denominator - value * min_ratio.numerator
            for ridge_value, value in zip(ridge_normal, normal, strict=True)
        ]
    )


def _find_varying_axis(polytope: MinkowskiSum, face: Array) -> list[int]:
    """Return the unit vector of the first coordinate that is not constant on `face`."""
    vectors = polytope.state_vectors.numerators[face]
    summands = polytope.state_to_summand[face]
    varies = (vectors[1:] != vectors[:-1])[summands[1:] == summands[:-1]].any(axis=0)
    return [int(axis == varies.argmax()) for axis in range(len(varies))]


def _find_first_facet(polytope: MinkowskiSum) -> list[int]:
    """Return the normal of a facet, by rotating a supporting hyperplane until its face is one."""
    normal = _find_varying_axis(polytope, np.ones(len(polytope.state_to_summand), bool))
    while True:
        gaps = polytope.compute_score_gaps(normal)
        for equation in polytope.compute_face_equations(np.asarray(gaps[0] == 0, bool)):
            rotated = _rotate_about_ridge(polytope, normal, gaps, equation)
            if not polytope.get_face_states(rotated).all():
                normal = rotated
                break
        else:
            return normal


def _iter_facets(polytope: MinkowskiSum, face: Array, dimension: int) -> Iterator[list[int]]:
    """Yield an outer normal for each facet of `face`, which has the given `dimension`."""
    if dimension < 2 and not polytope.is_cone:
        if dimension == 1:
            axis = _find_varying_axis(polytope, face)
            yield axis
            yield [-value for value in axis]
        return
    cdd = import_cdd()
    vectors = polytope.state_vectors.numerators
    translated = (
        vectors[states] - vectors[states[0]]
        for states in polytope.split_state_indices(face)
        if len(states) > 1
    )
    summands = list(dict.fromkeys(tuple(map(tuple, states.tolist())) for states in translated))
    if not summands:
        return
    # The Cayley embedding prefixes each state with the indicator vector of its summand.
    indicator_count = 0 if polytope.is_cone else len(summands)
    generators = []
    generator_to_summand = []
    for summand, states in enumerate(summands):
        indicator = [int(index == summand) for index in range(indicator_count)]
        generators += [[0, *indicator, *state] for state in states]
        generator_to_summand += [summand] * len(states)
    matrix = cdd.gmp.matrix_from_array(generators, rep_type=cdd.RepType.GENERATOR)
    cone = cdd.gmp.polyhedron_from_matrix(matrix)
    inequalities = cdd.gmp.copy_inequalities(cone).array
    for row, incidence in zip(inequalities, cdd.gmp.copy_incidence(cone), strict=True):
        tight = [index for index in incidence if index < len(generators)]
        tight_summands = {generator_to_summand[index] for index in tight}
        # The Cayley cone also has equations, and a facet for the absence of each summand.
        if len(tight) < len(generators) and len(tight_summands) == len(summands):
            terms = zip(
                row[1 + indicator_count :], polytope.state_vectors.denominators, strict=True
            )
            yield scale_to_integers([-value * denominator for value, denominator in terms])
