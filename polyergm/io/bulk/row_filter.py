"""Validation of the weights and kinds in the view `edges`, and the rows that they select."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from polyergm.io.bulk.scans import BulkReadError
from polyergm.io.formats.duckdb_session import quote_sql_string
from polyergm.io.options import ReadOptions
from polyergm.io.tables.columns import EdgeColumns
from polyergm.io.tables.edge_kinds import check_signs, get_direction, select_kinds
from polyergm.io.tables.weights import build_negative_error

MAX_RELATIONS = 100_000


@dataclass(frozen=True)
class RowFilter:
    """The SQL condition under which a row is a tie, and the metadata of the selected rows."""

    sql_condition: str = "true"
    directed: bool | None = None
    relation: str = ""
    dropped: dict[str, int] = field(default_factory=dict)


class _ColumnSummary(NamedTuple):
    missing_count: int
    non_numeric_count: int
    zero_count: int
    nonbinary_count: int
    minimum: float


def build_row_filter(
    connection: Any, table_name: str, columns: EdgeColumns, read_options: ReadOptions
) -> RowFilter:
    """Return the filter for `table_name`, which is the view `edges` or a copy of it."""
    condition, relation = _select_relations(connection, table_name, columns, read_options)
    rows = f"(FROM {table_name} WHERE {condition})"
    type_values = []
    if columns.type_index is not None:
        type_values = _fetch_distinct_values(connection, "edge_type", rows)
    directed = get_direction(columns, type_values)
    if columns.weight_index is None:
        weight_count = _count_candidate_weights(connection, rows, columns, read_options)
        return RowFilter(condition, directed, relation, {"weights": weight_count})

    summary = _summarize_column(connection, "weight", rows)
    if summary.missing_count:
        raise BulkReadError("A weight is missing or NaN. Fill it in, or leave the weights out.")
    if summary.non_numeric_count:
        raise BulkReadError("A weight is not a finite number. Write a number, with 0 for no tie.")
    if read_options.counts:
        return RowFilter(condition, directed, relation)
    if summary.minimum < 0:
        raise build_negative_error("The smallest weight", summary.minimum)
    dropped = {"zero_weights": summary.zero_count, "weights": summary.nonbinary_count}
    return RowFilter(f"{condition} AND weight <> 0", directed, relation, dropped)


def _select_relations(
    connection: Any, table_name: str, columns: EdgeColumns, read_options: ReadOptions
) -> tuple[str, str]:
    """Return the SQL condition for `read_options.relation`, and the name of the selection."""
    sql_names = {
        index: f"relation{number}" for number, (index, _) in enumerate(columns.kind_columns)
    }

    def fetch_kinds(rows: str) -> dict[int, list[str]]:
        return {
            index: _fetch_distinct_values(connection, name, rows)
            for index, name in sql_names.items()
        }

    selection = select_kinds(columns, fetch_kinds(table_name), read_options)
    if selection is None:
        return "true", ""
    index, kinds = selection
    condition = f"{sql_names.pop(index)} IN ({', '.join(map(quote_sql_string, kinds))})"
    check_signs(columns, fetch_kinds(f"(FROM {table_name} WHERE {condition})"))
    return condition, " + ".join(kinds)


def _count_candidate_weights(
    connection: Any, rows: str, columns: EdgeColumns, read_options: ReadOptions
) -> int:
    """Validate the possible weight columns, and return the largest count of values not 0 or 1."""
    weight_count = 0
    for number, (_, title) in enumerate(columns.weight_candidates):
        summary = _summarize_column(connection, f"candidate{number}", rows)
        if summary.non_numeric_count:
            is_ambiguous = columns.has_guessed_endpoints
        else:
            if summary.minimum < 0 and not read_options.counts:
                subject = f"{title} may hold weights. Its minimum"
                raise build_negative_error(subject, summary.minimum)
            if summary.missing_count and not columns.has_header:
                raise BulkReadError(
                    f"{title} may hold weights, and one is missing or NaN. Fill it in."
                )
            is_ambiguous = summary.zero_count > 0 or read_options.counts
            weight_count = max(weight_count, summary.nonbinary_count)
        if is_ambiguous:
            raise BulkReadError(
                f"{title} may hold weights, or endpoints. Name the columns source, target and "
                "weight, or leave it out."
            )
    return weight_count


def _fetch_distinct_values(connection: Any, column: str, rows: str) -> list[str]:
    query = f"SELECT DISTINCT {column} FROM {rows} ORDER BY 1 LIMIT {MAX_RELATIONS}"
    return [value for (value,) in connection.execute(query).fetchall()]


def _summarize_column(connection: Any, column: str, rows: str) -> _ColumnSummary:
    conditions = "IS NULL", "= 'inf'", "= 0", "NOT IN (0, 1)"
    counts = ", ".join(f"count(*) FILTER ({column} {condition})" for condition in conditions)
    query = f"SELECT {counts}, coalesce(min({column}), 0) FROM {rows}"
    return _ColumnSummary(*connection.execute(query).fetchall()[0])
