"""The coarsest partition of the nodes on which the linear algebra of a face can be done.

The nodes of a *group* are interchangeable on the face. A direction that varies within a group is a
combination of directions that distinguish one node from the others. So it is enough to split each
group into two parts: one *representative* node, and the *remainder*.
"""

from collections.abc import Sequence
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from polyergm.geometry.exact_linalg.null_space import NullSpace
from polyergm.geometry.face import Face
from polyergm.geometry.lineality import FaceRows, compute_lineality_space
from polyergm.models.binding.aggregated_statistic import AggregatedStatistic
from polyergm.models.binding.design_rows import DesignRows
from polyergm.models.binding.partition import NodePartition
from polyergm.models.binding.row_tiles import map_tiles, tile_all_rows
from polyergm.utils.arrays import Array, compute_offsets, factorize_integers


class ContrastSpace(NamedTuple):
    """The z for which z at one node of a group and -z at another is in the lineality space.

    `vectors` span these z, and the entries of z in `pivot_columns` determine it.
    """

    pivot_columns: list[int]
    vectors: list[Array]


class SymmetryPartition:
    """The groups of a face's nodes, each split into its representative and its remainder.

    Part g of `partition` is the representative of group g, and `remainder_parts[g]` is the part of
    its other nodes, or -1 if it is not split. Each of `separate_classes` forms a group by itself.
    """

    def __init__(self, face: Face, separate_classes: Sequence[int] = ()) -> None:
        aggregated = self.aggregated_statistic = face.aggregated_statistic
        _, initial_groups, _ = face.class_groups
        penalties, is_exceptional = _find_exceptional_classes(aggregated, initial_groups)
        is_exceptional[list(separate_classes)] = True
        self.class_to_group = _refine_groups(aggregated, initial_groups, is_exceptional)
        self.group_sizes = np.bincount(self.class_to_group, aggregated.node_counts).astype(np.int64)

        group_count = len(self.group_sizes)
        split_groups = np.flatnonzero((self.group_sizes > 1) & (aggregated.node_column_count > 0))
        self.remainder_parts = np.full(group_count, -1)
        self.remainder_parts[split_groups] = group_count + np.arange(len(split_groups))
        self.part_to_group = np.concatenate([np.arange(group_count), split_groups])

        representative_classes = np.flatnonzero(
            rank_within_groups(self.class_to_group, [penalties]) == 0
        )
        order = np.argsort(self.class_to_group[representative_classes])
        representative_classes = representative_classes[order]
        part_to_class = representative_classes[self.part_to_group]
        self.partition: NodePartition = aggregated
        if not np.array_equal(part_to_class, np.arange(len(aggregated))):
            self.partition = self._build_partition(representative_classes)
        self.direction = aggregated.take_parts(face.direction, part_to_class)
        self.face_rows = map_tiles(
            partial(_attach_face_states, self.direction), tile_all_rows(self.partition)
        )

    def _build_partition(self, representative_classes: Array) -> NodePartition:
        """Return the representatives and remainders, given each group's representative class."""
        aggregated = self.aggregated_statistic
        class_to_part = np.maximum(self.class_to_group, self.remainder_parts[self.class_to_group])
        singletons = representative_classes[aggregated.node_counts[representative_classes] == 1]
        class_to_part[singletons] = self.class_to_group[singletons]
        is_split = self.remainder_parts >= 0
        part_sizes = np.concatenate(
            [np.where(is_split, 1, self.group_sizes), self.group_sizes[is_split] - 1]
        )
        return NodePartition(
            bound_model=aggregated.bound_model,
            node_counts=part_sizes,
            representatives=aggregated.representatives[representative_classes[self.part_to_group]],
            node_to_class=aggregated.node_to_class,
            class_to_part=class_to_part,
        )

    def expand_to_classes(self, vector: Array) -> Array:
        """Map a vector on the parts to the classes, by the values of their representatives."""
        return self.partition.take_parts(vector, self.class_to_group)

    @cached_property
    def lineality_space(self) -> NullSpace:
        """The directions in the lineality space that are constant on each part."""
        aggregated = self.aggregated_statistic
        # The fit holds the free variables constant. Choosing them from large groups with large
        # statistics keeps the problem in the other variables well conditioned.
        node_values, _ = aggregated.split_vector(aggregated.float_values)
        magnitudes = np.zeros(len(self.group_sizes))
        np.maximum.at(magnitudes, self.class_to_group, np.abs(node_values).sum(axis=1))
        group_priority = self.group_sizes - 1 / (2 + np.log1p(magnitudes))
        priority = self.partition.join_vector(
            np.repeat(group_priority[self.part_to_group], self.partition.node_column_count),
            np.arange(-aggregated.bound_model.scalar_count, 0),
        )
        return compute_lineality_space(self.face_rows, priority.tolist())

    @cached_property
    def group_lineality_space(self) -> NullSpace:
        """The directions in the lineality space that are constant on each group."""
        space = self.lineality_space.copy()
        for group in np.flatnonzero(self.remainder_parts >= 0).tolist():
            for difference in self._build_difference_forms(group):
                space.add_equation(difference)
        return space

    @cached_property
    def contrasts(self) -> dict[int, ContrastSpace]:
        """The contrast space of each group that has a nonzero one."""
        result = {}
        width = self.partition.node_column_count
        for group in np.flatnonzero(self.remainder_parts >= 0).tolist():
            forms = list(map(self.lineality_space.reduce_form, self._build_difference_forms(group)))
            if not any(forms):
                continue
            free_variables = (free for form in forms for free in form)
            vectors = {tuple(form.get(free, 0) for form in forms) for free in free_variables}
            complement = NullSpace(range(width, 0, -1))
            for vector in vectors:
                complement.add_equation(enumerate(vector))
            result[group] = ContrastSpace(
                [column for column in range(width) if column not in complement.free_variables],
                [np.array(vector, object) for vector in vectors],
            )
        return result

    def _build_difference_forms(self, group: int) -> list[list[tuple[int, int]]]:
        """Return, for each node column, a group's representative minus its remainder."""
        width = self.partition.node_column_count
        remainder = int(self.remainder_parts[group])
        return [
            [(group * width + column, 1), (remainder * width + column, -1)]
            for column in range(width)
        ]


