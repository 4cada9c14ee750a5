"""The dyads of a sample space, grouped by their node classes and their allowed states."""

from dataclasses import dataclass, replace

import numpy as np

from polyergm.models.adjacency import Adjacency
from polyergm.models.binding.bound_model import REVERSED_STATES
from polyergm.models.binding.overrides import (
    ALL_ARC_STATES,
    ALL_TIE_STATES,
    NO_BACKWARD_STATES,
    NO_FORWARD_STATES,
)
from polyergm.models.binding.sample_space import SampleSpace
from polyergm.models.triads import list_dyad_states
from polyergm.utils.arrays import Array, compute_offsets, expand_runs, group_rows, sort_unique


@dataclass(frozen=True, eq=False)
class DyadClasses:
    """Class k has `sizes[k]` dyads like the pair `representatives[:, k]`.

    A state is relative to that pair, whose first node is in the lower node class. `is_allowed`
    has a row for each state. The dyads between blocks, which are always null, are in no class.
    """

    sample_space: SampleSpace
    node_classes: Array
    representatives: Array
    sizes: Array
    is_allowed: Array
    _sorted_keys: Array

    @classmethod
    def from_node_classes(cls, space: SampleSpace, node_classes: Array) -> DyadClasses:
        """Group the dyads, given node classes that respect the modes and the mixing groups."""
        node_classes, class_blocks = _split_by_block(space, node_classes)
        node_counts = np.bincount(node_classes)
        members = np.argsort(node_classes, kind="stable")
        offsets = compute_offsets(node_counts)
        lower, ranks = expand_runs(_count_later_classes(class_blocks))
        higher, is_within = lower + ranks, ranks == 0
        products = node_counts[lower] * (node_counts[higher] - is_within)
        sizes = np.where(is_within, products // 2, products)
        lower, higher, sizes = lower[sizes > 0], higher[sizes > 0], sizes[sizes > 0]
        pairs = members[np.array([offsets[lower], offsets[higher] + (lower == higher)])]

        # The dyads that the sample space lists move to classes with their own allowed states.
        listed = _orient_dyads(node_classes, _list_constrained_dyads(space))
        listed_masks = _compute_state_masks(space, listed)
        no_pairs = np.empty((2, 0), np.int64)
        default_space = replace(space, fixed_keys=no_pairs[0], fixed_ties=no_pairs)
        default_masks = _compute_state_masks(default_space, pairs)
        keys = np.concatenate(
            [
                _compute_keys(node_classes, pairs, default_masks),
                _compute_keys(node_classes, listed, listed_masks),
                _compute_keys(node_classes, listed, _compute_state_masks(default_space, listed)),
            ]
        )
        ones = np.ones(listed.shape[1], np.int64)
        distinct_keys, first_indices, groups = np.unique(keys, True, True)
        class_sizes = np.zeros(len(distinct_keys), np.int64)
        np.add.at(class_sizes, groups, np.concatenate([sizes, ones, -ones]))
        is_nonempty = class_sizes > 0
        distinct_keys = distinct_keys[is_nonempty]
        states = np.arange(4 if space.is_directed else 2)[:, None]
        return cls(
            space,
            node_classes,
            np.hstack([pairs, listed, listed])[:, first_indices[is_nonempty]],
            class_sizes[is_nonempty],
            (distinct_keys >> states & 1).astype(bool),
            distinct_keys,
        )

    def __len__(self) -> int:
        return len(self.sizes)

    def find_classes(self, dyads: Array) -> tuple[Array, Array]:
        """Return each dyad's class, and whether its nodes are in the class's reverse order."""
        oriented = _orient_dyads(self.node_classes, dyads)
        masks = _compute_state_masks(self.sample_space, oriented)
        keys = _compute_keys(self.node_classes, oriented, masks)
        return np.searchsorted(self._sorted_keys, keys), oriented[0] != dyads[0]

    def count_states(self, graph: Adjacency) -> Array:
        """Return the number of dyads of `graph` in each state and class."""
        dyads, states = list_dyad_states(graph)
        classes, is_reversed = self.find_classes(dyads)
        if graph.is_directed:
            states = np.where(is_reversed, REVERSED_STATES[states], states)
        bins = states * len(self) + classes
        counts = np.bincount(bins, minlength=self.is_allowed.size).reshape(self.is_allowed.shape)
        counts[0] = self.sizes - counts.sum(axis=0)
        return counts


def count_class_pairs(space: SampleSpace, node_classes: Array) -> int:
    """Return the number of pairs of node classes that `DyadClasses` would list."""
    return int(_count_later_classes(_split_by_block(space, node_classes)[1]).sum())


def _split_by_block(space: SampleSpace, node_classes: Array) -> tuple[Array, Array]:
    """Return the node classes within blocks, numbered block by block, and each one's block."""
    blocks = np.zeros_like(node_classes) if space.block_indices is None else space.block_indices
    rows, classes = group_rows([blocks, node_classes])
    return classes, rows[:, 0]


def _count_later_classes(class_blocks: Array) -> Array:
    """Return, for each class, the number of classes in its block from that class on."""
    return np.searchsorted(class_blocks, class_blocks, "right") - np.arange(len(class_blocks))


def _list_constrained_dyads(space: SampleSpace) -> Array:
    node_count = max(space.node_count, 1)
    arcs = np.hstack([np.array(np.divmod(space.fixed_keys, node_count)), space.fixed_ties])
    lower, higher = np.sort(arcs, axis=0)
    dyads = np.array(np.divmod(sort_unique(lower * node_count + higher), node_count))
    if space.block_indices is None:
        return dyads
    return dyads[:, np.equal(*space.block_indices[dyads])]


def _orient_dyads(node_classes: Array, dyads: Array) -> Array:
    """Put the node of the lower class first, and within a class the lower node."""
    ranks = node_classes[dyads] * len(node_classes) + dyads
    return np.where(ranks[0] < ranks[1], dyads, dyads[::-1])


def _compute_state_masks(space: SampleSpace, dyads: Array) -> Array:
    """Return the allowed states of each dyad, as a bit mask."""
    # Each arc, with the states in which it is absent.
    arcs = [(dyads, NO_FORWARD_STATES)]
    if space.is_directed:
        arcs.append((dyads[::-1], NO_BACKWARD_STATES))
    masks = np.full(dyads.shape[1], ALL_ARC_STATES if space.is_directed else ALL_TIE_STATES)
    for (tails, heads), absent_states in arcs:
        fixed_masks = np.where(space.is_fixed_present(tails, heads), ~absent_states, absent_states)
        masks &= np.where(space.is_free(tails, heads), ALL_ARC_STATES, fixed_masks)
    return masks


def _compute_keys(node_classes: Array, dyads: Array, state_masks: Array) -> Array:
    lower, higher = node_classes[dyads]
    return (lower * len(node_classes) + higher) << 4 | state_masks
