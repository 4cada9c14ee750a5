"""The GraphML reader.

networkx is not used, as it merges some parallel edges, and ignores some defaults and directions.
"""

import re
from collections.abc import Mapping
from dataclasses import replace
from itertools import chain
from xml.etree.ElementTree import Element

from polyergm.data.raw_edges import RawEdges
from polyergm.errors import InputError
from polyergm.io.formats.graph_records import AttributeRecord, GraphRecords, select_graph
from polyergm.io.formats.xml_graphs import (
    BOOLEANS,
    AttributeDeclaration,
    AttributeDeclarations,
    parse_defaults,
    parse_xml,
    store_value,
    validate_children,
)
from polyergm.io.integer_labels import describe_id_fallback
from polyergm.io.options import ReadOptions
from polyergm.utils.formatting import format_label


def read_graph(text: str, read_options: ReadOptions) -> RawEdges:
    """Read the graph of a GraphML file that `read_options.relation` selects."""
    root = parse_xml(text, "GraphML")
    validate_children(root, ("desc", "key", "data", "graph"), "GraphML")
    if not (graphs := root.findall("graph")):
        raise InputError("The GraphML file has no <graph>.")
    names = [graph.get("id", str(number)) for number, graph in enumerate(graphs, 1)]
    index, graph_name, read_options = select_graph(names, read_options)
    records = _parse_graph(graphs[index], root.findall("key"))
    nodes = records.nodes.values()
    # igraph stores the mode of each node in a boolean attribute "type".
    if all(isinstance(record.get("type"), bool) for record in nodes):
        for record in nodes:
            record.setdefault("bipartite", int(record["type"]))
    modes = [record.get("bipartite") for record in nodes]
    labels, notes = _get_labels(records.nodes, read_options)
    raw_edges = records.build_raw_edges(labels, notes, modes, read_options)
    return replace(raw_edges, relation=graph_name or raw_edges.relation)


def _parse_graph(graph: Element, keys: list[Element]) -> GraphRecords:
    validate_children(graph, ("desc", "data", "node", "edge"), "GraphML")
    if graph.find("*/graph") is not None:
        raise InputError("The GraphML file has graphs inside its nodes. Export it ungrouped.")
    default_value = graph.get("edgedefault", "undirected").strip().lower()
    if default_value not in ("directed", "undirected"):
        raise InputError(
            f"edgedefault must be directed or undirected, got {format_label(repr(default_value))}."
        )
    records = GraphRecords("GraphML", default_value == "directed")
    if records.is_directed_by_default:
        records.directions.add(True)
    node_keys, node_defaults = _parse_keys(keys, "node")
    edge_keys, edge_defaults = _parse_keys(keys, "edge")
    for node in graph.findall("node"):
        records.add_node(node.get("id"), node_defaults | _parse_data(node, node_keys))
    for edge in graph.findall("edge"):
        directed_value = edge.get("directed", str(records.is_directed_by_default))
        if (is_directed := BOOLEANS.get(directed_value.strip().lower())) is None:
            raise InputError(
                "An edge's directed must be true or false, got "
                f"{format_label(repr(directed_value))}."
            )
        record = edge_defaults | _parse_data(edge, edge_keys)
        records.add_edge(edge.get("source"), edge.get("target"), record, is_directed)
    # Some writers declare only the nodes that have attributes.
    for node_id in chain.from_iterable(zip(records.sources, records.targets, strict=True)):
        if node_id not in records.nodes:
            records.add_node(node_id, dict(node_defaults))
    return records


def _parse_keys(keys: list[Element], domain: str) -> tuple[AttributeDeclarations, AttributeRecord]:
    """Return the declarations by id, and the default values of `domain` ("node" or "edge")."""
    all_keys, domain_keys = {}, {}
    for key in keys:
        name = key.get("attr.name", key.get("id", ""))
        default_value = key.findtext("default") or None
        declaration = AttributeDeclaration(name, key.get("attr.type", "string"), default_value)
        all_keys[key.get("id")] = declaration
        if key.get("for", "all") in (domain, "all"):
            domain_keys[key.get("id")] = declaration
    return all_keys | domain_keys, parse_defaults(domain_keys)


def _parse_data(element: Element, declarations: AttributeDeclarations) -> AttributeRecord:
    validate_children(element, ("desc", "data", "port"), "GraphML")
    record: AttributeRecord = {}
    drawing: AttributeRecord = {}
    for data in element.findall("data"):
        if len(data):
            drawing |= _parse_yed_drawing(data)
        else:
            store_value(record, declarations, data.get("key"), data.text or "")
    return drawing | record


def _parse_yed_drawing(data: Element) -> AttributeRecord:
    """Return the label, position and shape that yEd nests in a <data> element."""
    record: AttributeRecord = {}
    for element in data.iter():
        if element.tag in ("NodeLabel", "EdgeLabel"):
            record.setdefault("label", element.text)
        elif element.tag == "Geometry":
            record |= {"x": element.get("x"), "y": element.get("y")}
        elif element.tag in ("Shape", "GenericNode"):
            record["shape_type"] = element.get("type", element.get("configuration"))
    return record


def _get_labels(
    nodes: Mapping[str, AttributeRecord], read_options: ReadOptions
) -> tuple[list[str], list[str]]:
    """Return the labels and any notes. Names replace the ids n0, n1, ... of igraph and yEd."""
    is_generated = [re.fullmatch(r"n\d+", node_id) is not None for node_id in nodes]
    if not any(is_generated):
        return list(nodes), []
    for attribute in ("name", "label"):
        values = (record.get(attribute) for record in nodes.values())
        names = [value for value in values if value and isinstance(value, str)]
        if all(is_generated) and len(set(names)) == len(nodes):
            return names, []
        if names and (read_options.is_data_independent or all(is_generated)):
            return list(nodes), [describe_id_fallback(read_options, attribute)]
    return list(nodes), []
