"""The reader of Pajek networks and projects.

networkx is not used, as it misreads neighbor lists, relations and unlabeled vertices.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any

import numpy as np

from polyergm.data.labels import is_missing_marker, is_number, parse_float
from polyergm.data.nodes import NodeSet
from polyergm.data.raw_edges import RawEdges
from polyergm.errors import InputError
from polyergm.io.integer_labels import (
    IntegerLabels,
    build_numbered_nodes,
    describe_id_fallback,
    parse_declared_count,
)
from polyergm.io.objects.graphs import build_declared_edges
from polyergm.io.options import ReadOptions
from polyergm.io.relations import select_relations, select_single_relation
from polyergm.io.tables.columns import is_kind_name
from polyergm.io.tables.weights import parse_numeric_cell
from polyergm.utils.formatting import format_label

_TIE_KEYWORDS = ("arcs", "edges", "arcslist", "edgeslist", "matrix")
# In a project, each of these is followed by a *Vertices section of values, which is no network.
_VERTEX_DATA_KEYWORDS = ("partition", "vector", "permutation", "cluster", "hierarchy")
_VERTEX = re.compile(r'(?P<number>\S+)\s*(?:"(?P<quoted>[^"]*)"|(?P<unquoted>[^\s"]\S*)|$)')
_RELATION = re.compile(r':\s*(?P<number>\d+)\s*"?(?P<name>[^"]*)')
_TOKEN = re.compile(r'"[^"]*"|\S+')
# The tokens that can follow the endpoints of a tie that has no weight.
_DRAWING_PARAMETERS = {
    *("w", "c", "p", "s", "a", "ap", "l", "lp", "lr", "lphi", "lc", "la", "fos", "font"),
    *("h1", "h2", "a1", "a2", "k1", "k2"),
}
_MAX_VERTEX_NUMBER_DIGITS = 18

# A line number, counted from 1, and the text of the line.
type NumberedLine = tuple[int, str]


@dataclass
class _Section:
    """A line such as "*Vertices 5", and the lines below it."""

    keyword: str
    arguments: str
    lines: list[NumberedLine] = field(default_factory=list)


@dataclass
class _Network:
    name: str
    vertices: _Section
    tie_sections: list[_Section] = field(default_factory=list)


@dataclass
class _Relation:
    name: str
    # Flattened triples of tail, head and weight.
    arcs: list[float] = field(default_factory=list)
    edges: list[float] = field(default_factory=list)
    is_matrix: bool = False


def read_graph(text: str, read_options: ReadOptions) -> RawEdges:
    """Read the network of a project, or the relations of a network, that `relation` selects."""
    sections = _split_sections(text)
    networks = _group_networks(sections)
    has_several_networks = len(networks) > 1
    network = networks[0]
    if has_several_networks:
        names = [network.name for network in networks]
        network = networks[select_single_relation(names, read_options.relation, "networks")]
    number_ranges = _parse_number_ranges(network.vertices)
    nodes, notes = _parse_nodes(network.vertices, number_ranges, read_options)
    if attributes := _parse_attributes(sections, len(nodes)):
        nodes = replace(nodes, attributes={**attributes, **nodes.attributes})

    relations = _parse_relations(network.tie_sections, number_ranges)
    if has_several_networks and len(relations) > 1:
        raise InputError(
            f"The network {format_label(network.name)} has relations too. Save it by itself."
        )
    selected = _select_relations(relations, None if has_several_networks else read_options.relation)
    raw_edges = _build_raw_edges(selected, nodes, read_options)
    if read_options.relation is None:
        name = ""
    elif has_several_networks:
        name = network.name
    else:
        name = " + ".join(relation.name for relation in selected)
    return replace(raw_edges, notes=(*raw_edges.notes, *notes), form="Pajek", relation=name)


def _split_sections(text: str) -> list[_Section]:
    sections = [_Section("network", "")]
    for line in enumerate(map(str.strip, text.split("\n")), 1):
        _, content = line
        if content.startswith("*"):
            keyword, arguments = re.findall(r"\*\s*([A-Za-z]*)\s*(.*)", content)[0]
            keyword = keyword.lower()
            if keyword not in ("network", "vertices", *_TIE_KEYWORDS, *_VERTEX_DATA_KEYWORDS):
                raise _build_line_error(line, "starts no section that is known")
            sections.append(_Section(keyword, arguments.partition("%")[0].strip()))
        elif content and content[0] not in "%#":
            sections[-1].lines.append(line)
    return sections


def _group_networks(sections: list[_Section]) -> list[_Network]:
    """Group the sections into networks. One with no name is named by its number."""
    networks: list[_Network] = []
    for previous, section in pairwise(sections):
        if section.keyword == "vertices" and previous.keyword not in _VERTEX_DATA_KEYWORDS:
            name = previous.arguments if previous.keyword == "network" else ""
            networks.append(_Network(name or str(len(networks) + 1), section))
        elif section.keyword == "network" and section.lines:
            raise _build_line_error(section.lines[0], "is in no section of vertices or ties")
        elif section.keyword in _TIE_KEYWORDS:
            if not networks:
                raise InputError("The Pajek file lists ties before *Vertices.")
            networks[-1].tie_sections.append(section)
    if not networks:
        raise InputError("The Pajek file has no *Vertices.")
    return networks


def _parse_number_ranges(vertices: _Section) -> list[range]:
    """Return the vertex numbers of each mode, from "*Vertices count [first_mode_count]"."""
    arguments = vertices.arguments.split() or [""]
    count = parse_declared_count(arguments[0], "*Vertices")
    first_mode_count = parse_declared_count(arguments[1], "*Vertices") if len(arguments) > 1 else 0
    if first_mode_count > count:
        raise InputError(
            f"*Vertices puts {first_mode_count:,} of {count:,} vertices in the first mode."
        )
    if first_mode_count:
        return [range(1, first_mode_count + 1), range(first_mode_count + 1, count + 1)]
    return [range(1, count + 1)]


def _parse_nodes(
    vertices: _Section, number_ranges: list[range], read_options: ReadOptions
) -> tuple[NodeSet, list[str]]:
    """Return the nodes by label or, with a note, by number if the labels are not distinct."""
    vertex_count = number_ranges[-1].stop - 1
    labels: dict[int, str] = {}
    for line in vertices.lines:
        if not (match := _VERTEX.match(line[1])):
            raise _build_line_error(line, "opens a quotation that is never closed")
        (number,) = _parse_vertex_numbers([match["number"]], vertex_count, line)
        if number in labels:
            raise _build_line_error(line, "lists a vertex again")
        labels[number] = (match["quoted"] or match["unquoted"] or "").strip() or str(number)
    if not labels:
        return build_numbered_nodes(number_ranges, read_options), []
    labels_by_mode = tuple(
        IntegerLabels(numbers, {number: labels[number] for number in labels if number in numbers})
        for numbers in number_ranges
    )
    # A release requires a label for every vertex.
    is_complete = not read_options.is_data_independent or len(labels) == vertex_count
    if is_complete and all(mode_labels.has_distinct_labels() for mode_labels in labels_by_mode):
        return NodeSet(labels_by_mode), []
    note = describe_id_fallback(read_options, "label")
    return build_numbered_nodes(number_ranges, read_options), [note]


def _parse_attributes(sections: list[_Section], node_count: int) -> dict[str, list[str]]:
    """Return a project's partitions and vectors of `node_count` values, each by its name."""
    attributes: dict[str, list[str]] = {}
    for title, values in pairwise(sections):
        if title.keyword not in ("partition", "vector") or values.keyword != "vertices":
            continue
        cells = [cell for _, content in values.lines for cell in content.split()]
        if len(cells) == node_count:
            name = re.sub(r"(?i)\.(clu|vec)$", "", title.arguments.strip('"')) or title.keyword
            attributes[f"{name}_{len(attributes) + 1}" if name in attributes else name] = cells
    return attributes


