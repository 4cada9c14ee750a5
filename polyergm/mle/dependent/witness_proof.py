"""What witnesses and valid inequalities together prove about the location of a target."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Literal

import numpy as np

from polyergm.geometry.cones import Cone
from polyergm.geometry.constraints import scale_to_integers
from polyergm.geometry.exact_linalg.null_space import NullSpace
from polyergm.mle.convex_hull import Hyperplane
from polyergm.mle.dependent.relaxations import ValidInequality
from polyergm.mle.dependent.witness_pool import WitnessEdges, WitnessPool
from polyergm.models.base import Location
from polyergm.utils.arrays import Array

ProofMethod = Literal["enumeration", "closed form", "witnesses"]
type TargetPoint = Sequence[Fraction]


@dataclass(frozen=True, eq=False)
class LocationResult:
    """A target's location, with an inequality direction · T ≤ bound that every graph satisfies.

    `dimension` is that of the smallest face that contains the target, if that is proven. The
    target is a convex combination of the `witnesses`, except that on the boundary the first of
    them lies off the face, and proves that the face is proper.
    """

    location: Location
    direction: tuple[int, ...]
    bound: Fraction
    proof: ProofMethod
    dimension: int | None = None
    witnesses: Sequence[Array] = ()
    # The normals of linear forms that are constant on the face.
    face_equations: tuple[tuple[int, ...], ...] = ()

    @property
    def is_complete(self) -> bool:
        return self.location == "outside" or self.dimension is not None


@dataclass(frozen=True)
class SearchGoal:
    """A graph level with the target in `face_normal`, and beyond it in any nonzero `direction`."""

    direction: tuple[int, ...]
    face_normal: tuple[int, ...]


def classify_point(
    target: TargetPoint,
    equations: Sequence[Hyperplane],
    inequalities: Sequence[ValidInequality],
    pool: WitnessPool,
) -> tuple[LocationResult, list[SearchGoal]]:
    """Return what is proven, and alternative goals of which one further witness must meet one.

    `target` violates each of `inequalities`, or satisfies it with equality.
    """
    for inequality in inequalities:
        if inequality.compute_violation(target) > 0:
            return LocationResult("outside", inequality.normal, inequality.bound, "witnesses"), []
    zero = (0,) * len(target)
    # The sum of the tight inequalities exposes the intersection of their faces.
    normals = np.array([zero, *(inequality.normal for inequality in inequalities)], object)
    direction = tuple(scale_to_integers(normals.sum(axis=0).tolist()))
    face_equations = tuple(row for item in inequalities for row in item.face_equations)
    space = NullSpace(range(len(target)))
    for normal, _ in equations:
        space.add_equation(enumerate(normal))
    if not space.reduce_form(enumerate(direction)):
        direction = zero
    for face_normal in face_equations:
        space.add_equation(enumerate(face_normal))
    bound = Fraction(np.array(direction, object) @ np.array(target, object))
    result = LocationResult("undecided", direction, bound, "witnesses", None, (), face_equations)

    rays = pool.statistics.subtract_point(target)
    is_on_face = np.asarray(rays.compute_scores(direction)[0] == 0, bool)
    face_indices = np.flatnonzero(is_on_face)
    if not len(face_indices):
        return result, [SearchGoal(zero, direction)]
    face_rays = rays.numerators[face_indices]
    lineality = Cone(face_rays).find_lineality()

    def build_goal(normal: Sequence[int], sign: int = 1) -> SearchGoal:
        values = sign * np.array(normal, object) * np.array(rays.denominators, object)
        return SearchGoal(tuple(scale_to_integers(values.tolist())), direction)

    goals = []
    if any(lineality.direction):
        goals = [build_goal(lineality.direction)]
    elif lineality.dimension < len(space.free_variables):
        candidates = [build_goal(normal, sign) for normal in lineality.normals for sign in (1, -1)]
        goals = [goal for goal in candidates if space.reduce_form(enumerate(goal.direction))]
    if not lineality.mask.any() or (goals and not any(direction)):
        return result, goals
    off_face_indices = np.flatnonzero(~is_on_face)[:1]
    if any(direction) and not len(off_face_indices):
        return result, [SearchGoal(tuple(-value for value in direction), zero)]
    # A witness at the target itself comes first, since the dyads of the face are read from it.
    coincident_indices = np.flatnonzero(~face_rays.any(axis=1))[:1].tolist()
    support = face_indices[coincident_indices + lineality.spanning_indices]
    witnesses = WitnessEdges(pool.witnesses[index] for index in [*off_face_indices, *support])
    location: Location = "boundary" if any(direction) else "interior"
    dimension = None if goals else lineality.dimension
    return replace(result, location=location, dimension=dimension, witnesses=witnesses), goals
