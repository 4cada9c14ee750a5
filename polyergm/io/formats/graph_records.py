"""The node and edge records of a GraphML, GEXF or GML file, and their conversion to ties."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from polyergm.data.nodes import NodeSet
from polyergm.data.raw_edges import RawEdges
from polyergm.errors import InputError
from polyergm.io.integer_labels import describe_id_fallback
from polyergm.io.objects.graphs import build_edges_from_records
from polyergm.io.options import ReadOptions
from polyergm.io.relations import select_single_relation
from polyergm.utils.arrays import Array
from polyergm.utils.formatting import format_label

type AttributeRecord = dict[str, Any]


@dataclass
class GraphRecords:
    """The nodes and edges of one graph, in file order, with their attributes."""

    format_name: str
    is_directed_by_default: bool
    # The attributes of each node, by its id.
    nodes: dict[str, AttributeRecord] = field(default_factory=dict)
    edges: list[AttributeRecord] = field(default_factory=list)
    sources: list[str] = field(default_factory=list)
    targets: list[str] = field(default_factory=list)
    # The values of "is directed" that occur among the edges.
    directions: set[bool] = field(default_factory=set)

    def add_node(self, node_id: str | None, record: AttributeRecord) -> None:
        if node_id is None or node_id in self.nodes:
            problem = (
                "no id" if node_id is None else f"the duplicate id {format_label(repr(node_id))}"
            )
            raise InputError(
                f"Node {len(self.nodes) + 1} of the {self.format_name} file has {problem}."
            )
        self.nodes[node_id] = record

    def add_edge(
        self, source: str | None, target: str | None, record: AttributeRecord, is_directed: bool
    ) -> None:
        if source is None or target is None:
            raise InputError(
                f"Edge {len(self.edges) + 1} of the {self.format_name} file lacks one endpoint: "
                f"it has no {'source' if source is None else 'target'}."
            )
        self.sources.append(source)
        self.targets.append(target)
        self.edges.append(record)
        self.directions.add(is_directed)

    def get_labels(self, attribute: str, read_options: ReadOptions) -> tuple[list[str], list[str]]:
        """Return the values of `attribute` if they are distinct, or else the ids and a note."""
        names = [record.get(attribute) for record in self.nodes.values()]
        labels = [name or node_id for name, node_id in zip(names, self.nodes, strict=True)]
        is_consistent = not read_options.is_data_independent or len(set(map(bool, names))) < 2
        if is_consistent and len(set(labels)) == len(labels):
            return labels, []
        return list(self.nodes), [describe_id_fallback(read_options, attribute)]

    def build_raw_edges(
        self,
        labels: list[str],
        notes: Sequence[str],
        modes: Sequence[Any],
        read_options: ReadOptions,
    ) -> RawEdges:
        """Return the ties. `labels` and `modes` have one item for each node."""
        if len(self.directions) > 1 and read_options.directed is not False:
            raise InputError(
                f"The {self.format_name} file mixes directions: it is directed, and has an edge "
                "with directed=false. Give all edges one direction, or read them all as "
                "undirected with directed=False."
            )
        directed = any(self.directions) if self.directions else self.is_directed_by_default
        endpoints = (
            self._index_endpoints(self.sources, "source"),
            self._index_endpoints(self.targets, "target"),
        )
        nodes = NodeSet.from_records(labels, list(self.nodes.values()))
        raw_edges = build_edges_from_records(
            nodes, endpoints, self.edges, directed, modes, read_options, is_file=True
        )
        return replace(raw_edges, notes=(*raw_edges.notes, *notes), form=self.format_name)

    def _index_endpoints(self, node_ids: list[str], endpoint_name: str) -> Array:
        index_by_id = {node_id: index for index, node_id in enumerate(self.nodes)}
        indices = np.fromiter((index_by_id.get(node_id, -1) for node_id in node_ids), np.int64)
        if (indices < 0).any():
            edge_index = int(indices.argmin())
            raise InputError(
                f"Edge {edge_index + 1} of the {self.format_name} file has the {endpoint_name} "
                f"{format_label(node_ids[edge_index])}, which is no node's id."
            )
        return indices


def select_graph(
    names: Sequence[str], read_options: ReadOptions, noun: str = "graphs"
) -> tuple[int, str, ReadOptions]:
    """Return the index and name of the graph to read, and the options for reading it.

    Among several graphs, `relation` names a graph and then any kinds of its edges. The name is
    empty if the file has one graph.
    """
    if len(names) == 1:
        return 0, "", read_options
    is_list = isinstance(read_options.relation, list | tuple) and len(read_options.relation) > 0
    name, *edge_kinds = read_options.relation if is_list else [read_options.relation]
    is_merge = not set(names).isdisjoint(map(str, edge_kinds))
    index = select_single_relation(names, read_options.relation if is_merge else name, noun)
    return index, names[index], replace(read_options, relation=edge_kinds or None)
