"""The test of whether a covariate that omits pairs is sparse, and 0 there, or is incomplete."""

import numpy as np

from polyergm.data.nodes import NetworkKind, NodeSet
from polyergm.data.raw_edges import ExcludedPairsGetter
from polyergm.errors import InputError
from polyergm.utils.arrays import Array
from polyergm.utils.formatting import format_list

# A covariate that lists a larger fraction of the pairs is meant to list them all.
MAX_SPARSE_FRACTION = 2 / 3


def find_omitted_pairs(
    nodes: NodeSet,
    kind: NetworkKind,
    endpoints: tuple[Array, Array],
    get_excluded_pairs: ExcludedPairsGetter | None,
) -> Array:
    """Return the excluded pairs that a dense covariate omits, as a (2, k) array of node indices.

    `endpoints` has the distinct pairs with a value, smaller index first unless `kind` is directed.
    A sparse covariate omits none. A dense one that omits any other pair is refused.
    """
    no_pairs = np.empty((2, 0), np.int64)
    excluded = no_pairs if get_excluded_pairs is None else get_excluded_pairs(nodes, kind)
    row_count, column_count = nodes.adjacency_shape
    dyad_count = row_count * (column_count if nodes.is_two_mode else (row_count - 1) / 2)
    if len(endpoints[0]) <= MAX_SPARSE_FRACTION * (dyad_count - excluded.shape[1]):
        return no_pairs

    has_value = np.zeros((len(nodes), len(nodes)), bool)
    has_value[endpoints] = True
    is_required = _build_pair_mask(nodes, kind)
    is_required[excluded[0], excluded[1]] = False
    required_count = np.count_nonzero(is_required)
    value_count = np.count_nonzero(is_required & has_value)
    # A table of distances lists each dyad once, which is half of a directed network's pairs.
    is_one_way = kind == "directed" and not (has_value & has_value.T).any()
    covered_count = 2 * value_count if is_one_way else value_count
    if covered_count <= MAX_SPARSE_FRACTION * required_count:
        return no_pairs

    if value_count < required_count:
        omitted_pairs = (
            nodes.format_pair(tail, head)
            for tail, row in enumerate(is_required & ~has_value)
            for head in np.flatnonzero(row).tolist()
        )
        listing = format_list(omitted_pairs, int(required_count - value_count))
        direction_hint = "The network is directed, so each pair needs a value both ways. "
        raise InputError(
            f"{value_count:,} of {required_count:,} pairs have a value, and there is none for "
            f"{listing}. {direction_hint if is_one_way else ''}List every pair, with 0 where "
            "that is its value. To leave a pair out of the model, use missing=."
        )
    return excluded[:, ~has_value[excluded[0], excluded[1]]]


def _build_pair_mask(nodes: NodeSet, kind: NetworkKind) -> Array:
    """Return a square mask of the possible ties, in the upper triangle unless they are directed."""
    is_pair = ~np.tri(len(nodes), dtype=bool)
    if nodes.is_two_mode:
        row_count = len(nodes.labels_by_mode[0])
        is_pair[:, :row_count] = False
        is_pair[row_count:] = False
    elif kind == "directed":
        is_pair |= is_pair.T
    return is_pair
