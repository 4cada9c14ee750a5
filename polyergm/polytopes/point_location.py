"""The location of a point in a polytope, and its distance from the facets."""

from dataclasses import dataclass
from functools import cached_property
from math import inf
from typing import Any

import numpy as np

from polyergm.data.statistic import Statistic
from polyergm.errors import LimitError, MissingExtra
from polyergm.geometry.constraints import Constraint
from polyergm.geometry.exact_linalg.null_space import NullSpace
from polyergm.mle.dependent.verdict import ExposedFace
from polyergm.mle.verdict import Verdict
from polyergm.models.base import Location
from polyergm.polytopes.backends.base import PolytopeBackend
from polyergm.polytopes.slacks import FacetSlacks
from polyergm.utils.formatting import format_count, to_json_numbers
from polyergm.utils.html import HTMLReprMixin

_MAX_PRINTED_FACETS = 6
# Facets whose distances differ by less than this relative amount are equally near.
_DISTANCE_TOLERANCE = 1e-12
_LOCATION_MESSAGES = {
    "interior": "The point is in the relative interior.",
    "boundary": "The point is on the boundary.",
    "outside": "The point is outside.",
    "undecided": "The location of the point is undecided.",
}


@dataclass(frozen=True, eq=False, repr=False)
class Placement(HTMLReprMixin):
    """The location of a point relative to a polytope.

    This is the result of `Polytope.locate`. The MLE exists if and only if the point is in the
    relative interior [1]_. `distance` and `nearest` need the facets, so they can raise `LimitError`
    or `MissingExtra`. The other attributes are available at any size.

    Attributes
    ----------
    location : {"interior", "boundary", "outside", "undecided"}
        Where the point is.
    face : Face or None
        The smallest face that contains the point, or None if it is outside or undecided. With
        dependent ties, and for a degree partition, it has only a `dimension` and an `inequality`.
    verdict : Verdict or None
        The verdict, with its certificate. A degree partition is located by its facets, and usually
        has none.
    inequality : Constraint or None
        A valid inequality that exposes `face`, or that a point outside violates.
    distance : float
        The signed Euclidean distance to the hyperplane of the nearest facet.
    nearest : list of Constraint
        The facets at that distance.

    References
    ----------
    .. [1] A. Rinaldo, S. E. Fienberg and Y. Zhou, "On the geometry of discrete exponential
       families with application to exponential random graph models", Electronic Journal of
       Statistics 3, 446-484, 2009.

    Examples
    --------
    >>> import polyergm as pe
    >>> placement = pe.Polytope(pe.Beta(), 4).locate([3, 3, 1, 1])
    >>> placement.location, placement.distance, placement.nearest
    ('outside', -1.0, [<degree(0, 1) - degree(2, 3) ≤ 2>])
    """

    location: Location
    face: Any
    verdict: Verdict | None
    _backend: PolytopeBackend
    _statistic: Statistic
    # The value of `inequality` when there is no verdict.
    _inequality: Constraint | None = None

    @cached_property
    def inequality(self) -> Constraint | None:
        """An inequality that exposes `face` or that the point violates; None in the interior."""
        verdict = self.verdict
        if verdict is None or verdict.exists is not False:
            return self._inequality
        return self._backend.build_constraint(verdict.normal_vector, verdict.certificate.bound)

    @cached_property
    def _slacks(self) -> FacetSlacks:
        return self._backend.compute_slacks(self._statistic)

    @property
    def distance(self) -> float:
        """The least signed distance to the hyperplane of a facet, within the affine hull.

        It is negative if the point violates a facet, and is then that of the worst violation.
        """
        return float(self._slacks.distances.min(initial=inf))

    @cached_property
    def nearest(self) -> list[Constraint]:
        """The facets at `distance`. Of over 100,000 facets, it has at most one from each class."""
        slacks, distance = self._slacks, self.distance
        if distance == 0:
            return slacks.select_facets(slacks.numerators == 0)
        max_distance = distance + _DISTANCE_TOLERANCE * abs(distance)
        return slacks.select_facets(slacks.distances <= max_distance)

    @cached_property
    def _has_nearest_facets(self) -> bool:
        try:
            return bool(self.nearest)
        except LimitError, MissingExtra:
            return False

    def summary(self) -> str:
        """Describe the location, and the nearest facets if they can be computed.

        Returns
        -------
        str

        Examples
        --------
        >>> import polyergm as pe
        >>> print(pe.Polytope(pe.Beta(), 4).locate([1, 2, 2, 1]).summary())
        The point is on the boundary.
          Its smallest face has dimension 3.
          It attains equality in degree(1, 2) - degree(0, 3) ≤ 2.
          At distance 0, 1 facet:
            degree(1, 2) - degree(0, 3) ≤ 2
        """
        lines = [_LOCATION_MESSAGES[self.location]]
        if self.location == "boundary" and self.face is not None:
            lines.append(f"Its smallest face has dimension {self.face.dimension:,}.")
        if self.inequality is not None:
            relation = "violates" if self.location == "outside" else "attains equality in"
            lines.append(f"It {relation} {self.inequality}.")
        if self._has_nearest_facets:
            facet_count = format_count(len(self.nearest), "facet")
            lines.append(f"At distance {self.distance:.6g}, {facet_count}:")
            lines += [f"  {facet}" for facet in self.nearest[:_MAX_PRINTED_FACETS]]
            if len(self.nearest) > _MAX_PRINTED_FACETS:
                lines.append("  ...")
        return "\n  ".join(lines)

    def to_dict(self) -> dict[str, Any]:
        """Convert the placement to JSON-compatible values.

        Returns
        -------
        dict
            The keys are ``"location"``, ``"dimension"`` (of the face), ``"inequality"``,
            ``"distance"`` and ``"nearest"``. A value that is not available is None.

        Examples
        --------
        >>> import polyergm as pe
        >>> pe.Polytope(pe.Beta(), 4).locate([1, 2, 2, 1]).to_dict()["dimension"]
        3
        """
        has_facets = self._has_nearest_facets
        return {
            "location": self.location,
            "dimension": None if self.face is None else self.face.dimension,
            "inequality": None if self.inequality is None else self.inequality.to_dict(),
            "distance": to_json_numbers(self.distance) if has_facets else None,
            "nearest": [facet.to_dict() for facet in self.nearest] if has_facets else None,
        }

    def __repr__(self) -> str:
        return f"<Placement: {self.location}>"


