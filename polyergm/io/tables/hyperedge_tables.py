"""Hyperedges from a table with one hyperedge per row or per cell, or one membership per row."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from polyergm.data.labels import is_default_numbering
from polyergm.data.nodes import is_missing, to_python_values
from polyergm.errors import InputError
from polyergm.io.options import ReadOptions
from polyergm.io.tables.columns import (
    ROW_NUMBER_NAMES,
    has_weight_column,
    is_edge_header,
    normalize_column_name,
)
from polyergm.io.text.delimited import format_row
from polyergm.utils.formatting import format_label

_NODE_WORD = "(node|vertex|member|author|person|actor|user|student|participant|player|item|gene)"
_HYPEREDGE_WORD = (
    "(hyperedge|edge|group|paper|publication|article|doi|team|event|project|meeting|set)"
)
_MEMBER_NAME = re.compile(
    rf"({_NODE_WORD}|id|column|unnamed)(\d*|[a-z]|id|name)|[vx]\d+|x|source|target"
)
# This excludes the names that pandas and R generate, which say nothing about the layout.
_EXPLICIT_MEMBER_NAME = re.compile(rf"{_NODE_WORD}(\d*|[a-z]|id|name)|source|target|from|to")
_MEMBER_LIST_NAME = re.compile(rf"{_NODE_WORD}(s|ids|list)|vertices|people|(hyper)?edges")
_HYPEREDGE_ID_NAME = re.compile(rf"{_HYPEREDGE_WORD}(id|name)?")
_KIND_NAMES = {"type", "kind", "relation", "layer"}
# A collection as Python or R prints it, such as [1, 2], frozenset({1, 2}) or c(1, 2).
_BRACKETED = re.compile(r"(?:c|set|frozenset|list)?(?:\(?[\[{](.*)[\]}]\)?|\((.*)\))", re.DOTALL)
_QUOTED_OR_BARE_MEMBER = re.compile(r"""'([^']*)'|"([^"]*)"|([^\s,]+)""")

type MemberLists = list[list[Any]]
type Columns = Sequence[Sequence[Any]]


def is_hyperedge_column_name(name: str) -> bool:
    name = normalize_column_name(name)
    if name in ROW_NUMBER_NAMES or name == "weight":
        return True
    patterns = _MEMBER_NAME, _MEMBER_LIST_NAME, _HYPEREDGE_ID_NAME
    return any(pattern.fullmatch(name) for pattern in patterns)


def is_bracketed(cell: str) -> bool:
    return _BRACKETED.fullmatch(cell) is not None


def is_member_list(cell: Any) -> bool:
    """Return whether a cell may hold several members."""
    if isinstance(cell, str):
        return is_bracketed(cell) or any(separator in cell for separator in ",;|")
    return isinstance(cell, Iterable)


def split_members(cells: Sequence[Any]) -> MemberLists:
    """Split each cell with one separator for all, so that "Fox, Al; Fox, Bo" is two members."""
    if not all(isinstance(cell, str) or _is_blank(cell) for cell in cells):
        return [[] if _is_blank(cell) else cell for cell in cells]
    texts = [_strip_brackets(cell.strip()) if isinstance(cell, str) else "" for cell in cells]
    used_separators = (symbol for symbol in ";|," if any(symbol in text for text in texts))
    separator = next(used_separators, None)
    return [_split_cell(text, separator) for text in texts]


def _split_cell(text: str, separator: str | None) -> list[str]:
    if text.startswith(("'", '"')):
        return ["".join(groups) for groups in _QUOTED_OR_BARE_MEMBER.findall(text)]
    return [member for member in map(str.strip, text.split(separator)) if member]


def _strip_brackets(text: str) -> str:
    match = _BRACKETED.fullmatch(text)
    return (match[1] or match[2] or "").strip() if match else text


def _is_blank(cell: Any) -> bool:
    return (isinstance(cell, str) or not isinstance(cell, Iterable)) and is_missing(cell)


def _has_collections(cells: Sequence[Any]) -> bool:
    """Return whether a column holds lists or sets. Tuples do not count, as they can be labels."""
    first_cell = next((cell for cell in cells if not _is_blank(cell)), None)
    if isinstance(first_cell, str):
        return is_bracketed(first_cell) and not first_cell.startswith("(")
    return isinstance(first_cell, Iterable) and not isinstance(first_cell, tuple)


