"""Loading of a table's ties from DuckDB into arrays of node indices."""

from collections.abc import Sequence
from dataclasses import replace

import duckdb

from polyergm.data.raw_edges import RawEdges
from polyergm.io.bulk.labels import sort_fetched_labels
from polyergm.io.bulk.ranks import replace_with_ranks
from polyergm.io.bulk.row_filter import build_row_filter
from polyergm.io.bulk.table import BulkTable
from polyergm.io.integer_labels import IntegerLabels
from polyergm.io.objects.edge_lists import build_edges_from_indices
from polyergm.utils.arrays import Array

# The labels of each mode, and the fetched columns, with indices in `source` and `target`.
type IndexedColumns = tuple[list[Sequence[str]], dict[str, Array]]


def read_in_memory(table: BulkTable) -> RawEdges:
    """Return the ties of `table`. The nodes include those of the rows that are filtered out."""
    table_name = "edges"
    if table.label_type == "text" or len(table.columns.used_indices) > 2:
        # These cases need several queries, each of which would parse the files again.
        table_name = "materialized_edges"
        table.connection.execute(f"CREATE OR REPLACE TEMP TABLE {table_name} AS FROM edges")
    row_filter = build_row_filter(table.connection, table_name, table.columns, table.read_options)

    other_columns = ""
    if table.columns.weight_index is not None:
        other_columns += ", weight"
    if row_filter.sql_condition != "true":
        other_columns += f", {row_filter.sql_condition} AS is_tie"
    fetch_columns = _fetch_text_edges if table.label_type == "text" else _fetch_integer_edges
    labels_by_mode, columns = fetch_columns(table, table_name, other_columns)
    is_tie = columns.pop("is_tie", None)
    if is_tie is not None and not is_tie.all():
        columns = {name: values[is_tie] for name, values in columns.items()}

    tails, heads = columns["source"], columns["target"]
    raw_edges = build_edges_from_indices(labels_by_mode, tails, heads, table.read_options)
    raw_edges = replace(raw_edges, weights=columns.get("weight"))
    return table.apply_metadata(raw_edges, row_filter, len(tails))


def _fetch_integer_edges(table: BulkTable, table_name: str, other_columns: str) -> IndexedColumns:
    """Fetch integer labels, as int32 if they fit, and index them in NumPy."""
    try:
        columns = table.connection.sql(
            f"SELECT source::INTEGER AS source, target::INTEGER AS target{other_columns} "
            f"FROM {table_name}"
        ).fetchnumpy()
    except duckdb.ConversionException:
        query = f"SELECT source, target{other_columns} FROM {table_name}"
        columns = table.connection.sql(query).fetchnumpy()
    labels_by_mode: list[Sequence[str]] = [
        IntegerLabels(replace_with_ranks(columns, endpoints))
        for endpoints in table.endpoints_by_mode
    ]
    return labels_by_mode, columns


def _fetch_text_edges(table: BulkTable, table_name: str, other_columns: str) -> IndexedColumns:
    """Index text labels in DuckDB, in order of first appearance, and fetch the indices."""
    connection = table.connection
    labels_by_mode = []
    permutations: dict[str, Array] = {}
    for mode, endpoints in enumerate(table.endpoints_by_mode):
        occurrences = " UNION ALL ".join(
            f"SELECT {endpoint} AS label, 2 * rowid + {offset} AS occurrence FROM {table_name}"
            for offset, endpoint in enumerate(endpoints)
        )
        connection.execute(
            f"CREATE TEMP TABLE nodes{mode} AS "
            "SELECT label, row_number() OVER (ORDER BY min(occurrence)) - 1 AS node_index "
            f"FROM ({occurrences}) GROUP BY label"
        )
        query = f"SELECT label FROM nodes{mode} ORDER BY node_index"
        fetched = connection.execute(query).fetchnumpy()["label"]
        labels, permutation = sort_fetched_labels(fetched, table.has_text_part)
        labels_by_mode.append(labels)
        if permutation is not None:
            permutations |= dict.fromkeys(endpoints, permutation)
    columns = connection.execute(
        f"SELECT tails.node_index AS source, heads.node_index AS target{other_columns} "
        f"FROM {table_name} AS edge_rows "
        "JOIN nodes0 AS tails ON edge_rows.source = tails.label "
        f"JOIN nodes{len(labels_by_mode) - 1} AS heads ON edge_rows.target = heads.label"
    ).fetchnumpy()
    for endpoint, permutation in permutations.items():
        columns[endpoint] = permutation[columns[endpoint]]
    return labels_by_mode, columns
