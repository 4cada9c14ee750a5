"""A network of which only the degrees are in memory, and its construction from a table."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from polyergm.data.network import Network
from polyergm.data.nodes import NodeSet
from polyergm.data.raw_edges import RawEdges
from polyergm.errors import InputError, warn_data_notice
from polyergm.io.bulk.degree_counts import DegreeCounts, count_degrees_on_disk
from polyergm.io.bulk.row_filter import RowFilter, build_row_filter
from polyergm.io.bulk.table import BulkTable
from polyergm.io.simplification import get_declared_direction, infer_direction, summarize_dropped
from polyergm.io.text.node_file_checks import check_suspect_labels
from polyergm.utils.arrays import Array


@dataclass(frozen=True, eq=False, repr=False)
class OutOfCoreNetwork(Network):
    """A network that loads its ties from their files on the first access to `tails` or `heads`."""

    tails: Array = field(init=False)
    heads: Array = field(init=False)
    # "out", "in" and "mutual". An undirected one-mode network has its degrees in "out" alone.
    degrees: Mapping[str, Array] = field(kw_only=True)
    relation: str = field(kw_only=True)
    load_network: Callable[[Network], Network] = field(kw_only=True)

    def __getattr__(self, name: str) -> Any:
        if name not in ("tails", "heads"):
            raise AttributeError(name)
        return getattr(self._loaded_network, name)

    @cached_property
    def _loaded_network(self) -> Network:
        network = self.load_network(self)
        total_degrees = network.out_degrees + network.in_degrees
        if not np.array_equal(total_degrees, self.out_degrees + self.in_degrees):
            raise InputError("The network's files have changed since they were read.")
        return network

    @property
    def tie_count(self) -> int:
        names = self.degrees.keys() & {"out", "in"}
        return sum(int(self.degrees[name].sum()) for name in names) // 2

    def _get_degrees(self, name: str) -> Array:
        if name not in self.degrees:
            return np.broadcast_to(0, len(self.node_set))
        return self.degrees[name].astype(np.int64)

    @property
    def out_degrees(self) -> Array:
        return self._get_degrees("out")

    @property
    def in_degrees(self) -> Array:
        return self._get_degrees("in")

    @property
    def mutual_degrees(self) -> Array:
        return self._get_degrees("mutual")


def read_out_of_core(table: BulkTable, load_network: Callable[[Network], Network]) -> Network:
    """Return the network of `table`, which calls `load_network` when it needs its ties."""
    read_options = table.read_options
    row_filter = build_row_filter(table.connection, "edges", table.columns, read_options)
    counts = count_degrees_on_disk(table, row_filter.sql_condition)
    metadata, degrees = _align_degrees(table, row_filter, counts)

    directed = get_declared_direction(metadata, read_options)
    direction_notes: list[str] = []
    if directed is None:
        directed, direction_notes = infer_direction(counts.direction_counts, metadata, read_options)
    dropped, dropped_notes = summarize_dropped(_count_dropped_rows(counts, metadata))
    notes = (*metadata.notes, *direction_notes, *dropped_notes)
    for note in notes:
        warn_data_notice(note)

    out_degrees, in_degrees, mutual_degrees = degrees
    if directed or read_options.is_two_mode:
        degrees_by_name = {"out": out_degrees, "in": in_degrees, "mutual": mutual_degrees}
    else:
        degrees_by_name = {"out": out_degrees + in_degrees - mutual_degrees}
    return OutOfCoreNetwork(
        metadata.nodes,
        directed,
        dropped,
        notes,
        form=f"{metadata.form}, degrees counted on disk",
        relation=metadata.relation,
        degrees=degrees_by_name,
        load_network=load_network,
    )


def _align_degrees(
    table: BulkTable, row_filter: RowFilter, counts: DegreeCounts
) -> tuple[RawEdges, Array]:
    """Return the table's metadata on the full node set, and the degrees in that set's order.

    The metadata is a `RawEdges` whose `tails` list each node of the table once. Whatever reorders
    or adds nodes updates `tails`, which then maps the table's nodes to the full set.
    """
    read_options = table.read_options
    nodes = NodeSet(tuple(counts.labels_by_mode), has_unknown_isolates=True)
    metadata = RawEdges(nodes, np.arange(len(nodes), dtype=np.int32), np.empty(0, np.int32))
    metadata = metadata.align_to_node_list(read_options.node_list)
    metadata = table.apply_metadata(metadata, row_filter, counts.tie_row_count)
    check_suspect_labels(metadata.nodes, (metadata.tails,), read_options.is_data_independent)
    if read_options.node_list is None and len(metadata.nodes) <= len(nodes):
        return metadata, counts.degrees
    degrees = np.zeros((3, len(metadata.nodes)), np.int32)
    degrees[:, metadata.tails] = counts.degrees
    return metadata, degrees


def _count_dropped_rows(counts: DegreeCounts, metadata: RawEdges) -> dict[str, int]:
    distinct_count = int(counts.degrees[0].sum())
    if metadata.directed is False:
        # In a table that is declared undirected, a reversed row is a duplicate.
        distinct_count -= counts.direction_counts.two_way_count
    duplicate_count = counts.tie_row_count - counts.loop_count - distinct_count
    return {**metadata.dropped, "loops": counts.loop_count, "duplicates": duplicate_count}
