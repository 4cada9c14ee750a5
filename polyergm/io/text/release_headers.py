"""Header detection for a release, by rules that no tie can change."""

from collections.abc import Sequence

from polyergm.data.nodes import NodeSet
from polyergm.errors import InputError
from polyergm.io.tables.columns import find_endpoint_columns, is_edge_header
from polyergm.io.text.delimited import HeaderPredicate, format_row


def count_header_rows(
    rows: Sequence[Sequence[str]],
    node_list: NodeSet,
    header: bool | None,
    is_delimited: bool,
    is_header: HeaderPredicate = is_edge_header,
) -> int:
    """Count the title and header rows at the start of `rows`, or raise if `header` is needed.

    A row of nodes is never a header unless `header` is True. Whether `header` is needed depends
    on the node list and on the header itself, so it is the same for all networks on these nodes.
    """
    if header is False or not rows:
        return 0
    labels = set(map(str, node_list.labels))
    for index, cells in enumerate(rows):
        has_nodes = not labels.isdisjoint(cells[:2])
        is_known = not has_nodes and (is_header(cells) or _are_column_numbers(cells))
        if is_known or _has_index_column(cells, labels):
            # A row above the header that is as wide as the header could be a tie.
            if all(len(title) == 1 or len(title) != len(cells) for title in rows[:index]):
                return index + 1
            break
        if has_nodes:
            break
    if header:
        return _count_declared_rows(rows, labels, is_header)
    if labels.isdisjoint(rows[0][:2]):
        raise InputError(
            f"Unknown node: the first row ({format_row(rows[0])}) starts with no label of the node "
            "list. If it is a header, give header=True."
        )
    if names := _find_header_labels(labels, is_delimited):
        raise InputError(
            f"The node list has the labels {names[0]} and {names[1]}, which can also head columns, "
            "so a release cannot tell a header from a first tie. Give header=True or header=False, "
            "or head the columns with names that are not nodes."
        )
    return 0


def _are_column_numbers(cells: Sequence[str]) -> bool:
    """Return whether `cells` are 0, 1, 2, ..., as pandas writes for unnamed columns."""
    return len(cells) > 1 and list(cells) == list(map(str, range(len(cells))))


def _has_index_column(cells: Sequence[str], labels: set[str]) -> bool:
    """Return whether a row starts with the unnamed index of pandas or R, which no tie does."""
    is_unnamed = len(cells) > 2 and not cells[0]
    return is_unnamed and (labels.isdisjoint(cells) or _are_column_numbers(cells[1:]))


def _count_declared_rows(
    rows: Sequence[Sequence[str]], labels: set[str], is_header: HeaderPredicate
) -> int:
    """Count the rows for `header=True`. Above an edge list's header, one-cell rows are titles."""
    if is_header is not is_edge_header:
        return 1
    index = next((index for index, cells in enumerate(rows) if len(cells) > 1), 0)
    if index and not labels.isdisjoint(cell for cells in rows[: index + 1] for cell in cells):
        raise InputError(
            f"The row ({format_row(rows[index])}) may be the header or a tie. Remove the title "
            "above it, and give header=True or header=False."
        )
    return index + 1


def _find_header_labels(labels: set[str], is_delimited: bool) -> tuple[str, str] | None:
    """Find two labels that make a known header when they share a row."""
    if is_delimited and {"0", "1"} <= labels:
        return "0", "1"
    # Only the numbers 1 and 2 end the names of an edge's columns, as in node1 and V2.
    names = sorted(
        label for label in labels if label[-1] not in "03456789" and not label[-2:].isdecimal()
    )
    indices = find_endpoint_columns(names)
    return None if indices is None else (names[indices[0]], names[indices[1]])