def _parse_relations(sections: list[_Section], number_ranges: list[range]) -> dict[str, _Relation]:
    """Return the relations by key: a number, or a kind of tie that networkx wrote."""
    relations: dict[str, _Relation] = {}
    for section in sections:
        match = _RELATION.match(section.arguments)
        section_key = match["number"] if match else "1"
        if match and (name := match["name"].strip()):
            relations.setdefault(section_key, _Relation(section_key)).name = name
        is_matrix = section.keyword == "matrix"
        is_directed = not section.keyword.startswith("edges")
        groups = (
            [("", _parse_matrix(section, number_ranges))]
            if is_matrix
            else _iter_listed_ties(section, number_ranges[-1].stop - 1)
        )
        for line_key, triples in groups:
            key = line_key or section_key
            if key not in relations:
                relations[key] = _Relation(key)
            relation = relations[key]
            (relation.arcs if is_directed else relation.edges).extend(triples)
            relation.is_matrix |= is_matrix
    return relations or {"1": _Relation("1")}


def _iter_listed_ties(section: _Section, vertex_count: int) -> Iterator[tuple[str, list[float]]]:
    """Yield each line's relation key, which is "2" in "2: 5 7" or else "", and its triples."""
    for line in section.lines:
        tokens = line[1].split()
        key = tokens.pop(0)[:-1] if tokens[0].endswith(":") else ""
        if section.keyword.endswith("list"):
            numbers = _parse_vertex_numbers(tokens, vertex_count, line)
            yield key, [item for head in numbers[1:] for item in (numbers[0], head, 1)]
        elif len(tokens) < 2:
            raise _build_line_error(line, "lacks one endpoint")
        else:
            weight, kind = _parse_tie_values(tokens[2:], line) if len(tokens) > 2 else (1, "")
            yield key or kind, [*_parse_vertex_numbers(tokens[:2], vertex_count, line), weight]


