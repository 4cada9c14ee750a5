"""The GML reader.

networkx is not used, as it refuses a file that repeats an edge, and reads the label 007 as 7.
"""

import html
import re
from dataclasses import replace

from polyergm.data.raw_edges import RawEdges
from polyergm.errors import InputError, LimitError
from polyergm.io.formats.graph_records import AttributeRecord, GraphRecords, select_graph
from polyergm.io.options import ReadOptions
from polyergm.io.streams import MAX_NESTING_DEPTH
from polyergm.utils.formatting import format_label

_ITEM = re.compile(
    r"""\s*+(?:
        \#.*                                        # a comment
        | (\])                                      # the end of a list
        | ([^\s\[\]"]++) \s*+                       # a key, and then
          (?: (\[) | "([^"]*+)" | ([^\s\[\]"]++) )  # a list, a string or a bare value
        | (\S)                                      # anything else, which is an error
        | \Z
    )""",
    re.VERBOSE,
)
_HTML_ENTITY = re.compile(r"&#?\w{1,10};")
# The lists that are read, each with the key of the list that must contain it.
_PARENT_KEYS = {"graph": "", "node": "graph", "edge": "graph"}
_SINGLE_VALUED_KEYS = {"id", "label", "name", "source", "target", "directed", "weight", "value"}
_BOOLEANS = {"0": False, "false": False, "1": True, "true": True}
_MODE_BY_VALUE: dict[str | None, int] = {"0": 0, "1": 1}


def read_graph(text: str, read_options: ReadOptions) -> RawEdges:
    """Read the graph of a GML file that `read_options.relation` selects."""
    graphs = _parse_gml(text).get("graph")
    if not graphs:
        raise InputError("The GML file has no graph [ ... ].")
    names = [
        str(graph.get("name") or graph.get("label") or number)
        for number, graph in enumerate(graphs, 1)
    ]
    index, graph_name, read_options = select_graph(names, read_options)
    records = _collect_records(graphs[index])
    nodes = records.nodes.values()
    modes = [_MODE_BY_VALUE.get(node.get("bipartite", node.get("type"))) for node in nodes]
    # igraph stores the labels in "name".
    label_attribute = "label" if any("label" in node for node in nodes) else "name"
    labels, notes = records.get_labels(label_attribute, read_options)
    raw_edges = records.build_raw_edges(labels, notes, modes, read_options)
    return replace(raw_edges, relation=graph_name or raw_edges.relation)


def _collect_records(graph: AttributeRecord) -> GraphRecords:
    records = GraphRecords("GML", _is_directed(graph, default=False))
    for node in graph.get("node", []):
        if node.get("isGroup") == "1":
            raise InputError("The GML file has groups among its nodes. Export it ungrouped.")
        records.add_node(node.get("id"), node)
    for edge in graph.get("edge", []):
        if "value" in edge:
            edge.setdefault("weight", edge["value"])
        is_directed = _is_directed(edge, records.is_directed_by_default)
        records.add_edge(edge.pop("source", None), edge.pop("target", None), edge, is_directed)
    return records


def _is_directed(record: AttributeRecord, default: bool) -> bool:
    value = record.get("directed", str(default))
    if (is_directed := _BOOLEANS.get(value.lower())) is None:
        raise InputError(f"In GML, directed must be 0 or 1, got {format_label(value)}.")
    return is_directed


def _parse_gml(text: str) -> AttributeRecord:
    """Parse graphs, nodes and edges into lists of records of strings, and skip all other lists."""
    record: AttributeRecord = {}
    list_key = ""
    # The key and the record of each list that encloses the current one.
    stack: list[tuple[str, AttributeRecord]] = []

    def build_error(problem: str) -> InputError:
        line_number = text.count("\n", 0, match.end()) + 1
        return InputError(f"Line {line_number} of the GML file {problem}.")

    for match in _ITEM.finditer(text):
        list_end, key, list_start, string, bare_value, invalid_character = match.groups()
        if list_start:
            parent_key, parent = list_key, record
            stack.append((parent_key, parent))
            list_key = key.lower()
            record = {}
            if _PARENT_KEYS.get(list_key) == parent_key:
                parent.setdefault(list_key, []).append(record)
            elif list_key in _PARENT_KEYS:
                location = "outside a graph"
                if parent_key:
                    location = f"inside {format_label(parent_key)} [ ... ]"
                raise build_error(f"has {list_key} [ ... ] {location}, where it is not read")
            if len(stack) > MAX_NESTING_DEPTH:
                raise LimitError(
                    f"The GML file nests its lists past the limit of {MAX_NESTING_DEPTH} levels."
                )
        elif invalid_character or key in _PARENT_KEYS or (list_end and not stack):
            raise build_error("is not a key and its value")
        elif list_end:
            parent_key, parent = stack.pop()
            if parent_key == "graph" and list_key not in _PARENT_KEYS and "target" in record:
                raise build_error(
                    f"ends {format_label(list_key)} [ ... ]. A tie must be an edge [ ... ]"
                )
            list_key, record = parent_key, parent
        elif key:
            if key.lower() == "directed":
                key = "directed"
            value = bare_value or _unescape_entities(string)
            if record.setdefault(key, value) != value:
                if key in _SINGLE_VALUED_KEYS and list_key in _PARENT_KEYS:
                    raise build_error(f"gives one {list_key} a second {key}")
                # A repeated key is a list of values, which no model term can use.
                record[key] = None
    if stack:
        raise InputError("The GML file ends inside a list: a ] is missing, or it is cut short.")
    return record


def _unescape_entities(text: str) -> str:
    if "&" not in text:
        return text
    return _HTML_ENTITY.sub(lambda match: html.unescape(match[0]), text)
