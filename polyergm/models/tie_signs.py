"""The signs of what single ties add to a dyad-independent block, by groups of nodes."""

from typing import Any

import numpy as np

from polyergm.models.adjacency import CHUNK_SIZE
from polyergm.models.binding.overrides import FORWARD_STATE
from polyergm.models.binding.sample_space import SampleSpace, validate_group_count
from polyergm.models.terms.base import DyadBlock
from polyergm.utils.arrays import Array, group_rows


def compute_tie_signs(
    block: DyadBlock, signs: Array, space: SampleSpace
) -> tuple[Array, Array, Array]:
    """Return each node's group, and two masks over the ties from one group to another.

    They mark the ties that decrease, and that increase, some entry of `block` times its sign.
    """
    keys = [np.repeat(np.arange(len(space.mode_sizes)), space.mode_sizes)]
    if block.node_types is not None:
        keys.append(block.node_types)
    if block.node_mask is not None:
        entry_signs, signs = signs, np.zeros(space.node_count, np.int64)
        signs[block.node_mask] = entry_signs
        keys.append(signs)
    group_keys, groups = group_rows(keys)
    group_count = len(group_keys)
    validate_group_count(group_count)
    representatives = np.empty(group_count, np.int64)
    representatives[groups] = np.arange(space.node_count)

    is_negative, is_positive = np.zeros((2, group_count**2), bool)
    for start in range(0, group_count**2, CHUNK_SIZE):
        indices = np.arange(start, min(start + CHUNK_SIZE, group_count**2))
        endpoints = representatives[np.array(np.divmod(indices, group_count))]
        if space.kind == "bipartite":
            # A design entry expects a row and then a column.
            endpoints = np.sort(endpoints, axis=0)
            is_dyad = (endpoints[0] < space.mode_sizes[0]) & (endpoints[1] >= space.mode_sizes[0])
            indices, endpoints = indices[is_dyad], endpoints[:, is_dyad]
        changes = _compute_tie_changes(block, endpoints)
        for columns, _ in changes:
            total = sum(values * (other_columns == columns) for other_columns, values in changes)
            products = np.broadcast_to(np.sign(total) * signs[columns], len(indices))
            is_negative[indices] |= products < 0
            is_positive[indices] |= products > 0
    shape = group_count, group_count
    return groups, is_negative.reshape(shape), is_positive.reshape(shape)


def _compute_tie_changes(block: DyadBlock, endpoints: Array) -> list[tuple[Any, Any]]:
    """Return each entry's column, or node if it is per-node, and its exact value at each tie."""
    changes = []
    for entry in block.entries:
        if entry.column_count and (multiplier := entry.state_multipliers[FORWARD_STATE]):
            columns, values = entry.accessor(list(endpoints), True) if entry.accessor else (0, 1)
            if entry.endpoint is not None:
                columns = endpoints[entry.endpoint]
            changes.append((columns, np.asarray(values) * multiplier))
    return changes