def _parse_tie_values(tokens: list[str], line: NumberedLine) -> tuple[float, str]:
    """Return the weight, and any kind of tie that networkx wrote, from after the endpoints."""
    weight = 1.0
    if tokens[0].lower() not in _DRAWING_PARAMETERS and tokens[0][0] not in "%[":
        if is_missing_marker(tokens[0]):
            raise _build_line_error(line, "has a missing weight. Fill it in, or use missing=")
        if (value := parse_numeric_cell(tokens[0])) is None:
            raise _build_line_error(line, f"has {format_label(tokens[0])} where a weight belongs")
        weight = value
        tokens = tokens[1:]
    if not tokens:
        return weight, ""
    without_comment = re.sub(r'(^|\s)%[^"]*$', "", " ".join(tokens))
    tokens = _TOKEN.findall(without_comment)
    if tokens and is_number(tokens[0]):
        raise _build_line_error(line, "has more numbers than two endpoints and a weight")
    if any(re.match(r"\[[\d*]", token) for token in tokens):
        raise _build_line_error(line, "has time intervals. Export one time slice")
    parameters = zip(tokens[::2], tokens[1::2], strict=False)
    kinds = (value.strip('"') for name, value in parameters if is_kind_name(name))
    return weight, next(kinds, "")


def _parse_matrix(section: _Section, number_ranges: list[range]) -> list[float]:
    """Return the flattened triples of the nonzero entries of a *Matrix section."""
    cells = [cell for _, content in section.lines for cell in content.split()]
    rows, columns = number_ranges[0], number_ranges[-1]
    if len(cells) != len(rows) * len(columns) or not all(map(is_number, set(cells))):
        raise InputError(f"*Matrix is not followed by {len(rows):,} by {len(columns):,} numbers.")
    value_by_cell = {cell: parse_float(cell) for cell in set(cells)}
    values = np.fromiter(map(value_by_cell.__getitem__, cells), float)
    nonzero_indices = np.flatnonzero(values)
    tails, heads = np.divmod(nonzero_indices, len(columns) or 1)
    triples = np.column_stack([tails + rows.start, heads + columns.start, values[nonzero_indices]])
    return triples.ravel().tolist()


def _parse_vertex_numbers(tokens: list[str], vertex_count: int, line: NumberedLine) -> list[int]:
    numbers = [
        int(token) if token.isdecimal() and len(token) <= _MAX_VERTEX_NUMBER_DIGITS else 0
        for token in tokens
    ]
    if numbers and not 0 < min(numbers) <= max(numbers) <= vertex_count:
        problem = f"has a vertex that is not a number from 1 to {vertex_count:,}"
        raise _build_line_error(line, problem)
    return numbers


def _select_relations(relations_by_key: dict[str, _Relation], selector: Any) -> list[_Relation]:
    """Select relations by name, or one relation by the number that the file gives it."""
    relations = list(relations_by_key.values())
    names = [relation.name for relation in relations]
    key = str(selector)
    if isinstance(selector, str | int) and key in relations_by_key and key not in names:
        return [relations_by_key[key]]
    return [relations[index] for index in select_relations(names, selector, allow_numbers=False)]


def _build_raw_edges(
    relations: list[_Relation], nodes: NodeSet, read_options: ReadOptions
) -> RawEdges:
    """Merge `relations`. In a directed one-mode network, each edge becomes two arcs."""
    arcs = np.array([item for relation in relations for item in relation.arcs]).reshape(-1, 3)
    edges = np.array([item for relation in relations for item in relation.edges]).reshape(-1, 3)
    is_matrix = any(relation.is_matrix for relation in relations)
    is_empty = len(arcs) == len(edges) == 0
    directed = None if is_matrix or is_empty else len(arcs) > 0
    notes: tuple[str, ...] = ()
    if len(edges) and directed is not False and not nodes.is_two_mode:
        notes = ("The file has both arcs and edges. Each edge was read as an arc each way.",)
        reversed_edges = edges[edges[:, 0] != edges[:, 1]][:, [1, 0, 2]]
        edges = np.vstack([edges, reversed_edges])
    tails, heads, weights = np.vstack([arcs, edges]).T
    endpoints = tails.astype(np.int64) - 1, heads.astype(np.int64) - 1
    raw_edges = build_declared_edges(nodes, endpoints, weights, directed, read_options)
    return replace(raw_edges, notes=notes, is_matrix=is_matrix)


def _build_line_error(line: NumberedLine, problem: str) -> InputError:
    line_number, content = line
    return InputError(f"Line {line_number} of the Pajek file ({format_label(content)}) {problem}.")
