"""The reader of Excel workbooks, which uses calamine."""

import re
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, CellError, SheetTypeEnum

from polyergm.errors import InputError, LimitError
from polyergm.io.formats.excel_formulas import XML_CHUNK_BYTES, find_uncalculated_formulas
from polyergm.io.streams import FilePath, check_text_size, translate_read_errors
from polyergm.io.tables.columns import is_edge_header, normalize_column_name
from polyergm.utils.formatting import format_label, format_list

MAX_WORKBOOK_CELLS = 20_000_000
_NODE_SHEET_NAMES = {"nodes", "node", "nodelist", "vertices", "attributes", "nodeattributes"}
_DOCUMENTATION_SHEET_NAMES = {
    *("readme", "readmefirst", "about", "notes", "info", "information", "instructions"),
    *("description", "documentation", "metadata", "codebook", "datadictionary", "legend"),
    *("license", "licence", "citation", "cover", "contents"),
}
# The start tag of a cell that has content. The groups are its column letters and row number.
_FILLED_CELL = re.compile(rb' r="([A-Z]{1,3})(\d{1,9})"[^<>/]{0,200}>')
_MAX_CELL_TAG_BYTES = 300

type WorksheetRows = list[list[Any]]


@dataclass(frozen=True)
class Worksheet:
    # For messages: the sheet's name and its file.
    title: str
    # These start at row 1, so that line numbers in messages equal row numbers.
    rows: WorksheetRows
    first_column: int = 0
    # The reference of the first formula that has no stored result.
    uncalculated_cell: str | None = None

    @property
    def is_empty(self) -> bool:
        return not (self.rows or self.uncalculated_cell)

    def get_rows(self) -> WorksheetRows:
        """Return the rows, or raise if a cell has no value: it would be read as empty."""
        if self.uncalculated_cell:
            raise InputError(
                f"Cell {self.uncalculated_cell} of {self.title} is a formula with no stored "
                "result. Recalculate and save the workbook in a spreadsheet program, or write "
                "values instead of formulas."
            )
        for row_number, row in enumerate(self.rows, 1):
            types = list(map(type, row))
            if CellError in types:
                index = types.index(CellError)
                raise InputError(
                    f"Cell {_format_column(self.first_column + index)}{row_number} of {self.title} "
                    f"holds the error {format_label(row[index].value)}. Replace it with a value. "
                    "For a pair that was not observed, write 0 and use missing=."
                )
        return self.rows


