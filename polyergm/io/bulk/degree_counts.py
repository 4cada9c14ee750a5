"""The degrees of a table that is too large for memory, aggregated by DuckDB on disk."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from polyergm.data.nodes import check_node_count
from polyergm.io.bulk.labels import sort_fetched_labels
from polyergm.io.bulk.table import BulkTable
from polyergm.io.simplification import PairDirectionCounts
from polyergm.utils.arrays import Array

# The bits of `pairs.directions`: an arc from `source` to `target`, and the reverse arc.
_FORWARD, _BACKWARD = 1, 2
_DEGREE_COLUMNS = ("out_degree", "in_degree", "mutual_degree")


@dataclass(frozen=True)
class DegreeCounts:
    """The nodes of a table, and their degrees without loops or duplicate rows."""

    labels_by_mode: list[Sequence[str]]
    # Shape (3, node count): out-degrees, in-degrees and mutual degrees.
    degrees: Array
    tie_row_count: int
    loop_count: int

    @property
    def direction_counts(self) -> PairDirectionCounts:
        arc_count, _, mutual_arc_count = self.degrees.sum(axis=1).tolist()
        return PairDirectionCounts(mutual_arc_count // 2, arc_count - mutual_arc_count)


def count_degrees_on_disk(table: BulkTable, sql_condition: str) -> DegreeCounts:
    """Count the degrees over the rows of the view `edges` that satisfy `sql_condition`."""
    if table.read_options.is_two_mode:
        pair = "source, target"
        direction = str(_FORWARD)
    else:
        pair = "least(source, target) AS source, greatest(source, target) AS target"
        direction = (
            f"CASE WHEN source < target THEN {_FORWARD} "
            f"WHEN source > target THEN {_BACKWARD} ELSE 0 END"
        )
    table.connection.execute("SET preserve_insertion_order = false")
    table.connection.execute(
        f"CREATE TEMP TABLE pairs AS SELECT {pair}, "
        f"bit_or(CASE WHEN {sql_condition} THEN {direction} ELSE 0 END::UTINYINT) AS directions, "
        f"count(CASE WHEN {sql_condition} THEN 1 END) AS row_count FROM edges GROUP BY 1, 2"
    )
    tie_row_count, loop_count = table.connection.execute(
        "SELECT coalesce(sum(row_count), 0), coalesce(sum(row_count) FILTER (directions = 0), 0) "
        "FROM pairs"
    ).fetchall()[0]
    modes = [_count_mode_degrees(table, endpoints) for endpoints in table.endpoints_by_mode]
    labels_by_mode, blocks = zip(*modes, strict=True)
    # hstack would copy a single block.
    degrees = np.hstack(blocks) if len(blocks) > 1 else blocks[0]
    return DegreeCounts(list(labels_by_mode), degrees, tie_row_count, loop_count)


def _count_mode_degrees(table: BulkTable, endpoints: list[str]) -> tuple[Sequence[str], Array]:
    """Return the labels and degrees of the nodes in the columns `endpoints` of `pairs`."""
    connection = table.connection
    bits = {"source": (_FORWARD, _BACKWARD), "target": (_BACKWARD, _FORWARD)}
    selects = []
    for endpoint in endpoints:
        out_bit, in_bit = bits[endpoint]
        # count() skips the NULLs.
        selects.append(
            f"SELECT {endpoint} AS label, nullif(directions & {out_bit}, 0) AS out_degree, "
            f"nullif(directions & {in_bit}, 0) AS in_degree, "
            f"nullif(directions = {_FORWARD | _BACKWARD}, false) AS mutual_degree FROM pairs"
        )
    counts = ", ".join(f"count({name})::INTEGER AS {name}" for name in _DEGREE_COLUMNS)
    connection.execute(
        f"CREATE TEMP TABLE counts AS SELECT label, {counts} "
        f"FROM ({' UNION ALL '.join(selects)}) GROUP BY 1"
    )
    check_node_count(connection.execute("SELECT count(*) FROM counts").fetchall()[0][0])
    connection.execute("SET preserve_insertion_order = true")
    connection.execute("CREATE OR REPLACE TEMP TABLE nodes AS FROM counts ORDER BY label")
    connection.execute("DROP TABLE counts")

    def fetch_column(name: str) -> Array:
        return connection.sql(f"SELECT {name} FROM nodes").fetchnumpy()[name]

    labels, permutation = sort_fetched_labels(fetch_column("label"), table.has_text_part)
    degrees = np.empty((3, len(labels)), np.int32)
    for row, name in zip(degrees, _DEGREE_COLUMNS, strict=True):
        row[slice(None) if permutation is None else permutation] = fetch_column(name)
    return labels, degrees
