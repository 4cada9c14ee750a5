"""Edges and hyperedges as a reader returns them, before loops and duplicates are removed."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from polyergm.data.attributes import merge_attributes, to_one_mode
from polyergm.data.nodes import NetworkKind, NodeSet, check_mode_count, get_node_indices
from polyergm.errors import InputError
from polyergm.utils.arrays import Array, compute_offsets, find_column_indices, group_rows
from polyergm.utils.formatting import format_label

# Returns the pairs that a model excludes, as a (2, k) array of node indices.
type ExcludedPairsGetter = Callable[[NodeSet, NetworkKind], Array]


@dataclass(frozen=True)
class RawEdges:
    """Ties as pairs of node indices, possibly with loops, duplicates and weights."""

    nodes: NodeSet
    tails: Array
    heads: Array
    # The direction that the source declares, if any.
    directed: bool | None = None
    dropped: dict[str, int] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    is_matrix: bool = False
    weights: Array | None = None
    # The pairs at which a matrix holds NaN, as a (2, k) array of node indices.
    missing_pairs: Array | None = None
    # Whether the source declares that `missing_pairs` were not observed, as a NaN does not.
    declares_missing: bool = False
    # A description of the file's format, and the relation that was selected from the file.
    form: str = ""
    relation: str = ""

    def align_to_node_list(self, node_list: NodeSet | None) -> RawEdges:
        """Return the same ties with indices into `node_list`, matching the nodes by label."""
        if not self.nodes.is_two_mode:
            node_list = to_one_mode(node_list)
        if node_list is None or node_list is self.nodes:
            return self
        check_mode_count(node_list, self.nodes.is_two_mode)
        new_indices = np.concatenate(
            [
                get_node_indices(node_list, labels, mode)
                for mode, labels in enumerate(self.nodes.labels_by_mode)
            ]
        )
        return replace(
            self,
            nodes=merge_attributes(self.nodes, node_list),
            tails=new_indices[self.tails],
            heads=new_indices[self.heads],
            missing_pairs=None if self.missing_pairs is None else new_indices[self.missing_pairs],
        )

    def check_missing_pairs(
        self, kind: NetworkKind, get_excluded_pairs: ExcludedPairsGetter | None
    ) -> None:
        """Raise InputError if a matrix holds NaN at a pair that the model does not exclude."""
        if self.missing_pairs is None:
            return
        pairs = np.sort(self.missing_pairs, axis=0) if kind == "undirected" else self.missing_pairs
        excluded = get_excluded_pairs(self.nodes, kind) if get_excluded_pairs else pairs[:, :0]
        invalid_indices = np.flatnonzero(find_column_indices(excluded, pairs) < 0)
        if len(invalid_indices):
            pair = self.nodes.format_pair(*pairs[:, invalid_indices[0]].tolist())
            if self.declares_missing:
                raise InputError(f"The tie {pair} is missing, so the pair has no value.")
            raise InputError(
                f"The matrix has NaN at the pair {pair}. Write 0 for no tie or no value. "
                "For a pair that was not observed, use missing=."
            )


@dataclass(frozen=True)
class RawHyperedges:
    """Hyperedges as their concatenated node indices and their sizes, possibly with duplicates."""

    nodes: NodeSet
    members: Array
    sizes: Array
    # The number of weights other than 1 in the source.
    weighted_count: int = 0
    notes: tuple[str, ...] = ()
    form: str = ""
    relation: str = ""

    def align_to_node_list(self, node_list: NodeSet | None) -> RawHyperedges:
        """Return the same hyperedges with indices into `node_list`, matching nodes by label."""
        node_list = to_one_mode(node_list)
        if node_list is None:
            return self
        new_indices = get_node_indices(node_list, self.nodes.labels_by_mode[0])
        return replace(self, nodes=node_list, members=new_indices[self.members])

    def group_by_size(self) -> dict[int, Array]:
        """Return the distinct hyperedges of each positive size, as sorted rows of node indices."""
        offsets = compute_offsets(self.sizes)
        positive_sizes = np.flatnonzero(np.bincount(self.sizes)[1:]) + 1
        layers = {}
        for size in positive_sizes.tolist():
            edge_indices = np.flatnonzero(self.sizes == size)
            rows = np.sort(self.members[offsets[edge_indices, None] + np.arange(size)], axis=1)
            repeated_members = np.argwhere(rows[:, 1:] == rows[:, :-1])
            if len(repeated_members):
                row, column = repeated_members[0]
                label = format_label(self.nodes[rows[row, column]])
                raise InputError(
                    f"Hyperedge {edge_indices[row] + 1} names {label} twice. "
                    "A hyperedge must be a set of nodes."
                )
            layers[size] = group_rows(list(rows.T))[0]
        return layers
