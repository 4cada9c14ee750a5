"""The faces of the linear relaxation in which every item takes an option independently.

The vectors that the items can sum to form a Minkowski sum of polytopes. Its slice at zero couplings
contains the model polytope, so each of its valid inequalities holds on every graph.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

import numpy as np

from polyergm.geometry.cones import Cone
from polyergm.mle.dependent.count_options import CountOptions
from polyergm.mle.dependent.count_system import CountRange, CountSystem
from polyergm.mle.dependent.separator_rounding import round_separator
from polyergm.models.binding.bound_model import REVERSED_STATES
from polyergm.models.binding.dependent_bound_model import DependentBoundModel
from polyergm.models.graph_batch import GraphBatch
from polyergm.utils.arrays import Array, dot_exact

# These bound the dimension of the exact linear programs.
_MAX_GROUP_COUNT = 48
_MAX_CAPACITY_ROWS = 120


@dataclass(frozen=True, eq=False)
class RelaxedFace:
    """The face of the relaxation that `direction` exposes. Each of `normals` is constant on it."""

    options: CountOptions
    direction: list[int]
    normals: list[list[int]]

    @cached_property
    def option_mask(self) -> Array:
        """The options that the items of a graph on the face can take."""
        return self.options.compute_class_maxima(self.direction)[1]

    @property
    def bound(self) -> int:
        """The maximum of `direction` over the relaxation."""
        maxima = self.options.compute_class_maxima(self.direction)[0]
        return dot_exact(np.array(self.options.system.class_sizes, object), maxima)

    def to_statistic_normal(self, vector: Sequence[int]) -> tuple[int, ...]:
        """Return the linear form in the statistic that equals `vector` at zero couplings."""
        system = self.options.system
        denominators = system.bound_model.denominators
        normal = [0] * len(denominators)
        for column, value in zip(system.statistic_columns, vector, strict=False):
            normal[column] = value * denominators[column]
        return tuple(normal)

    def evaluate_normal(self, normal: Sequence[int]) -> int:
        """Return the value on the face of one of its `normals`."""
        options = self.options
        references = _choose_references(options.class_indices, self.option_mask)
        values = options.vectors[references].astype(object) @ np.array(normal, object)
        return dot_exact(np.array(options.system.class_sizes, object), values)

    def find_dyad_states(self, dyads: Array) -> Array:
        """Return a mask of the states on the face, with a column for each of `dyads`."""
        dyad_classes = self.options.system.dyad_classes
        class_states = np.zeros_like(dyad_classes.is_allowed)
        class_states[dyad_classes.is_allowed] = self.option_mask[: dyad_classes.is_allowed.sum()]
        classes, is_reversed = dyad_classes.find_classes(dyads)
        states = class_states[:, classes]
        if len(states) < len(REVERSED_STATES):
            return states
        return np.where(is_reversed, states[REVERSED_STATES], states)

    def contains_counts(self, count_range: CountRange, counts: Array) -> Array:
        """Return a mask of the `counts` of a range that are on the face."""
        maximum = self.options.compute_class_maxima(self.direction)[0][count_range.class_index]
        is_in_range = (counts >= count_range.minimum) & (counts <= count_range.maximum)
        scores = self.options.score_counts(count_range, counts * is_in_range, self.direction)
        return is_in_range & (scores == maximum)


class CountRelaxation:
    """Exact facial reduction of a model's relaxation."""

    def __init__(
        self, bound_model: DependentBoundModel, max_group_count: int = _MAX_GROUP_COUNT
    ) -> None:
        self.system = CountSystem(bound_model, max_group_count)
        self._options = CountOptions.from_system(self.system)

    def locate_point(
        self, target: Sequence[Fraction] | None, graphs: Sequence[Array] = ()
    ) -> RelaxedFace | None:
        """Return the smallest face that contains `target`, or a face that separates it.

        `target` is the mean statistic of `graphs`, if there are any. Without a target, the face
        is the smallest that contains every graph. The result is None if the program is too large.
        """
        bound_model = self.system.bound_model
        options = self._options
        batches = [
            GraphBatch.from_edges(bound_model.node_count, [edges], bound_model.is_directed)
            for edges in graphs
        ]
        for batch in batches:
            counts = [item.observe_counts(batch) for item in self.system.ranges]
            options = options.include_counts([np.add.outer(row, [-1, 0, 1]) for row in counts])
        while True:
            face = self._reduce_options(options, target, batches)
            if face is None:
                return None
            missing_counts = options.find_missing_counts(face.direction, face.normals)
            if not any(map(len, missing_counts)):
                return face
            options = options.include_counts(missing_counts)

    def _reduce_options(
        self,
        options: CountOptions,
        target: Sequence[Fraction] | None,
        batches: Sequence[GraphBatch],
    ) -> RelaxedFace | None:
        """Locate `target` in the relaxation that has only `options`."""
        system = self.system
        columns = system.statistic_columns
        denominators = system.bound_model.denominators
        values = (
            [] if target is None else [target[index] * denominators[index] for index in columns]
        )
        free_row_count = len(columns) - len(values)
        values += [Fraction()] * (len(system.row_keys) - len(columns))
        if batches:
            is_used = np.logical_or.reduce(list(map(options.find_observed_options, batches)))
        else:
            normal, is_used = _decompose_target(options, values)
            if normal is not None:
                normal = normal if free_row_count else round_separator(options, values, normal)
                return RelaxedFace(options, [0] * free_row_count + normal, [])
            if not is_used.any():
                return None
        # The tangent cone moves an item from any option that is used to any other of its class.
        references = _choose_references(options.class_indices, is_used)
        moves = options.vectors - options.vectors[references[options.class_indices]]
        # An empty class, such as the pairs in a mode of one node, has no item to move.
        moves[np.array([not size for size in system.class_sizes], bool)[options.class_indices]] = 0
        # The moves between used options are reversible, so only the quotient by them is searched.
        quotient_basis = Cone(moves[is_used, free_row_count:]).find_span()[1]
        direction, is_on_face = Cone(moves[:, free_row_count:]).reduce_quotient(quotient_basis)
        normals = Cone(moves[is_on_face]).find_span()[1]
        return RelaxedFace(options, [0] * free_row_count + direction, normals)