def _attach_face_states(direction: Array, rows: DesignRows) -> FaceRows:
    return rows, rows.get_face_states(direction)


def rank_within_groups(group_indices: Array, keys: Sequence[Array]) -> Array:
    """Return each item's rank within its group. The last of `keys` is the primary sort key."""
    order = np.lexsort((*keys, group_indices))
    sorted_groups = group_indices[order]
    ranks = np.empty(len(order), np.int64)
    ranks[order] = np.arange(len(order)) - np.searchsorted(sorted_groups, sorted_groups)
    return ranks


def rank_classes_by_weight(aggregated: AggregatedStatistic, class_to_group: Array) -> Array:
    """Return each class's rank within its group, by descending node count and then statistic."""
    node_values, _ = aggregated.split_vector(aggregated.float_values)
    magnitudes = np.log1p(np.abs(node_values)).sum(axis=1)
    return rank_within_groups(class_to_group, [-magnitudes, -aggregated.node_counts])


def _collect_restricted_units(aggregated: AggregatedStatistic) -> tuple[list[Array], Array]:
    """Return the classes at the endpoints of restricted units, and a mask of exceptional classes.

    A class is exceptional if it is in a unit set that consists of overrides alone, or in a dyad
    with one forbidden arc in a model whose arcs interact. Its equations are then unique to it.
    """
    restricted: list[Array] = []
    is_exceptional = np.zeros(len(aggregated), bool)
    if not aggregated.node_column_count:
        return restricted, is_exceptional
    for unit_set in aggregated.bound_model.unit_sets:
        if (overrides := unit_set.overrides) is None:
            continue
        if not unit_set.is_default_active:
            is_exceptional[aggregated.get_part_indices(overrides.endpoints)] = True
            continue
        restricted.append(
            aggregated.get_part_indices(overrides.endpoints[:, overrides.is_restricted])
        )
        if any(entry.is_interaction for entry in unit_set.design_entries):
            endpoints = overrides.endpoints[:, overrides.is_restricted & overrides.is_active]
            is_exceptional[aggregated.get_part_indices(endpoints)] = True
    return restricted, is_exceptional


def _find_exceptional_classes(
    aggregated: AggregatedStatistic, class_to_group: Array
) -> tuple[Array, Array]:
    """Return each class's penalty as a representative, and a mask of those that must be separate.

    Take from each group a few *pivots*, among which no unit is restricted. A node that has no
    restricted unit with a pivot satisfies every kind of equation that a pivot satisfies, so it is
    interchangeable with one, whatever other units it lacks. The remaining nodes are exceptional.
    The penalty grows with the number of a class's restricted units.
    """
    restricted, is_exceptional = _collect_restricted_units(aggregated)
    class_count = len(aggregated)
    restriction_counts = np.zeros(class_count, np.int64)
    for endpoints in restricted:
        restriction_counts += np.bincount(endpoints.ravel(), minlength=class_count)
    if not restriction_counts.any():
        return restriction_counts, is_exceptional

    def count_in_group(mask: Array) -> Array:
        """Count, for each class, the nodes of its group whose classes are in `mask`."""
        return np.bincount(class_to_group, aggregated.node_counts * mask)[class_to_group]

    min_pivots = 1 + max(len(endpoints) for endpoints in restricted)
    is_unrestricted = restriction_counts == 0
    # The number of nodes that precede each class in its group, the least restricted first.
    order = np.lexsort((restriction_counts, class_to_group))
    sorted_groups = class_to_group[order]
    offsets = compute_offsets(aggregated.node_counts[order])
    preceding_counts = np.empty(class_count, np.int64)
    preceding_counts[order] = offsets[:-1] - offsets[np.searchsorted(sorted_groups, sorted_groups)]
    is_pivot = is_unrestricted | (
        (count_in_group(is_unrestricted) < min_pivots) & (preceding_counts < 2 * min_pivots)
    )
    while True:
        for endpoints in restricted:
            other_pivot_counts = is_pivot[endpoints].sum(axis=0) - is_pivot[endpoints]
            is_exceptional[endpoints[(other_pivot_counts > 0) | (len(endpoints) == 1)]] = True
        # In a group with too few regular pivots, no node can stand for a restricted one.
        lacks_pivots = count_in_group(is_pivot & ~is_exceptional) < min_pivots
        is_exceptional |= ~is_unrestricted & lacks_pivots
        if is_pivot[lacks_pivots].all():
            return restriction_counts + class_count * is_exceptional, is_exceptional
        is_pivot |= lacks_pivots


def _refine_groups(
    aggregated: AggregatedStatistic, class_to_group: Array, is_exceptional: Array
) -> Array:
    """Return the group of each class after each exceptional class becomes a group by itself.

    A group of two nodes from different classes is also split, because their contrast can be in the
    lineality space when neither node's coordinate is.
    """
    group_sizes = np.bincount(class_to_group, aggregated.node_counts * ~is_exceptional)
    is_in_pair = (group_sizes[class_to_group] == 2) & (aggregated.node_counts == 1)
    is_separate = is_exceptional | is_in_pair
    class_indices = np.arange(len(aggregated))
    if is_separate.all():
        return class_indices
    keys = np.where(is_separate, len(group_sizes) + class_indices, class_to_group)
    return factorize_integers(keys)[1]
