"""An edge table that is open in DuckDB."""

from dataclasses import dataclass, replace
from typing import Any

from polyergm.data.raw_edges import RawEdges
from polyergm.io.bulk.edge_view import LabelType
from polyergm.io.bulk.row_filter import RowFilter
from polyergm.io.bulk.scans import TablePart
from polyergm.io.integer_labels import convert_labels_to_strings
from polyergm.io.objects.edge_lists import check_table_labels
from polyergm.io.options import ReadOptions
from polyergm.io.tables.columns import EdgeColumns
from polyergm.io.text.edge_files import apply_file_metadata
from polyergm.utils.formatting import format_count


@dataclass(frozen=True)
class BulkTable:
    """The parts of a table, and a connection in which they form the view `edges`."""

    connection: Any
    parts: list[TablePart]
    read_options: ReadOptions
    label_type: LabelType

    @property
    def columns(self) -> EdgeColumns:
        return self.parts[0].scan.columns

    @property
    def endpoints_by_mode(self) -> list[list[str]]:
        """For each mode, the columns of the view that hold its nodes."""
        if self.read_options.is_two_mode:
            return [["source"], ["target"]]
        return [["source", "target"]]

    @property
    def has_text_part(self) -> bool:
        return any(part.layout for part in self.parts)

    def apply_metadata(
        self, raw_edges: RawEdges, row_filter: RowFilter, tie_row_count: int
    ) -> RawEdges:
        """Return `raw_edges` with the table's direction, relation, notes and format."""
        check_table_labels(raw_edges.nodes)
        raw_edges = replace(
            raw_edges,
            directed=row_filter.directed,
            dropped=row_filter.dropped,
            relation=row_filter.relation,
        )
        if layout := self.parts[0].layout:
            row_count = tie_row_count + row_filter.dropped.get("zero_weights", 0)
            raw_edges = apply_file_metadata(raw_edges, layout, self.read_options, row_count)
            form = raw_edges.form
        else:
            raw_edges = convert_labels_to_strings(raw_edges, self.read_options)
            form = "Parquet, an edge list"
        if len(self.parts) > 1:
            form += f", in {format_count(len(self.parts), 'part')}"
        return replace(raw_edges, form=form)