def _format_column(index: int) -> str:
    """Return the letters of a column: "A" for 0, and "AA" for 26."""
    prefix = _format_column(index // 26 - 1) if index >= 26 else ""
    return prefix + chr(ord("A") + index % 26)


def read_worksheets(path: FilePath) -> dict[str, Worksheet]:
    """Return the worksheets by name, or one empty sheet if the workbook has none."""
    with translate_read_errors(path):
        try:
            _check_workbook_size(path)
            workbook = CalamineWorkbook.from_path(path)
            names = [
                metadata.name
                for metadata in workbook.sheets_metadata
                if metadata.typ == SheetTypeEnum.WorkSheet
            ]
            sheets = {
                name: workbook.get_sheet_by_name(name, load_merged_cells=False) for name in names
            }
            uncalculated_cells = {}
            if zipfile.is_zipfile(path):
                with zipfile.ZipFile(path) as archive:
                    uncalculated_cells = find_uncalculated_formulas(archive)
        except (CalamineError, zipfile.BadZipFile, RuntimeError, SyntaxError, KeyError) as error:
            raise InputError(
                f"Cannot read {path} as a workbook: {format_label(error, 200)}."
            ) from None
    if not sheets:
        return {"": Worksheet(str(path), [])}
    return {
        name: _build_sheet(sheet, path, uncalculated_cells.get(name))
        for name, sheet in sheets.items()
    }


def _build_sheet(sheet: CalamineSheet, path: FilePath, uncalculated_cell: str | None) -> Worksheet:
    first_row, first_column = sheet.start or (0, 0)
    rows: WorksheetRows = [[]] * first_row + sheet.to_python(preserve_errors=True)
    title = f"the sheet {format_label(repr(sheet.name))} in {path}"
    return Worksheet(title, rows, first_column, uncalculated_cell)


def list_nonempty_sheets(sheets: dict[str, Worksheet]) -> list[str]:
    """Return the names of the nonempty sheets, or else the name of the first sheet."""
    return [name for name, sheet in sheets.items() if not sheet.is_empty] or list(sheets)[:1]


def drop_documentation(
    sheets: dict[str, Worksheet], is_data_independent: bool = False
) -> dict[str, Worksheet]:
    """Return the sheets other than a "Read me" and its like, unless that leaves no table.

    With `is_data_independent`, an empty sheet counts as a table, so that no tie changes which
    sheet is read.
    """
    tables = {name: sheet for name, sheet in sheets.items() if not _is_documentation(name, sheet)}
    has_table = any(is_data_independent or not sheet.is_empty for sheet in tables.values())
    return tables if has_table else sheets


def _is_documentation(name: str, sheet: Worksheet) -> bool:
    first_row = next(filter(None, sheet.rows), [])
    has_documentation_name = normalize_column_name(name) in _DOCUMENTATION_SHEET_NAMES
    return has_documentation_name and not is_edge_header(list(map(str, first_row)))


def _check_workbook_size(path: FilePath) -> None:
    """Enforce the size limits, since calamine allocates densely and aborts if memory runs out."""
    compressed_size = Path(path).stat().st_size
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as archive:
        uncompressed_size = sum(member.file_size for member in archive.infolist())
        check_text_size(path, uncompressed_size, compressed_size)
        sheets = [name for name in archive.namelist() if "worksheets/" in name]
        if sum(_count_spanned_cells(archive.open(name)) for name in sheets) > MAX_WORKBOOK_CELLS:
            raise LimitError(
                f"The sheets of {path} span more than the limit of {MAX_WORKBOOK_CELLS:,} "
                "cells. Is there a stray cell far from the table?"
            )


def _count_spanned_cells(sheet: IO[bytes]) -> int:
    """Return the area of the rectangle from A1 to the last filled row and column of sheet XML."""
    row_count = 0
    column_names = {b""}
    chunk = b""
    while data := sheet.read(XML_CHUNK_BYTES):
        chunk = chunk[-_MAX_CELL_TAG_BYTES:] + data
        if references := _FILLED_CELL.findall(chunk):
            letters, row_numbers = zip(*references, strict=True)
            row_count = max(row_count, *map(int, set(row_numbers)))
            column_names.update(letters)
    column_count = 0
    for letter in max(column_names, key=lambda name: (len(name), name)):
        column_count = 26 * column_count + letter - ord("A") + 1
    return row_count * column_count


def find_node_sheet(sheets: dict[str, Worksheet]) -> str | None:
    """Return the name of the node sheet, if exactly one of several sheets has such a name."""
    names = [name for name in sheets if normalize_column_name(name) in _NODE_SHEET_NAMES]
    return names[0] if len(names) == 1 and len(sheets) > 1 else None


def read_single_sheet(path: FilePath, is_node_list: bool) -> WorksheetRows:
    """Return the rows of the only table in a workbook or, for a node list, of its node sheet."""
    sheets = read_worksheets(path)
    if is_node_list and (name := find_node_sheet(sheets)):
        return sheets[name].get_rows()
    sheets = drop_documentation(sheets)
    if len(names := list_nonempty_sheets(sheets)) > 1:
        remedy = 'Call the one with the nodes "nodes".' if is_node_list else "Save one by itself."
        raise InputError(f"{path} has the sheets {format_list(names)}. {remedy}")
    return sheets[names[0]].get_rows()