def _choose_references(class_indices: Array, mask: Array) -> Array:
    """Return each class's first option in `mask`, or its first option if it has none there."""
    order = np.lexsort((~mask, class_indices))
    return order[np.unique(class_indices[order], return_index=True)[1]]


def _decompose_target(
    options: CountOptions, values: list[Fraction]
) -> tuple[list[int] | None, Array]:
    """Return a normal that separates `values`, or else the options of one way to sum to them.

    `values` are the last rows of the system. A class's size is imposed only once a solution has
    exceeded it, since a sparse network leaves most dyad classes far from full.
    """
    class_indices = options.class_indices
    sizes = np.array(options.system.class_sizes, object)
    vectors = options.vectors[:, options.vectors.shape[1] - len(values) :]
    is_used = np.zeros(len(vectors), bool)
    references = _choose_references(class_indices, ~is_used)
    remainder = np.array(values, object) - sizes @ vectors[references].astype(object)
    moves = vectors - vectors[references[class_indices]]
    capped_classes = list(range(len(options.system.dyad_classes), len(sizes)))
    for _ in range(_MAX_CAPACITY_ROWS):
        # A capped class's reference option is the slack of its row.
        memberships = (class_indices[:, None] == np.array(capped_classes, int)).astype(np.int64)
        cone = Cone(np.hstack([moves, memberships]))
        normal, weights = cone.decompose_vector([*remainder, *sizes[capped_classes]])
        if normal is not None:
            return normal[: len(values)], is_used
        for index in set(references.tolist()) & set(weights):
            del weights[index]
        totals = np.zeros(len(sizes), object)
        np.add.at(totals, class_indices[list(weights)], np.array(list(weights.values()), object))
        if (totals <= sizes).all():
            is_used[list(weights)] = True
            is_used[references[totals < sizes]] = True
            return None, is_used
        capped_classes += np.flatnonzero(totals > sizes).tolist()
        if len(capped_classes) > _MAX_CAPACITY_ROWS + len(sizes) - len(options.system.dyad_classes):
            break
    return None, is_used
