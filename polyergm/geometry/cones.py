"""Exact facial reduction of a finitely generated cone."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from math import gcd

import numpy as np

from polyergm.geometry.constraints import scale_to_integers
from polyergm.geometry.exact_linalg.simplex import solve_cone_membership
from polyergm.models.point_set import RationalPointSet
from polyergm.utils.arrays import Array, get_max_abs, group_rows


@dataclass(frozen=True, eq=False)
class Lineality:
    """The largest linear subspace of a cone.

    `direction` has the inner product 0 with the generators in `mask`, which span that subspace,
    and a negative one with the others. `normals` is a basis of its orthogonal complement. The
    generators at `spanning_indices` suffice to span it with positive weights.
    """

    direction: list[int]
    mask: Array
    normals: list[list[int]]
    spanning_indices: list[int]

    @property
    def dimension(self) -> int:
        return len(self.direction) - len(self.normals)


class Cone:
    """The conic hull of the rows of an integer matrix."""

    def __init__(self, generators: Array) -> None:
        self.generators = RationalPointSet.from_integers(generators)

    def find_lineality(self) -> Lineality:
        """Discard generators that a valid inequality excludes, until the others span a subspace."""
        indices = np.arange(len(self.generators))
        direction = [0] * self.generators.coordinate_count
        while True:
            face = Cone(self.generators.numerators[indices])
            basis, normals = face.find_span()
            # A basis and a conic combination that negates its sum span their subspace positively.
            basis_sum = face.generators.numerators[basis].astype(object).sum(axis=0)
            normal, weights = face.decompose_vector((-basis_sum).tolist())
            if normal is None:
                mask = np.zeros(len(self.generators), bool)
                mask[indices] = True
                spanning_indices = indices[sorted({*basis, *weights})].tolist()
                return Lineality(direction, mask, normals, spanning_indices)
            direction = self._refine_direction(direction, normal)
            indices = indices[face.compute_scores(normal) == 0]

    def reduce_quotient(self, normals: Sequence[Sequence[int]]) -> tuple[list[int], Array]:
        """Return the lineality's direction and mask, for the cone plus the kernel of `normals`."""
        if not normals:
            return [0] * self.generators.coordinate_count, np.ones(len(self.generators), bool)
        rows, row_indices = group_rows(list(map(self.compute_scores, normals)))
        lineality = Cone(rows).find_lineality()
        direction = np.array(lineality.direction, object) @ np.array(normals, object)
        return scale_to_integers(direction.tolist()), lineality.mask[row_indices]

    def find_span(self) -> tuple[list[int], list[list[int]]]:
        """Return the indices of a basis among the generators, and the normals of their span."""
        pending = np.identity(self.generators.coordinate_count, object)
        basis, normals = [], []
        while len(pending):
            normal, pending = pending[0], pending[1:]
            scores = self.compute_scores(normal)
            if not scores.any():
                normals.append(normal.tolist())
                continue
            index = int((scores != 0).argmax())
            basis.append(index)
            products = pending @ self.generators.numerators[index].astype(object)
            for row in np.flatnonzero(products):
                combination = pending[row] * int(scores[index]) - normal * products[row]
                pending[row] = combination // gcd(*combination)
        return basis, normals

    def decompose_vector(
        self, vector: Sequence[Fraction | int]
    ) -> tuple[list[int] | None, dict[int, Fraction]]:
        """Return None and the positive weights of generators that sum to `vector`, if any do.

        Otherwise return a normal that is positive at `vector` and at no generator, and no weights.
        """
        entered_indices: list[int] = []

        def find_violated_generator(ray: Array) -> list[int] | None:
            index = self._find_negative_generator(ray)
            if index is None:
                return None
            entered_indices.append(index)
            return self.generators.numerators[index].tolist()

        ray, weights = solve_cone_membership(vector, find_violated_generator)
        if ray is not None:
            return scale_to_integers((-ray).tolist()), {}
        return None, {entered_indices[call]: weight for call, weight in weights.items()}

    def compute_scores(self, direction: Sequence[int] | Array) -> Array:
        return self.generators.compute_scores(direction)[0]

    @cached_property
    def _equilibrated_generators(self) -> tuple[Array, Array]:
        """The generators as floats of unit norm, and the integer divisor of each column."""
        numerators = self.generators.numerators
        scales = tuple(max(get_max_abs(column), 1) for column in numerators.T)
        scaled = RationalPointSet(numerators, scales).float_values
        norms = np.abs(scaled).sum(axis=1, keepdims=True)
        return scaled / np.where(norms > 0, norms, 1), np.array(scales, object)

    def _find_negative_generator(self, ray: Array) -> int | None:
        """Return a generator whose inner product with `ray` is negative. Floats propose it."""
        if not len(self.generators):
            return None
        scaled_generators, scales = self._equilibrated_generators
        scaled_ray = ray * scales
        float_scores = scaled_generators @ (scaled_ray / get_max_abs(scaled_ray)).astype(float)
        index = int(float_scores.argmin())
        if ray @ self.generators.numerators[index].astype(object) < 0:
            return index
        negative_indices = np.flatnonzero(self.compute_scores(ray) < 0)
        if not len(negative_indices):
            return None
        return int(negative_indices[float_scores[negative_indices].argmin()])

    def _refine_direction(self, direction: list[int], normal: list[int]) -> list[int]:
        """Return a direction that exposes the face of `normal` within the face of `direction`."""
        slacks = -self.compute_scores(direction).astype(object)
        is_excluded = slacks > 0
        ratios = self.compute_scores(normal)[is_excluded].astype(object) // slacks[is_excluded]
        factor = max(ratios.max(initial=0), 0) + 1
        return scale_to_integers(
            [factor * old + new for old, new in zip(direction, normal, strict=True)]
        )
