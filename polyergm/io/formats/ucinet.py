"""The UCINET DL reader: full and half matrices, edge lists and node lists."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from polyergm.data.labels import is_missing_marker, is_number, parse_float
from polyergm.data.nodes import NodeSet, validate_labels
from polyergm.data.raw_edges import RawEdges
from polyergm.errors import InputError
from polyergm.io.formats.ucinet_header import DLHeader, parse_dl_header, split_dl_tokens
from polyergm.io.integer_labels import build_numbered_nodes
from polyergm.io.objects.graphs import build_declared_edges
from polyergm.io.options import ReadOptions
from polyergm.io.relations import select_relations
from polyergm.utils.arrays import Array
from polyergm.utils.formatting import format_label, format_list

# UCINET writes a missing value as 1E38.
_MISSING_VALUE_THRESHOLD = 1e37
_MAX_NODE_NUMBER_DIGITS = 18


@dataclass
class _Axis:
    """The rows or the columns of the data, with the labels that are known so far."""

    length: int
    has_embedded_labels: bool
    index_by_label: dict[str, int] = field(default_factory=dict)
    # UCINET ignores letter case. These are the labels that each case-folded token can mean.
    labels_by_key: dict[str, list[str]] = field(default_factory=dict)
    # The label of each token in the data.
    label_by_token: dict[str, str] = field(default_factory=dict)

    @property
    def has_labels(self) -> bool:
        return self.has_embedded_labels or bool(self.index_by_label)

    def declare_labels(self, labels: Iterable[str]) -> None:
        for label in labels:
            self.labels_by_key.setdefault(label.casefold(), []).append(label)

    def resolve_label(self, token: str) -> str:
        """Return the declared label that `token` means, or else its first spelling."""
        if token not in self.label_by_token:
            labels = self.labels_by_key.setdefault(token.casefold(), [token])
            if token not in labels and len(labels) > 1:
                raise InputError(
                    f"In the DL file, {format_label(token)} could be any of {format_list(labels)}."
                )
            self.label_by_token[token] = token if token in labels else labels[0]
        return self.label_by_token[token]

    def resolve_index(self, token: str, location: str) -> int:
        """Return the index of a label or a node number. A new embedded label gets the next one."""
        if self.has_embedded_labels:
            label = self.resolve_label(token)
            index = self.index_by_label.setdefault(label, len(self.index_by_label))
        elif token.isdecimal() and len(token) <= _MAX_NODE_NUMBER_DIGITS:
            index = int(token) - 1
        else:
            index = self.index_by_label.get(self.resolve_label(token), -1)
        if not 0 <= index < self.length:
            raise InputError(
                f"{location} of the DL file names {format_label(token)}, which is not one of the "
                f"{self.length:,} nodes that its header declares."
            )
        return index


def read_graph(text: str, read_options: ReadOptions) -> RawEdges:
    """Read the relations of a DL file that `read_options.relation` selects."""
    if not (data_keyword := re.search(r"\bdata\s*:", text, re.IGNORECASE)):
        raise InputError('The DL file has no line "data:".')
    header = parse_dl_header(text[: data_keyword.start()])
    body = text[data_keyword.end() :]
    axes = _build_axes(header, read_options)
    if header.is_list:
        first_line_number = text.count("\n", 0, data_keyword.end()) + 1
        relations = _parse_lists(header, axes, body, first_line_number)
    else:
        relations = _parse_matrices(header, axes, split_dl_tokens(body))
    names = header.relation_names or [str(index + 1) for index in range(len(relations))]
    selected_indices = select_relations(names, read_options.relation)
    entries = np.hstack([relations[index] for index in selected_indices])

    raw_edges = _build_raw_edges(header, axes, entries, read_options)
    relation = " + ".join(names[index] for index in selected_indices)
    return replace(
        raw_edges,
        is_matrix=True,
        notes=(*raw_edges.notes, *_describe_spellings(axes)),
        form="UCINET DL",
        relation="" if read_options.relation is None else relation,
    )


def _build_axes(header: DLHeader, read_options: ReadOptions) -> list[_Axis]:
    """Return the row and column axes, which share their labels if the network has one mode."""
    node_list = read_options.get_node_list(header.is_two_mode)
    node_labels = (node_list.labels_by_mode[0], node_list.labels_by_mode[-1]) if node_list else None
    axes = []
    for axis_index, labels in enumerate(header.labels):
        index_by_label = {str(label): index for index, label in enumerate(validate_labels(labels))}
        axis = _Axis(
            header.shape[axis_index], header.has_embedded_labels[axis_index], index_by_label
        )
        # With a node list, the order of the ties does not decide which spelling is the label.
        default_labels = map(str, node_labels[axis_index]) if node_labels else ()
        axis.declare_labels(index_by_label or default_labels)
        axes.append(axis)
    if not header.is_two_mode:
        axes[1] = replace(axes[0], has_embedded_labels=axes[1].has_embedded_labels)
    return axes


def _build_raw_edges(
    header: DLHeader, axes: list[_Axis], entries: Array, read_options: ReadOptions
) -> RawEdges:
    rows, columns, values = entries
    row_keys, column_keys = (list(map(str.casefold, axis.index_by_label)) for axis in axes)
    # A matrix that is declared with nr= and nc= has one mode if its embedded labels agree.
    has_equal_axes = not header.is_list and len(row_keys) > 0 and row_keys == column_keys
    is_two_mode = header.is_two_mode and not has_equal_axes
    nodes = _build_nodes(axes if is_two_mode else axes[:1], read_options)
    column_offset = len(nodes.labels_by_mode[0]) if nodes.is_two_mode else 0
    endpoints = np.vstack([rows, columns + column_offset]).astype(np.int64)
    is_missing = np.isnan(values)
    missing_pairs = None
    if is_missing.any():
        missing_pairs = endpoints[:, is_missing & (endpoints[0] != endpoints[1])]
    tails, heads = endpoints[:, ~is_missing]
    directed = False if header.is_triangular else None
    return build_declared_edges(
        nodes, (tails, heads), values[~is_missing], directed, read_options, missing_pairs
    )


def _build_nodes(axes: Sequence[_Axis], read_options: ReadOptions) -> NodeSet:
    number_ranges = [range(1, axis.length + 1) for axis in axes]
    if not any(axis.has_labels for axis in axes):
        return build_numbered_nodes(number_ranges, read_options)
    for axis in axes:
        # A case-sensitive writer counts each spelling as a node.
        is_complete = axis.length in (len(axis.index_by_label), len(axis.label_by_token))
        if axis.has_embedded_labels and not is_complete and read_options.node_list is None:
            raise InputError(
                f"The DL file declares {axis.length:,} nodes, and names "
                f'{len(axis.index_by_label):,}. List them all under "labels:", or with nodes=.'
            )
    numbers_by_mode = build_numbered_nodes(number_ranges, ReadOptions()).labels_by_mode
    return NodeSet(
        tuple(
            list(axis.index_by_label) if axis.has_labels else numbers
            for axis, numbers in zip(axes, numbers_by_mode, strict=True)
        )
    )


def _describe_spellings(axes: Sequence[_Axis]) -> list[str]:
    """Return a note that lists the tokens that were matched to a label in another letter case."""
    variants = dict.fromkeys(
        f"{token} as {label}"
        for axis in axes
        for token, label in axis.label_by_token.items()
        if token != label
    )
    return [f"DL labels ignore letter case. Read {format_list(variants)}."] if variants else []


def _parse_value(token: str) -> float:
    if is_missing_marker(token):
        return np.nan
    if not is_number(token):
        raise InputError(f"The DL file has {format_label(token)} where a number belongs.")
    value = parse_float(token)
    return value if value < _MISSING_VALUE_THRESHOLD else np.nan


def _parse_lists(
    header: DLHeader, axes: list[_Axis], body: str, first_line_number: int
) -> list[Array]:
    """Return, for each relation, the rows, columns and values of its nonzero entries."""
    row_axis, column_axis = axes
    relations: list[list[float]] = [[]]
    for line_number, line in enumerate(body.split("\n"), first_line_number):
        if not (tokens := split_dl_tokens(line)):
            continue
        if tokens in (["!"], ["|"]):  # The end of a relation.
            relations.append([])
            continue
        location = f"Line {line_number}"
        row = row_axis.resolve_index(tokens[0], location)
        value = 1.0
        if not header.format.startswith("nodelist"):
            if len(tokens) not in (2, 3):
                raise InputError(f"{location} of the DL file is not two endpoints and a value.")
            if len(tokens) == 3:
                value = _parse_value(tokens.pop())
        for token in tokens[1:]:
            column = column_axis.resolve_index(token, location)
            if value != 0:
                relations[-1] += row, column, value
    if not relations[-1] and len(relations) == header.relation_count + 1:
        relations.pop()
    if len(relations) != header.relation_count:
        raise InputError(
            f"The DL file declares {header.relation_count:,} relations, and has "
            f'{len(relations):,}. A line "!" ends each.'
        )
    return [np.array(entries).reshape(-1, 3).T for entries in relations]


def _parse_matrices(header: DLHeader, axes: list[_Axis], tokens: list[str]) -> list[Array]:
    """Return, for each relation, the rows, columns and values of its nonzero entries."""
    row_count, column_count = header.shape
    if header.is_triangular:
        tokens_per_matrix = row_count * (row_count + 1) // 2
    else:
        tokens_per_matrix = row_count * column_count
    if not header.has_diagonal:
        tokens_per_matrix -= row_count
    tokens_per_matrix += sum(axis.length for axis in axes if axis.has_embedded_labels)
    expected_count = tokens_per_matrix * header.relation_count
    if len(tokens) != expected_count:
        raise InputError(
            f'The header of the DL file calls for {expected_count:,} items after "data:", and '
            f"there are {len(tokens):,}."
        )
    if not tokens:
        return [np.empty((3, 0))] * header.relation_count
    return [
        _parse_matrix(header, axes, tokens[start : start + tokens_per_matrix])
        for start in range(0, len(tokens), tokens_per_matrix)
    ]


def _parse_matrix(header: DLHeader, axes: list[_Axis], tokens: list[str]) -> Array:
    row_axis, column_axis = axes
    offset = 0
    column_indices = np.arange(column_axis.length)
    if column_axis.has_embedded_labels:
        offset = column_axis.length
        column_indices = _resolve_column_labels(column_axis, tokens[:offset])
    entries = [np.empty((3, 0))]
    value_by_token = {"0": 0.0}
    seen_rows: set[int] = set()
    for file_row in range(row_axis.length):
        row = file_row
        if row_axis.has_embedded_labels:
            label = tokens[offset]
            offset += 1
            row = row_axis.resolve_index(label, f"Row {file_row + 1}")
            if row in seen_rows:
                raise InputError(
                    f"Row {file_row + 1} of the DL file repeats the label {format_label(label)}."
                )
            seen_rows.add(row)
        file_columns = _list_stored_columns(header, file_row)
        cells = tokens[offset : offset + len(file_columns)]
        offset += len(file_columns)
        new_tokens = set(cells).difference(value_by_token)
        value_by_token |= {token: _parse_value(token) for token in new_tokens}
        values = np.fromiter(map(value_by_token.__getitem__, cells), float)
        is_nonzero = values != 0
        columns = column_indices[file_columns[is_nonzero]]
        entries.append(np.vstack([np.full(len(columns), row), columns, values[is_nonzero]]))
    return np.hstack(entries)


def _resolve_column_labels(axis: _Axis, labels: list[str]) -> Array:
    """Return the node index of each embedded column label."""
    if not axis.labels_by_key:
        axis.declare_labels(labels)
    indices = [axis.resolve_index(str(label), "A heading") for label in validate_labels(labels)]
    if len(set(indices)) < axis.length:
        raise InputError("The DL file heads two columns with one label, whatever the letter case.")
    return np.array(indices)


def _list_stored_columns(header: DLHeader, row: int) -> Array:
    """Return the columns for which the file has a value in `row`."""
    start = row if header.format == "upperhalf" else 0
    stop = row + 1 if header.format == "lowerhalf" else header.shape[1]
    columns = np.arange(start, stop)
    return columns if header.has_diagonal else columns[columns != row]