def locate_statistic(backend: PolytopeBackend, statistic: Statistic) -> Placement:
    """Locate `statistic` by its verdict, or by the facets where verdicts do not apply."""
    if backend.is_verdict_polytope:
        return _locate_by_verdict(backend, statistic)
    return _locate_by_facets(backend, statistic)


def _locate_by_verdict(backend: PolytopeBackend, statistic: Statistic) -> Placement:
    verdict = backend.verdict_function(statistic)
    return Placement(verdict.location, verdict.face, verdict, backend, verdict.statistic)


def _locate_by_facets(backend: PolytopeBackend, statistic: Statistic) -> Placement:
    """Locate `statistic` in a polytope with no symmetry, inside the polytope of the verdicts."""
    slacks = backend.compute_slacks(statistic)
    outer_placement = _locate_by_verdict(backend, statistic)
    violated = np.flatnonzero(slacks.numerators < 0)
    if len(violated):
        facet = slacks.get_facet(int(violated[0]))
        return Placement("outside", None, None, backend, statistic, facet)
    if outer_placement.location == "outside":
        return outer_placement

    tight_facets = slacks.select_facets(slacks.numerators == 0)
    space = NullSpace(range(backend.coordinate_count))
    equation_normals = [normal for normal, _ in backend.equations]
    for normal in [*equation_normals, *(facet.a for facet in tight_facets)]:
        space.add_equation((index, value) for index, value in enumerate(normal) if value)
    location: Location = "interior"
    inequality = None
    if tight_facets:
        location = "boundary"
        total = np.sum([[*facet.a, facet.b] for facet in tight_facets], axis=0)
        inequality = backend.build_constraint(total[:-1], int(total[-1]))
    face = ExposedFace(len(space.free_variables), inequality)
    return Placement(location, face, None, backend, statistic, inequality)
