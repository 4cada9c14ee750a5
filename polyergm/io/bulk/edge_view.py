"""The SQL view `edges`, which is the union of all parts of a table.

Its columns are `source` and `target` and, where the table has them, `weight`, `edge_type`,
`candidate0, candidate1, ...` (possible weights) and `relation0, relation1, ...` (kinds of tie).
"""

from collections import defaultdict
from pathlib import Path
from typing import Any, Literal

from polyergm.errors import InputError
from polyergm.io.bulk.scans import BulkReadError, ScanSpec, TablePart, format_row_location
from polyergm.io.formats.duckdb_session import quote_sql_string
from polyergm.io.tables.columns import normalize_column_name
from polyergm.io.tables.weights import NUMERIC_WORDS

type LabelType = Literal["integer", "text"]

# A query on the view fails with these messages, by which the caller identifies the cause.
NON_INTEGER_LABEL_MESSAGE = "a label is not a number"
MISSING_ENDPOINT_MESSAGE = "a tie lacks an endpoint"

# The types whose values all fit in a BIGINT.
_INTEGER_TYPES = {"TINYINT", "SMALLINT", "INTEGER", "BIGINT", "UTINYINT", "USMALLINT", "UINTEGER"}
_FLOAT_TYPES = {"FLOAT", "DOUBLE"}


def create_edge_view(
    connection: Any, parts: list[TablePart], label_type: LabelType, has_counts: bool
) -> None:
    """Create the view `edges`, without the rows in which both endpoints are empty."""
    paths_by_scan: dict[ScanSpec, list[Path]] = defaultdict(list)
    for part in parts:
        paths_by_scan[part.scan].append(part.path)
        if _get_column_signature(part.scan) != _get_column_signature(parts[0].scan):
            raise BulkReadError(f"{parts[0].path} and {part.path} do not have the same columns.")
    union = " UNION ALL ".join(
        _build_select(scan, paths, label_type, has_counts) for scan, paths in paths_by_scan.items()
    )
    connection.execute(
        f"CREATE OR REPLACE TEMP VIEW edges AS FROM ({union}) WHERE CASE "
        "WHEN source IS NOT NULL AND target IS NOT NULL THEN true "
        "WHEN source IS NULL AND target IS NULL THEN false "
        f"ELSE error('{MISSING_ENDPOINT_MESSAGE}') END"
    )


def _get_column_signature(scan: ScanSpec) -> tuple[Any, ...]:
    """Return a value that is equal for scans that contribute the same columns to the view."""
    columns = scan.columns
    return (
        columns.weight_index is None,
        columns.type_index is None,
        [normalize_column_name(name) for _, name in columns.kind_columns],
        len(columns.weight_candidates),
    )


def _build_select(
    scan: ScanSpec, paths: list[Path], label_type: LabelType, has_counts: bool
) -> str:
    columns = scan.columns
    build_label_sql = _build_text_sql if label_type == "text" else _build_integer_sql
    expressions = {
        "source": build_label_sql(scan, columns.source_index),
        "target": build_label_sql(scan, columns.target_index),
    }
    if columns.weight_index is not None:
        expressions["weight"] = _build_float_sql(scan, columns.weight_index, has_counts)
    for number, (index, _) in enumerate(columns.weight_candidates):
        expressions[f"candidate{number}"] = _build_float_sql(scan, index, has_counts)
    if columns.type_index is not None:
        expressions["edge_type"] = f"coalesce({_build_text_sql(scan, columns.type_index)}, '')"
    for number, (index, _) in enumerate(columns.kind_columns):
        expressions[f"relation{number}"] = f"coalesce({_build_text_sql(scan, index)}, '')"
    select_list = ", ".join(f"{expression} AS {name}" for name, expression in expressions.items())
    query = f"SELECT {select_list} FROM {scan.build_sql_source(paths)}"
    if label_type == "integer" or not scan.endpoint_names:
        return query
    # Concatenated files repeat their header.
    source_name, target_name = map(quote_sql_string, scan.endpoint_names)
    return (
        f"FROM ({query}) "
        f"WHERE source IS DISTINCT FROM {source_name} OR target IS DISTINCT FROM {target_name}"
    )


def _build_text_sql(scan: ScanSpec, index: int) -> str:
    """Return SQL for a cell as the row-by-row reader normalizes it, or NULL if it is empty."""
    cell = f"c{index}"
    if scan.column_types[index] in _FLOAT_TYPES:
        return (
            f"CASE WHEN isnan({cell}) THEN NULL "
            f"WHEN {cell} = trunc({cell}) AND abs({cell}) < 1e38 THEN {cell}::HUGEINT::VARCHAR "
            f"ELSE {cell}::VARCHAR END"
        )
    return f"nullif(nfc_normalize(trim({cell}::VARCHAR)), '')"


def _build_integer_sql(scan: ScanSpec, index: int) -> str:
    """Return SQL for a label as a BIGINT, which fails unless the integer prints as the label."""
    if scan.column_types[index] in _INTEGER_TYPES:
        return f"c{index}::BIGINT"
    raw = f"c{index}::VARCHAR"
    normalized = _build_text_sql(scan, index)
    # Most cells take the first branch, which avoids the cost of normalization.
    return (
        f"CASE WHEN try_cast({raw} AS BIGINT)::VARCHAR = {raw} THEN {raw}::BIGINT "
        f"WHEN try_cast({normalized} AS BIGINT)::VARCHAR IS NOT DISTINCT FROM {normalized} "
        f"THEN try_cast({normalized} AS BIGINT) ELSE error('{NON_INTEGER_LABEL_MESSAGE}') END"
    )


def _build_float_sql(scan: ScanSpec, index: int, has_counts: bool) -> str:
    """Return SQL for a cell as a DOUBLE: NULL if it is missing, and infinity if it is text."""
    if scan.column_types[index] in {*_INTEGER_TYPES, *_FLOAT_TYPES, "BOOLEAN"}:
        return f"nullif(c{index}::DOUBLE, 'nan')"
    cell = f"replace(c{index}::VARCHAR, '\N{MINUS SIGN}', '-')"
    # In a count, a comma could be a thousands separator.
    decimal_comma = "NULL" if has_counts else f"try_cast(replace({cell}, ',', '.') AS DOUBLE)"
    cases = " ".join(
        f"WHEN '{word}' THEN '{value}'::DOUBLE" for word, value in NUMERIC_WORDS.items()
    )
    word_value = f"CASE lower(trim(coalesce({cell}, ''))) {cases} ELSE 'inf'::DOUBLE END"
    return f"nullif(coalesce(try_cast({cell} AS DOUBLE), {decimal_comma}, {word_value}), 'nan')"


def build_missing_endpoint_error(connection: Any, parts: list[TablePart]) -> InputError:
    """Return an error that locates the first row with exactly one endpoint."""
    for part in parts:
        source = _build_text_sql(part.scan, part.scan.columns.source_index)
        target = _build_text_sql(part.scan, part.scan.columns.target_index)
        rows = connection.execute(
            "SELECT number FROM (SELECT row_number() OVER () AS number, "
            f"({source} IS NULL) <> ({target} IS NULL) AS is_incomplete "
            f"FROM {part.scan.build_sql_source([part.path])}) WHERE is_incomplete LIMIT 1"
        ).fetchall()
        if rows:
            return InputError(
                f"{format_row_location(part, rows[0][0])} lacks one endpoint. Nodes with no "
                "tie belong in the node list."
            )
    return BulkReadError("The files changed while they were read.")
