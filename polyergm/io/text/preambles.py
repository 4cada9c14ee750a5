"""The metadata in the leading comments of edge lists from the SNAP and KONECT collections."""

import re
from dataclasses import dataclass, replace

import numpy as np

from polyergm.data.nodes import NodeSet
from polyergm.data.raw_edges import RawEdges
from polyergm.errors import InputError
from polyergm.io.integer_labels import IntegerLabels, parse_declared_count
from polyergm.io.options import ReadOptions
from polyergm.utils.arrays import Array

# SNAP writes "# Directed graph" or "# Undirected graph", and KONECT "% asym", "% sym" or "% bip".
_GRAPH_TYPE = re.compile(
    r"^[#%]\s*(?P<type>directed(?= graph)|undirected(?= graph)|asym|sym|bip)\b(?P<details>.*)",
    re.IGNORECASE | re.MULTILINE,
)
# The numbers of edges, of source nodes and of target nodes.
_KONECT_SIZES = re.compile(r"\n%[ \t]*(\d{1,18})[ \t]+(\d+)[ \t]+(\d+)[ \t]*$", re.MULTILINE)
_SNAP_SIZES = re.compile(
    r"^#\s*nodes:\s*(?P<nodes>\d{1,18})\s+edges:\s*(?P<edges>\d{1,18})\b",
    re.IGNORECASE | re.MULTILINE,
)
_MAX_PREAMBLE_LENGTH = 4096


@dataclass(frozen=True)
class Preamble:
    """The direction and the sizes that a file declares."""

    # "SNAP", "KONECT", or "" if the file declares nothing.
    collection: str = ""
    directed: bool | None = None
    is_two_mode: bool = False
    edge_count: int | None = None
    # One count per mode. KONECT numbers each mode from 1, so its isolates have labels too.
    node_counts: tuple[int, ...] = ()
    # SNAP has the same comment for a directed graph and for an undirected one listed both ways.
    may_be_symmetric: bool = False

    def apply_to_options(self, read_options: ReadOptions) -> ReadOptions:
        return replace(read_options, bipartite=True) if self.is_two_mode else read_options

    def apply_to_edges(
        self, raw_edges: RawEdges, read_options: ReadOptions, row_count: int
    ) -> RawEdges:
        """Apply the declared direction and nodes, or raise if the file has too few rows."""
        # A release must not depend on the number of ties, and a relation has only some of them.
        can_check_count = not (read_options.is_data_independent or raw_edges.relation)
        if can_check_count and self.edge_count is not None and row_count < self.edge_count:
            raise InputError(
                f"The file declares {self.edge_count:,} ties, and has {row_count:,}, so it may be "
                "cut short. If rows were removed on purpose, remove the comment with the counts "
                "too."
            )
        if read_options.node_list is None and self.node_counts:
            raw_edges = self._add_isolates(raw_edges)
        can_infer = not read_options.is_data_independent and read_options.value_name is None
        if self.may_be_symmetric and can_infer:
            # As in a matrix, the ties are directed unless each is listed both ways.
            return replace(raw_edges, directed=None, is_matrix=True)
        return raw_edges if self.directed is None else replace(raw_edges, directed=self.directed)

    def _add_isolates(self, raw_edges: RawEdges) -> RawEdges:
        nodes = raw_edges.nodes
        declared_count = sum(self.node_counts)
        if declared_count <= len(nodes):
            return replace(raw_edges, nodes=replace(nodes, has_unknown_isolates=False))
        if (indices := self._find_declared_indices(nodes)) is None:
            raise InputError(
                f"The file declares {declared_count:,} nodes, and its ties name {len(nodes):,}. "
                "The others are isolates with no label: list all nodes with nodes=, or remove the "
                "comment with the counts."
            )
        labels_by_mode = tuple(IntegerLabels(range(1, count + 1)) for count in self.node_counts)
        return replace(
            raw_edges,
            nodes=NodeSet(labels_by_mode),
            tails=indices[raw_edges.tails],
            heads=indices[raw_edges.heads],
        )

    def _find_declared_indices(self, nodes: NodeSet) -> Array | None:
        """Return the index of each node in KONECT's numbering, or None if a label is outside it."""
        if self.collection != "KONECT" or len(self.node_counts) != len(nodes.labels_by_mode):
            return None
        indices = []
        mode_offset = 0
        for labels, count in zip(nodes.labels_by_mode, self.node_counts, strict=True):
            if not isinstance(labels, IntegerLabels):
                return None
            if not 0 < labels.numbers[0] <= labels.numbers[-1] <= count:
                return None
            indices.append(np.asarray(labels.numbers) + (mode_offset - 1))
            mode_offset += count
        return np.concatenate(indices)


def parse_preamble(text: str) -> Preamble:
    """Return what the comments at the start of `text` declare."""
    prefix = text[:_MAX_PREAMBLE_LENGTH]
    type_match = _GRAPH_TYPE.search(prefix)
    if type_match and not type_match["type"].lower().endswith("directed"):
        return _parse_konect_preamble(prefix, type_match)
    sizes = _SNAP_SIZES.search(prefix)
    directed = type_match["type"].lower() == "directed" if type_match else None
    lists_pairs_once = type_match is not None and "each unordered pair" in type_match["details"]
    return Preamble(
        "SNAP" if type_match or sizes else "",
        directed,
        edge_count=int(sizes["edges"]) if sizes else None,
        node_counts=(int(sizes["nodes"]),) if sizes else (),
        may_be_symmetric=bool(directed) and lists_pairs_once,
    )


def _parse_konect_preamble(prefix: str, type_match: re.Match[str]) -> Preamble:
    if "dynamic" in type_match["details"]:
        raise InputError(
            "This KONECT file adds and removes ties over time. Keep those of one time."
        )
    graph_type = type_match["type"].lower()
    preamble = Preamble("KONECT", directed=graph_type == "asym", is_two_mode=graph_type == "bip")
    if not (sizes := _KONECT_SIZES.match(prefix, type_match.end())):
        return preamble
    edge_count, *mode_sizes = sizes.groups()
    mode_count = 2 if preamble.is_two_mode else 1
    node_counts = tuple(parse_declared_count(size, "%") for size in mode_sizes[:mode_count])
    return replace(preamble, edge_count=int(edge_count), node_counts=node_counts)
