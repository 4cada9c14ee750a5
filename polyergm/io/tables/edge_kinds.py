"""Columns of an edge table that split its rows into relations, or state their direction."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

from polyergm.errors import InputError
from polyergm.io.options import ReadOptions
from polyergm.io.relations import select_relations
from polyergm.io.tables.columns import EdgeColumns, is_metadata_column, normalize_column_name
from polyergm.io.tables.weights import parse_numeric_cell
from polyergm.io.text.delimited import NumberedRow
from polyergm.utils.formatting import format_label, format_list

_DIRECTIONS = {"directed", "undirected"}
_SIGN_SUFFIXES = ("sign", "valence", "polarity")
_POSITIVE_SIGNS = {"+", "p", "pos", "positive", "plus"}
# Free text, or an attribute of one endpoint, as "source_party" and "sex1" are.
_OTHER_TEXT_NAME = re.compile(r"note|comment|remark|description|source|target|^from|^to|\d$")
_MAX_KIND_COUNT = 12

# For each column of kinds, by its index, the distinct values as text.
type KindValues = Mapping[int, Sequence[str]]


def _normalize_values(cells: Iterable[Any]) -> set[str]:
    return {str(cell).strip().lower() for cell in cells} - {""}


def find_categorical_columns(
    header: Sequence[str], columns: EdgeColumns, rows: Sequence[NumberedRow]
) -> tuple[tuple[int, str], ...]:
    """Return the unrecognized columns whose `rows` repeat a few words, with their names."""
    endpoint_names = tuple(
        normalize_column_name(header[index]) for index in columns.endpoint_indices
    )
    categorical_columns = []
    for index, name in enumerate(header):
        normalized_name = normalize_column_name(name)
        if index in (*columns.endpoint_indices, columns.weight_index) or is_metadata_column(name):
            continue
        if _OTHER_TEXT_NAME.search(normalized_name) or normalized_name.startswith(endpoint_names):
            continue
        values = {cells[index] if index < len(cells) else "" for _, cells in rows}
        are_words = all(value[:1].isalpha() for value in values)
        if are_words and len(values) < min(len(rows), _MAX_KIND_COUNT + 1):
            categorical_columns.append((index, name))
    return tuple(categorical_columns)


def get_direction(columns: EdgeColumns, type_values: Iterable[Any]) -> bool | None:
    """Return the direction that Gephi's column Type declares, or that the column names imply."""
    directions = _normalize_values(type_values)
    if directions >= _DIRECTIONS:
        raise InputError("The column 'type' mixes directed and undirected ties. Keep one kind.")
    if directions and directions < _DIRECTIONS:
        return directions == {"directed"}
    return columns.has_directed_names or None


def _find_candidate_columns(columns: EdgeColumns, values: KindValues) -> dict[int, str]:
    """Return the names of the nonempty columns of kinds by index, except one of directions."""
    return {
        index: name
        for index, name in columns.kind_columns
        if values[index]
        and not (index == columns.type_index and _normalize_values(values[index]) <= _DIRECTIONS)
    }


def select_kinds(
    columns: EdgeColumns, values: KindValues, read_options: ReadOptions
) -> tuple[int, list[str]] | None:
    """Return the index of the column that `relation` refers to, and the selected values.

    None keeps every row. Without `relation`, several kinds are an error unless they are merged.
    """
    candidates = _find_candidate_columns(columns, values)
    relation = read_options.relation
    if relation is None:
        if read_options.is_data_independent and not columns.merges_kinds:
            _check_no_kind_columns(columns, candidates)
        check_signs(columns, values)
        if not columns.merges_kinds:
            for index in candidates:
                select_relations(values[index], None)  # This raises if there are several kinds.
        return None
    if not candidates:
        return None
    requested = _normalize_values(relation if isinstance(relation, list | tuple) else [relation])

    def score_column(index: int) -> tuple[bool, bool]:
        return bool(requested & _normalize_values(values[index])), len(values[index]) > 1

    column_index = max(candidates, key=score_column)
    kinds = values[column_index]
    selected_indices = select_relations(kinds, relation, allow_numbers=False)
    return column_index, [kinds[index] for index in selected_indices]


def _check_no_kind_columns(columns: EdgeColumns, candidates: Collection[int]) -> None:
    """Refuse any column of kinds, since their number must not decide whether a release succeeds."""
    for index, name in columns.kind_columns:
        if index != columns.type_index or index in candidates:
            raise InputError(
                f"The column {format_label(repr(name))} can split the ties into relations. For a "
                "release, choose with relation=, or remove the column."
            )


def check_signs(columns: EdgeColumns, values: KindValues) -> None:
    """Refuse a value other than a positive one in those columns of `values` that hold signs."""
    for index, name in columns.kind_columns:
        if not normalize_column_name(name).endswith(_SIGN_SUFFIXES):
            continue
        for value in values.get(index, ()):
            if value.lower() not in _POSITIVE_SIGNS and not (parse_numeric_cell(value) or 0) > 0:
                raise InputError(
                    f"The column {format_label(repr(name))} holds {format_label(repr(value))}, "
                    "and a negative, zero or missing sign is not a tie. Choose the rows of one "
                    f"sign ({format_list(values[index])}) with relation=, or remove the others."
                )


def describe_merged_kinds(columns: EdgeColumns, values: KindValues) -> Collection[str]:
    """Return a note for each column whose kinds were merged."""
    return [
        f"Merged the relations of the column {format_label(repr(name))}: "
        f"{format_list(values[index])}. Choose among them with relation=."
        for index, name in _find_candidate_columns(columns, values).items()
        if len(values[index]) > 1
    ]
