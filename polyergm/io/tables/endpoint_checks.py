"""Checks of endpoint columns that were guessed from their position, against their values."""

from collections.abc import Mapping

from polyergm.data.labels import is_canonical_integer
from polyergm.errors import InputError
from polyergm.io.options import ReadOptions
from polyergm.io.tables.columns import ADJACENCY_HINT, EdgeColumns
from polyergm.io.tables.weights import TableColumn

_SAMPLE_ROW_COUNT = 1000
# The Jaccard similarity to an endpoint column above which another column seems to hold nodes.
_SIMILARITY_THRESHOLD = 0.3
_HEADERLESS_SIMILARITY_THRESHOLD = 0.2
# Integers that exceed all node labels by this factor are taken for timestamps.
_MIN_TIMESTAMP_RATIO = 1000


def check_guessed_endpoints(columns: Mapping[int, TableColumn], edge_columns: EdgeColumns) -> None:
    """Raise if another column shares more labels with an endpoint than the two endpoints do."""
    candidates = list(edge_columns.weight_candidates)
    if edge_columns.id_index is not None:
        candidates.append((edge_columns.id_index, "The column 'id'"))
    sources = _sample_labels(columns[edge_columns.source_index])
    targets = _sample_labels(columns[edge_columns.target_index])
    for index, title in candidates:
        labels = _sample_labels(columns[index])
        if edge_columns.has_header:
            adjacent_labels = sources if index == 0 else targets
            threshold = max(_SIMILARITY_THRESHOLD, 2 * _compute_jaccard(sources, targets))
            holds_nodes = _compute_jaccard(labels, adjacent_labels) > threshold
        else:
            is_similar = _compute_jaccard(labels, targets) > _HEADERLESS_SIMILARITY_THRESHOLD
            holds_nodes = is_similar and _are_timestamps(sources, targets | labels)
        if holds_nodes:
            raise InputError(
                f"{title} seems to hold nodes, so the endpoints may be other than the first "
                "two columns. Name them source and target. " + ADJACENCY_HINT
            )


def check_release_columns(edge_columns: EdgeColumns) -> None:
    """Raise unless the header alone identifies the endpoints, as a release requires."""
    if edge_columns.has_guessed_endpoints and (
        edge_columns.weight_candidates or edge_columns.id_index is not None
    ):
        raise InputError(
            "Any two of three columns could be the endpoints. Name them source and target. "
            + ADJACENCY_HINT
        )


def check_one_tie_per_row(
    columns: Mapping[int, TableColumn], edge_columns: EdgeColumns, read_options: ReadOptions
) -> None:
    """Raise if each row of a table with guessed endpoints may be a node and its nominations."""
    if read_options.layout == "edge_list":
        return
    sources, targets = (columns[index] for index in edge_columns.endpoint_indices)
    if edge_columns.id_index is not None:
        endpoint_labels = _sample_labels(sources) | _sample_labels(targets)
        # Padding with NaN turns the integers of a nomination column into floats.
        labels = {label.removesuffix(".0") for label in endpoint_labels}
        is_ambiguous = not labels.isdisjoint(map(str, columns[edge_columns.id_index]))
    elif read_options.value_name is None and len(edge_columns.weight_candidates) == 1:
        third_index, _ = edge_columns.weight_candidates[0]
        is_ambiguous = _are_nominations(sources, targets, columns[third_index])
    else:
        return
    if is_ambiguous:
        raise InputError(
            f"Each row may hold one tie, or a node and two of its neighbours. {ADJACENCY_HINT} "
            "For one tie a row, give layout='edge_list' or name the endpoints source and target."
        )


def _sample_labels(column: TableColumn) -> set[str]:
    return set(map(str, column[:_SAMPLE_ROW_COUNT]))


def _are_nominations(first: TableColumn, second: TableColumn, third: TableColumn) -> bool:
    """Return whether each node has one row, whose third cell varies and is a third node."""
    sample = zip(first[:_SAMPLE_ROW_COUNT], second, third, strict=False)
    rows = [tuple(map(str, row)) for row in sample]
    if len({row[0] for row in rows}) < len(rows) or any(len(set(row)) < 3 for row in rows):
        return False
    nominees = {row[2] for row in rows}
    return len(nominees) > 3 and nominees <= {*map(str, first), *map(str, second)}


def _compute_jaccard(first: set[str], second: set[str]) -> float:
    return len(first & second) / max(len(first | second), 1)


def _are_timestamps(cells: set[str], labels: set[str]) -> bool:
    if not (cells and all(map(is_canonical_integer, cells | labels))):
        return False
    return min(map(int, cells)) > _MIN_TIMESTAMP_RATIO * max(map(int, labels))
