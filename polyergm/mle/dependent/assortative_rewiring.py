"""Rewiring that changes covariate terms, and keeps each class's degrees and the mixing counts."""

from collections.abc import Callable, Sequence
from fractions import Fraction

import numpy as np

from polyergm.mle.dependent.count_system import CountSystem
from polyergm.utils.arrays import Array

# Sorted endpoints move by up to this many positions, so that few ties become loops or repeat.
_JITTER = 6


class AssortativeRewiring:
    """Adjusts the dyad-independent blocks that have too many node types to be in `system`."""

    def __init__(
        self, system: CountSystem, simplify_ties: Callable[[Array], Array], rng: np.random.Generator
    ) -> None:
        self._bound_model = bound_model = system.bound_model
        self._node_classes = system.dyad_classes.node_classes
        self._simplify_ties = simplify_ties
        self._rng = rng
        self._blocks = [
            (bound_model.get_block_columns(name), node_types)
            for name, node_types in bound_model.node_types_by_block.items()
            if bound_model.blocks[name].column not in system.statistic_columns
        ]

    def move_towards(self, ties: Array, target: Sequence[Fraction]) -> Array:
        """Sort the fraction of `ties` that brings each block nearest to `target`."""
        for columns, node_types in self._blocks:
            current = self._compute_statistic(ties)[columns]
            residual = np.array(target, float)[columns] - current
            for sign in (1, -1):
                change = self._compute_statistic(self._sort_ties(ties, node_types, sign))[columns]
                change -= current
                # A block that ignores the matching, such as nodecov, changes only by dropped ties.
                is_effective = np.abs(change).sum() > 0.05 * np.abs(current).sum()
                if is_effective and change @ residual > 0:
                    fraction = change @ residual / (change @ change)
                    ties = self._sort_ties(ties, node_types, sign, fraction)
                    break
        return ties

    def maximize_direction(self, ties: Array, direction: Array) -> Array:
        """Sort the degrees and then the ties by each block's node types, where that is a gain."""
        for rewire in (self._sort_degrees, self._sort_ties):
            for _, node_types in self._blocks:
                variants = [ties, rewire(ties, node_types, 1), rewire(ties, node_types, -1)]
                ties = max(variants, key=lambda edges: self._compute_statistic(edges) @ direction)
        return ties

    def _compute_statistic(self, ties: Array) -> Array:
        return np.array(self._bound_model.compute_graph_statistics([ties]).float_values[0])

    def _sort_degrees(self, ties: Array, node_types: Array, sign: int) -> Array:
        """Relabel the nodes of each class, so that the degree is monotone in the node type."""
        classes = self._node_classes
        degrees = np.bincount(ties.ravel(), minlength=len(classes))
        labels = np.empty(len(classes), np.int64)
        labels[np.lexsort((degrees, classes))] = np.lexsort((sign * node_types, classes))
        return self._simplify_ties(labels[ties])

    def _sort_ties(self, ties: Array, node_types: Array, sign: int, fraction: float = 1) -> Array:
        """Rematch a `fraction` of the ties within their class pairs, in order of node type."""
        is_selected = self._rng.random(ties.shape[1]) < fraction
        selected = ties[:, is_selected]
        if not self._bound_model.is_directed:
            keys = self._node_classes[selected] + self._rng.random(selected.shape)
            selected = np.where(keys[0] < keys[1], selected, selected[::-1])
        groups = np.array([len(self._node_classes), 1]) @ self._node_classes[selected]
        rows = []
        for nodes, row_sign in zip(selected, (1, sign), strict=True):
            noise = self._rng.random(len(nodes))
            order = np.lexsort((noise, row_sign * node_types[nodes], groups))
            positions = np.arange(len(nodes)) + _JITTER * self._rng.random(len(nodes))
            rows.append(nodes[order[np.lexsort((positions, groups[order]))]])
        return self._simplify_ties(np.hstack([ties[:, ~is_selected], np.array(rows)]))
