"""What toggling one tie does to the counts on which dependent terms are defined."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from polyergm.models.adjacency import Adjacency, PathType, Relation
from polyergm.models.triads import (
    compute_dyad_states,
    count_third_nodes,
    count_triad_classes,
)
from polyergm.utils.arrays import Array


@dataclass(frozen=True, eq=False)
class PartnerChanges:
    """The pairs that gain or lose one shared partner, with the toggle that causes each change."""

    toggle_indices: Array
    first: Array
    second: Array
    old_counts: Array


@dataclass(frozen=True, eq=False)
class ToggleBatch:
    """Alternative edits of `graph`. Each adds one tie if it is absent, and removes it otherwise."""

    graph: Adjacency
    tails: Array
    heads: Array
    _partner_changes: dict[tuple[PathType, bool], PartnerChanges] = field(
        default_factory=dict, repr=False
    )

    def __len__(self) -> int:
        return len(self.tails)

    @cached_property
    def signs(self) -> Array:
        """1 where the tie is added, and -1 where it is removed."""
        return np.where(self.graph.has_arcs(self.tails, self.heads), -1, 1)

    @cached_property
    def has_reverse_arc(self) -> Array:
        return self.graph.has_arcs(self.heads, self.tails)

    def list_relation_changes(self, relation: Relation) -> tuple[Array, Array, Array]:
        """Return a toggle's index, a node and a neighbour, for each change of `relation`."""
        indices = np.arange(len(self))
        if self.graph.is_directed:
            if relation is Relation.OUT:
                return indices, self.tails, self.heads
            if relation is Relation.IN:
                return indices, self.heads, self.tails
            indices = np.flatnonzero(self.has_reverse_arc == (relation is Relation.MUTUAL))
        tails, heads = self.tails[indices], self.heads[indices]
        return np.tile(indices, 2), np.concatenate([tails, heads]), np.concatenate([heads, tails])

    def get_partner_changes(self, path_type: PathType, edges_only: bool) -> PartnerChanges:
        """Return the affected pairs: ordered ones if the graph is directed, and else unordered."""
        key = path_type, edges_only
        if key not in self._partner_changes:
            relations = path_type.value
            indices, first, second = self._list_affected_pairs(*relations)
            if self.graph.is_directed:
                other_indices, other_second, other_first = self._list_affected_pairs(
                    *relations[::-1]
                )
                indices = np.concatenate([indices, other_indices])
                first = np.concatenate([first, other_first])
                second = np.concatenate([second, other_second])
            if edges_only:
                is_edge = self.graph.has_arcs(first, second)
                indices, first, second = indices[is_edge], first[is_edge], second[is_edge]
            counts = self.graph.count_partners(path_type, first, second)
            self._partner_changes[key] = PartnerChanges(indices, first, second, counts)
        return self._partner_changes[key]

    def _list_affected_pairs(
        self, changed_relation: Relation, other_relation: Relation
    ) -> tuple[Array, Array, Array]:
        """Return a toggle's index, its endpoint and another node, for each changed two-path."""
        toggle_indices, nodes, partners = self.list_relation_changes(changed_relation)
        indices, others = self.graph.get_index(other_relation.transpose).list_neighbors(partners)
        is_pair = others != nodes[indices]
        return toggle_indices[indices[is_pair]], nodes[indices[is_pair]], others[is_pair]

    @cached_property
    def triad_census_changes(self) -> Array:
        """A row for each toggle, with the change in the count of each triad class."""
        old_states = compute_dyad_states(self.graph, self.tails, self.heads)
        new_states = old_states ^ (1 if self.graph.is_directed else 3)
        counts = count_third_nodes(self.graph, self.tails, self.heads, self.graph.node_count)
        return count_triad_classes(new_states, counts) - count_triad_classes(old_states, counts)