@dataclass(frozen=True)
class _ColumnRoles:
    """The indices of a hyperedge table's columns, by role."""

    # All columns but those of row numbers.
    data_indices: list[int]
    # The column of hyperedge ids, and the remaining data columns.
    id_index: int | None
    non_id_indices: list[int]
    # The columns that are recognized to have one member per cell, and several per cell.
    member_indices: list[int]
    list_indices: list[int]

    @property
    def id_and_member_indices(self) -> tuple[int, int] | None:
        """The id column and the column of members, if there is exactly one of each."""
        candidates = self.non_id_indices
        if len(candidates) != 1:
            candidates = self.member_indices + self.list_indices
        if self.id_index is None or len(candidates) != 1:
            return None
        return self.id_index, candidates[0]


def _detect_column_roles(names: Sequence[str], columns: Columns) -> _ColumnRoles:
    names = list(map(normalize_column_name, names))
    data_indices = [index for index, name in enumerate(names) if name not in ROW_NUMBER_NAMES]
    data_indices = data_indices or list(range(len(names)))
    id_indices = [index for index in data_indices if _HYPEREDGE_ID_NAME.fullmatch(names[index])]
    id_indices = id_indices or [index for index in data_indices if names[index] == "id"]
    id_index = id_indices[0] if id_indices else None
    non_id_indices = [index for index in data_indices if index != id_index]
    member_indices = []
    list_indices = []
    for index in non_id_indices:
        if _MEMBER_LIST_NAME.fullmatch(names[index]) or _has_collections(columns[index]):
            list_indices.append(index)
        elif names[index] != "id" and _MEMBER_NAME.fullmatch(names[index]):
            member_indices.append(index)
    return _ColumnRoles(data_indices, id_index, non_id_indices, member_indices, list_indices)


def parse_hyperedge_frame(frame: Any, read_options: ReadOptions) -> MemberLists:
    """Return the members of each hyperedge in a pandas or Polars data frame."""
    columns = []
    for name in frame.columns:
        cells = to_python_values(frame[name].to_list())
        # Padding with NaN turns a column of integers into floats.
        columns.append(
            [int(cell) if isinstance(cell, float) and cell.is_integer() else cell for cell in cells]
        )
    return parse_hyperedge_columns(list(map(str, frame.columns)), columns, read_options)


def parse_hyperedge_columns(
    names: Sequence[str], columns: Columns, read_options: ReadOptions
) -> MemberLists:
    """Return the members of each hyperedge in named columns, or raise if the layout is unclear."""
    roles = _detect_column_roles(names, columns)
    _check_no_value_columns(names, columns, read_options)
    if read_options.layout == "memberships":
        id_index, member_index = _find_membership_columns(names, roles)
        return _group_members(columns[id_index], columns[member_index])
    if len(roles.data_indices) == 1:
        is_undeclared_release = read_options.is_data_independent and read_options.layout is None
        if is_undeclared_release and is_default_numbering(names):
            check_layout_known([], read_options)
        return split_members(columns[roles.data_indices[0]])
    if (hyperedges := _parse_id_and_members(names, columns, roles, read_options)) is not None:
        return hyperedges
    if len(roles.list_indices) == 1 and not roles.member_indices:
        cells = columns[roles.list_indices[0]]
        if read_options.layout == "hyperedge_list" or any(map(is_member_list, cells)):
            return split_members(cells)
    return _parse_wide_table(names, columns, roles, read_options)


def _find_membership_columns(names: Sequence[str], roles: _ColumnRoles) -> tuple[int, int]:
    """Return the indices of the hyperedge column and the node column for `layout="memberships"`."""
    if roles.id_and_member_indices is not None:
        return roles.id_and_member_indices
    if len(roles.data_indices) != 2:
        raise _build_columns_error(names, "are not the two that layout='memberships' needs")
    first, second = roles.data_indices
    # The hyperedge comes first, unless only the first column is named for the nodes.
    return (second, first) if roles.member_indices == [first] else (first, second)


def _parse_id_and_members(
    names: Sequence[str], columns: Columns, roles: _ColumnRoles, read_options: ReadOptions
) -> MemberLists | None:
    """Parse an id column and one column of members, or return None for any other table."""
    if roles.id_and_member_indices is None:
        return None
    id_index, member_index = roles.id_and_member_indices
    ids, cells = columns[id_index], columns[member_index]
    has_unique_ids = len(set(ids)) == len(ids)
    is_release = read_options.is_data_independent
    if read_options.layout == "hyperedge_list" or (is_release and roles.list_indices):
        if not has_unique_ids:
            raise _build_columns_error(names, "name a hyperedge in several rows")
        return split_members(cells)
    if is_release:
        return _group_members(ids, cells)
    if _has_collections(cells):
        return split_members(cells)
    if has_unique_ids and (roles.list_indices or any(map(is_member_list, cells))):
        return split_members(cells)
    if has_unique_ids and normalize_column_name(names[id_index]) == "id":
        return None
    return _group_members(ids, cells)


