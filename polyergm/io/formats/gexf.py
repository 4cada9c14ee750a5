"""The reader of GEXF 1.1 to 1.3, for static graphs with no hierarchy."""

from xml.etree.ElementTree import Element

from polyergm.data.raw_edges import RawEdges
from polyergm.errors import InputError
from polyergm.io.formats.graph_records import AttributeRecord, GraphRecords
from polyergm.io.formats.xml_graphs import (
    AttributeDeclaration,
    AttributeDeclarations,
    parse_defaults,
    parse_xml,
    store_value,
    validate_children,
)
from polyergm.io.options import ReadOptions
from polyergm.utils.formatting import format_label

_DRAWING_TAGS = ("color", "position", "size", "shape", "thickness")
_CHILD_TAGS = {
    "gexf": ("meta", "graph"),
    "graph": ("attributes", "nodes", "edges"),
    "attributes": ("attribute",),
    "nodes": ("node",),
    "edges": ("edge",),
    "node": ("attvalues", *_DRAWING_TAGS),
    "edge": ("attvalues", *_DRAWING_TAGS),
    "attvalues": ("attvalue",),
}
_TIME_ATTRIBUTES = {"start", "end", "startopen", "endopen", "timestamp", "timestamps", "intervals"}
_WEIGHT = AttributeDeclaration("weight", "double")


def read_graph(text: str, read_options: ReadOptions) -> RawEdges:
    """Read a GEXF file. A mutual edge becomes two arcs, unless `directed` is False."""
    root = parse_xml(text, "GEXF")
    _validate_structure(root)
    if len(graphs := root.findall("graph")) != 1:
        raise InputError(f"A GEXF file must have one <graph>, got {len(graphs)}.")
    graph = graphs[0]
    default_type = graph.get("defaultedgetype", "undirected").lower()
    records = GraphRecords("GEXF", default_type != "undirected")
    declarations = _parse_declarations(graph, "node")
    defaults = parse_defaults(declarations)
    for node in graph.iterfind("nodes/node"):
        records.add_node(node.get("id"), defaults | _parse_values(node, declarations))
    declarations = _parse_declarations(graph, "edge")
    defaults = parse_defaults(declarations)
    for edge in graph.iterfind("edges/edge"):
        edge_type = edge.get("type", default_type).lower()
        if edge_type not in ("directed", "undirected", "mutual"):
            raise InputError(
                "The type of a GEXF edge must be directed, undirected or mutual, got "
                f"{format_label(repr(edge_type))}. A kind of tie belongs in the attribute kind."
            )
        source, target = edge.get("source"), edge.get("target")
        record = defaults | _parse_values(edge, declarations)
        records.add_edge(source, target, record, edge_type != "undirected")
        if edge_type == "mutual" and source != target and read_options.directed is not False:
            records.add_edge(target, source, record, is_directed=True)
    modes = [record.get("bipartite") for record in records.nodes.values()]
    labels, notes = records.get_labels("label", read_options)
    return records.build_raw_edges(labels, notes, modes, read_options)


def _validate_structure(root: Element) -> None:
    for element in root.iter():
        if element.tag in _CHILD_TAGS:
            validate_children(element, _CHILD_TAGS[element.tag], "GEXF")
        if element.tag not in ("node", "edge", "attvalue"):
            continue
        if names := sorted(_TIME_ATTRIBUTES.intersection(element.attrib)):
            raise InputError(
                f"The GEXF graph is dynamic: <{element.tag}> has the attribute {names[0]}. Export "
                "one time slice as a static graph."
            )
        if element.get("pid"):
            raise InputError("The GEXF file has a hierarchy of nodes (pid). Export it ungrouped.")


def _parse_declarations(graph: Element, domain: str) -> AttributeDeclarations:
    # Gephi writes values for "weight" without declaring it.
    declarations: dict[str | None, AttributeDeclaration] = {"weight": _WEIGHT}
    for attribute in graph.iterfind(f"attributes[@class='{domain}']/attribute"):
        declarations[attribute.get("id")] = AttributeDeclaration(
            attribute.get("title", attribute.get("id", "")),
            attribute.get("type", "string"),
            attribute.findtext("default") or None,
        )
    return declarations


def _parse_values(element: Element, declarations: AttributeDeclarations) -> AttributeRecord:
    record: AttributeRecord = {}
    for value in element.iterfind("attvalues/attvalue"):
        store_value(record, declarations, value.get("for", value.get("id")), value.get("value", ""))
    if (weight := element.get("weight")) is not None:
        store_value(record, {"weight": _WEIGHT}, "weight", weight)
    return record | {name: element.get(name) for name in ("label", "kind") if element.get(name)}
