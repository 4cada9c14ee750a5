"""Inequalities and equations that every graph satisfies, from several outer relaxations."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

import numpy as np

from polyergm.data.rationals import to_common_denominator
from polyergm.data.statistic import Statistic
from polyergm.errors import LimitError
from polyergm.geometry.cones import Cone
from polyergm.geometry.constraints import compute_echelon_form
from polyergm.geometry.face import Face
from polyergm.geometry.general_face import GeneralFace
from polyergm.geometry.polygons import compute_turan_polygon
from polyergm.mle.certificate import rescale_direction
from polyergm.mle.convex_hull import ExactConvexHull, Hyperplane
from polyergm.mle.dependent.count_relaxation import CountRelaxation, RelaxedFace
from polyergm.mle.independent.verdict import IndependentVerdict
from polyergm.models.binding.dependent_bound_model import DependentBoundModel
from polyergm.models.point_set import RationalPointSet
from polyergm.models.terms.dependent import Subgraph
from polyergm.utils.arrays import Array

# Past this many nodes, only signs and the equations that need no relaxation are checked.
MAX_RELAXED_NODES = 10_000_000
# With more node classes, the dyad-independent submodel is slower than the count relaxation.
MAX_CHEAP_CLASS_COUNT = 300

# Columns of the statistic, and points whose convex hull contains their values on every graph.
type PointRelaxation = tuple[Array, RationalPointSet]


@dataclass(frozen=True)
class ValidInequality:
    """The inequality normal · T ≤ bound, for the statistic T of every graph.

    `face_equations` holds the normals of linear forms that are constant where it is tight.
    """

    normal: tuple[int, ...]
    bound: Fraction
    face_equations: tuple[tuple[int, ...], ...] = ()

    def compute_violation(self, target: Sequence[Fraction]) -> Fraction:
        pairs = zip(self.normal, target, strict=True)
        return sum((coefficient * value for coefficient, value in pairs), start=-self.bound)


class OuterRelaxations:
    """The source of a model's valid inequalities and equations."""

    def __init__(self, bound_model: DependentBoundModel) -> None:
        self.bound_model = bound_model
        self._is_full_dimensional = False
        self._faces: dict[tuple[Fraction, ...], RelaxedFace | None] = {}

    def find_equations(self, statistics: RationalPointSet) -> list[Hyperplane]:
        """Return a basis of the known equations. There is none if graphs' `statistics` span."""
        return [] if self.is_spanned_by(statistics) else self._equations

    def is_spanned_by(self, statistics: RationalPointSet) -> bool:
        """Return whether these or earlier `statistics` of graphs show full dimension."""
        if not self._is_full_dimensional and len(statistics) > statistics.coordinate_count:
            differences = statistics.numerators - statistics.numerators[0]
            self._is_full_dimensional = not Cone(differences).find_span()[1]
        return self._is_full_dimensional

    def iter_active_inequalities(
        self, target: Sequence[Fraction], graphs: Sequence[Array]
    ) -> Iterator[list[ValidInequality]]:
        """Yield growing lists of inequalities that `target` violates or satisfies with equality.

        The cheapest and simplest come first. `graphs`, if any, have the mean statistic `target`.
        """
        inequalities = self._find_sign_inequalities(target)
        if not (graphs or self._is_full_dimensional):
            inequalities = [*self._find_violated_equations(target), *inequalities]
        yield inequalities
        if self.bound_model.node_count > MAX_RELAXED_NODES:
            return
        sources = [self._find_point_inequalities, self._find_count_inequalities]
        is_cheap = self.bound_model.attribute_classes.max(initial=0) < MAX_CHEAP_CLASS_COUNT
        sources.insert(1 if is_cheap else 2, self._find_independent_inequalities)
        for find_inequalities in sources:
            active = [
                inequality
                for inequality in find_inequalities(target, graphs)
                if inequality.compute_violation(target) >= 0
            ]
            if active:
                inequalities = [*inequalities, *active]
                yield inequalities

    def find_relaxed_face(
        self, target: Sequence[Fraction], graphs: Sequence[Array]
    ) -> RelaxedFace | None:
        """Return the count relaxation's face for `target`, or None if that is too large."""
        key = tuple(target)
        if key not in self._faces:
            relaxation = self.count_relaxation
            self._faces[key] = relaxation.locate_point(target, graphs) if relaxation else None
        return self._faces[key]

    @cached_property
    def count_relaxation(self) -> CountRelaxation | None:
        return self._build_count_relaxation()

    def _build_count_relaxation(self, **options: int) -> CountRelaxation | None:
        if self.bound_model.node_count <= MAX_RELAXED_NODES and self.bound_model.unit_count:
            with suppress(LimitError):
                return CountRelaxation(self.bound_model, **options)
        return None

    @cached_property
    def _equations(self) -> list[Hyperplane]:
        bound_model = self.bound_model
        equations = [
            (self._embed_normal(columns, normal), bound)
            for columns, points in self._iter_point_relaxations()
            for normal, bound in ExactConvexHull(points).equations
        ]
        edge_term = bound_model.edge_term
        for name, term in bound_model.terms.items():
            if edge_term and term.is_edge_partition(bound_model.node_count):
                # The entries of the block sum to the number of edges.
                normal = [edge_term.denominator] + [-2] * len(bound_model.blocks[name])
                columns = bound_model.get_block_columns(edge_term.block_name, name)
                equations.append((self._embed_normal(columns, normal), Fraction()))
        # Equations do not depend on which attribute classes have which degrees.
        relaxation = self._build_count_relaxation(max_group_count=1)
        space = bound_model.sample_space
        graphs = [] if space.degree_bounds else [space.fixed_ties]
        if relaxation and (face := relaxation.locate_point(None, graphs)):
            equations += [
                (face.to_statistic_normal(normal), Fraction(face.evaluate_normal(normal)))
                for normal in face.normals
            ]
        relaxed_columns = relaxation.system.statistic_columns if relaxation else []
        node_specific_columns = bound_model.get_block_columns(*bound_model.node_specific_blocks)
        if not np.isin(node_specific_columns, relaxed_columns).all():
            with suppress(LimitError):
                origin = [Fraction()] * bound_model.scalar_count
                origin_face = self._diagnose_independent_terms(origin).reduction.face
                assert isinstance(origin_face, GeneralFace)
                equations += [
                    (self._embed_independent_normal(origin_face, normal), Fraction())
                    for normal in origin_face.full_face.iter_equations()
                ]
        return compute_echelon_form(equations, bound_model.scalar_count)

    def _find_violated_equations(self, target: Sequence[Fraction]) -> list[ValidInequality]:
        half_spaces = (
            ValidInequality(tuple(sign * value for value in normal), sign * bound)
            for normal, bound in self._equations
            for sign in (1, -1)
        )
        return [side for side in half_spaces if side.compute_violation(target) > 0]

    def _find_sign_inequalities(self, target: Sequence[Fraction]) -> list[ValidInequality]:
        """Return the inequality T ≥ 0 for each built-in count T that is at most 0 in `target`."""
        names = [name for name, term in self.bound_model.terms.items() if not term.is_user_defined]
        # A dyad-independent block has such a phrase only if it is a count.
        names += self.bound_model.zero_phrases
        normals = [
            self._embed_normal(column[None], [-1])
            for column in self.bound_model.get_block_columns(*names)
            if target[column] <= 0
        ]
        return [ValidInequality(normal, Fraction(), (normal,)) for normal in normals]

    def _find_point_inequalities(
        self, target: Sequence[Fraction], graphs: Sequence[Array]
    ) -> Iterator[ValidInequality]:
        for columns, points in self._iter_point_relaxations():
            hull = ExactConvexHull(points)
            location, direction = hull.locate_point([target[column] for column in columns])
            if location in ("boundary", "outside"):
                on_face, bound = points.find_exposed_face(direction)
                equations = ExactConvexHull(points.take_rows(on_face)).equations
                face_equations = tuple(self._embed_normal(columns, row) for row, _ in equations)
                yield ValidInequality(self._embed_normal(columns, direction), bound, face_equations)

    def _find_count_inequalities(
        self, target: Sequence[Fraction], graphs: Sequence[Array]
    ) -> Iterator[ValidInequality]:
        face = self.find_relaxed_face(target, graphs)
        if face is not None and any(face.direction):
            face_equations = tuple(map(face.to_statistic_normal, face.normals))
            normal = face.to_statistic_normal(face.direction)
            yield ValidInequality(normal, Fraction(face.bound), face_equations)

    def _find_independent_inequalities(
        self, target: Sequence[Fraction], graphs: Sequence[Array]
    ) -> Iterator[ValidInequality]:
        if not self.bound_model.node_specific_blocks:
            return
        try:
            verdict = self._diagnose_independent_terms(target)
        except LimitError:
            return
        if verdict.exists is False:
            face = verdict.reduction.face
            assert isinstance(face, GeneralFace)
            equations = face.iter_equations() if verdict.location == "boundary" else ()
            yield ValidInequality(
                self._embed_independent_normal(face, face.direction),
                Fraction(verdict.certificate.bound),
                tuple(self._embed_independent_normal(face, normal) for normal in equations),
            )

    def _iter_point_relaxations(self) -> Iterator[PointRelaxation]:
        """Yield the Turán polygon of edges and triangles, and the hulls that terms declare."""
        bound_model = self.bound_model
        edge_term = bound_model.edge_term
        triangle_term = bound_model.find_subgraph_term(Subgraph.TRIANGLE)
        if edge_term and triangle_term and not bound_model.is_directed:
            # The terms' numerators count each edge twice and each triangle three times.
            vertices = np.array(compute_turan_polygon(bound_model.node_count), object) * [2, 3]
            columns = bound_model.get_block_columns(edge_term.block_name, triangle_term.block_name)
            denominators = edge_term.denominator, triangle_term.denominator
            yield columns, RationalPointSet(vertices, denominators)
        for name, term in bound_model.terms.items():
            points = term.compute_hull_points(bound_model.node_count)
            if points is not None:
                yield bound_model.get_block_columns(name), RationalPointSet.from_integers(points)

    def _diagnose_independent_terms(self, target: Sequence[Fraction]) -> IndependentVerdict:
        """Locate `target` in the polytope of the dyad-independent terms alone."""
        submodel = self.bound_model.independent_part
        values = np.array(target, object)
        blocks = [values[self.bound_model.get_block_columns(name)] for name in submodel.blocks]
        arrays, denominator = to_common_denominator(blocks, max_denominator_bits=None)
        numerators = dict(zip(submodel.blocks, arrays, strict=True))
        statistic = Statistic(submodel.nodes, numerators, denominator)
        return IndependentVerdict.from_statistic(submodel, statistic)

    def _embed_independent_normal(self, face: Face, direction: Array) -> tuple[int, ...]:
        """Convert a `direction` of the dyad-independent submodel to a normal over all columns."""
        aggregated = face.aggregated_statistic
        normal, _ = rescale_direction(aggregated, direction)
        names = self.bound_model.independent_part.blocks
        values = np.concatenate([normal[aggregated.get_entry_coordinates(name)] for name in names])
        return self._embed_normal(self.bound_model.get_block_columns(*names), values)

    def _embed_normal(self, columns: Array, values: Sequence[int] | Array) -> tuple[int, ...]:
        """Return the normal that has `values` at `columns`, and 0 elsewhere."""
        normal = np.zeros(self.bound_model.scalar_count, object)
        normal[columns] = [int(value) for value in values]
        return tuple(normal.tolist())