def _parse_wide_table(
    names: Sequence[str], columns: Columns, roles: _ColumnRoles, read_options: ReadOptions
) -> MemberLists:
    """Parse a table with one hyperedge per row and one member per cell."""
    member_names = [names[index] for index in roles.non_id_indices]
    has_id = roles.id_index is not None
    is_pair = len(member_names) == 2
    are_all_members = (
        roles.member_indices == roles.non_id_indices
        or is_default_numbering(member_names)
        or (is_pair and is_edge_header(member_names))
    )
    has_known_column = has_id or roles.member_indices or roles.list_indices
    may_be_memberships = is_pair and read_options.layout != "hyperedge_list"
    if not are_all_members and (has_known_column or may_be_memberships):
        raise _build_columns_error(names, "may hold more than nodes")
    ids = () if roles.id_index is None else columns[roles.id_index]
    if len(set(ids)) < len(ids):
        raise _build_columns_error(names, "name a hyperedge in several rows")
    rows = zip(*(columns[index] for index in roles.non_id_indices), strict=True)
    hyperedges = [[cell for cell in row if not _is_blank(cell)] for row in rows]
    normalized_names = map(normalize_column_name, member_names)
    if not (has_id or all(map(_EXPLICIT_MEMBER_NAME.fullmatch, normalized_names))):
        check_layout_known(hyperedges, read_options)
    return hyperedges


def check_layout_known(hyperedges: MemberLists, read_options: ReadOptions) -> None:
    """Refuse, for a release, rows under no descriptive header that could be memberships."""
    if not read_options.is_data_independent or read_options.layout is not None:
        return
    if read_options.expects_pairs or set(map(len, hyperedges)) == {2}:
        raise build_layout_error()


def build_layout_error() -> InputError:
    return InputError(
        "A row of two cells may be a hyperedge of two nodes, or a hyperedge's id and one of its "
        "members, and a release never infers which from the ties. Give layout='hyperedge_list' or "
        "layout='memberships', or head the columns node1, node2, ... or edge, node."
    )


def _check_no_value_columns(
    names: Sequence[str], columns: Columns, read_options: ReadOptions
) -> None:
    """Refuse a column that says whether a row is a tie, or which kind of tie it is."""
    for name, cells in zip(names, columns, strict=True):
        normalized_name = normalize_column_name(name)
        quoted_name = format_label(repr(name))
        if has_weight_column([name]) or normalized_name in ("sign", "direction"):
            problem = f"hold more than nodes: {quoted_name} would be ignored"
            raise _build_columns_error(names, problem)
        if normalized_name in _KIND_NAMES and (
            read_options.is_data_independent or len(set(map(str, cells))) > 1
        ):
            problem = f"may hold several kinds of hyperedge, by {quoted_name}"
            raise _build_columns_error(names, problem)


def group_membership_rows(rows: Iterable[Any]) -> MemberLists:
    """Group rows of (hyperedge id, node) into hyperedges."""
    pairs = rows.tolist() if hasattr(rows, "tolist") else list(rows)
    for row_number, row in enumerate(pairs, 1):
        if not isinstance(row, tuple | list) or len(row) != 2 or not isinstance(row[0], Hashable):
            raise InputError(
                "With layout='memberships', a row must be a hyperedge's id and a node, "
                f"got {format_label(row)} in row {row_number}."
            )
    return _group_members([row[0] for row in pairs], [row[1] for row in pairs])


def _group_members(ids: Sequence[Any], nodes: Sequence[Any]) -> MemberLists:
    members_by_id = defaultdict(list)
    for hyperedge_id, node in zip(ids, nodes, strict=True):
        if _is_blank(hyperedge_id) or _is_blank(node):
            row = format_row([str(hyperedge_id), str(node)])
            raise InputError(f"The row ({row}) needs an edge and a node.")
        members_by_id[hyperedge_id].append(node)
    return list(members_by_id.values())


def _build_columns_error(names: Sequence[str], problem: str) -> InputError:
    return InputError(
        f"The columns ({format_row(names)}) {problem}. Keep one hyperedge a row, under node1, "
        "node2, ... or in one column, members; or keep two columns, edge and node. Under other "
        "names, give layout='hyperedge_list' or layout='memberships'."
    )
