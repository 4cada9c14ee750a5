"""Parsing of delimited text, and detection of its separator."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

import numpy as np

from polyergm.errors import InputError
from polyergm.utils.arrays import Array
from polyergm.utils.formatting import format_label

# The number of rows from which a layout is detected, and the number searched for a header.
HEAD_ROW_COUNT = 50
HEADER_SEARCH_ROW_COUNT = 20
# The number of characters from which the separator and the quoting are detected.
DIALECT_SAMPLE_LENGTH = 1 << 16

# Of two separators with equal scores the earlier is used, as it is less likely inside a label.
_SEPARATORS = ("\t", ";", "|", ",")
_SEPARATOR_NAMES = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", None: "spaces"}
# Excel's "sep=;" line and a Markdown code fence count as comments.
_COMMENT = re.compile(r"[#%]+(\s|$)|sep=.$|```\w*$")
# Every integer of this many digits fits in an int64.
_MAX_DIGIT_COUNT = 18

# A line number, counted from 1, and the cells of the row that starts on that line.
type NumberedRow = tuple[int, list[str]]
type HeaderPredicate = Callable[[Sequence[str]], bool]


@dataclass(frozen=True)
class DelimitedTable:
    """Delimited text. A separator of None stands for runs of whitespace."""

    text: str
    separator: str | None
    # The indices of the columns whose empty cells are skipped.
    empty_columns: frozenset[int] = frozenset()

    @property
    def separator_description(self) -> str:
        return f"split at {_SEPARATOR_NAMES[self.separator]}"

    def iter_rows(self) -> Iterator[NumberedRow]:
        """Yield rows of stripped cells, without empty rows, comments or trailing empty cells."""
        text = self.text if self.separator else self.text.replace("\t", " ")
        reader = csv.reader(
            _iter_lines(text), delimiter=self.separator or " ", skipinitialspace=True, strict=False
        )
        line_number = 1
        try:
            for raw_cells in reader:
                cells = list(map(str.strip, raw_cells))
                if self.empty_columns:
                    cells = [
                        cell
                        for index, cell in enumerate(cells)
                        if cell or index not in self.empty_columns
                    ]
                while cells and not cells[-1]:
                    cells.pop()
                if reader.line_num > line_number and raw_cells and raw_cells[-1].endswith("\n"):
                    raise InputError(f"Line {line_number} opens a quotation that is never closed.")
                if cells:
                    yield line_number, cells
                line_number = reader.line_num + 1
        except csv.Error as error:
            raise InputError(f"Line {line_number} is not a row of a table: {error}.") from None

    def read_head(self) -> list[NumberedRow]:
        return list(islice(self.iter_rows(), HEAD_ROW_COUNT))

    def parse_regular_columns(
        self, first_line_number: int, column_count: int
    ) -> list[Array] | list[list[str]] | None:
        """Return the columns from a line on, in less time than `iter_rows` takes.

        The result is None unless each line has `column_count` nonempty, unquoted cells. It has
        integer arrays if `parse_integer_rows` accepts the lines, and lists of strings otherwise.
        """
        body = self.text.split("\n", first_line_number - 1)[-1].rstrip("\n")
        separator = self.separator or " "
        has_quotes_or_comments = any(character in body for character in '"#%')
        if has_quotes_or_comments or (self.separator is None and "\t" in body):
            return None
        if body[:1].isdecimal() and body[-1:].isdecimal():
            integers = parse_integer_rows(body.encode(), separator, column_count)
            if integers is not None:
                return list(integers.T)
        # Each newline becomes a cell, so that one split gives all cells and the row boundaries.
        cells = (body + "\n").replace("\n", f"{separator}\n{separator}").split(separator)[:-1]
        stride = column_count + 1
        row_count = body.count("\n") + 1
        if len(cells) != stride * row_count or set(cells[column_count::stride]) != {"\n"}:
            return None
        columns = [list(map(str.strip, cells[index::stride])) for index in range(column_count)]
        return columns if all(map(all, columns)) else None


def _iter_lines(text: str) -> Iterator[str]:
    """Yield each line, with comments made blank so that line numbers are preserved."""
    lines = (match[0] + "\n" for match in re.finditer(r"^.*$", text, re.MULTILINE))
    return ("\n" if _COMMENT.match(line) else line for line in lines)


def parse_integer_rows(lines: bytes, separator: str, column_count: int) -> Array | None:
    """Parse lines of `column_count` nonnegative integers into a 2-D int64 array.

    The result is None unless each integer prints as its cell, since the label 007 is not 7.
    """
    lines = lines.rstrip(b"\r\n") + b"\n"
    if b"\r" in lines:
        lines = lines.replace(b"\r\n", b"\n")
    delimiters = lines.translate(None, b"0123456789")
    row_delimiters = separator.encode() * (column_count - 1) + b"\n"
    if delimiters != row_delimiters * (len(delimiters) // column_count):
        return None
    values = np.fromstring(lines.replace(separator.encode(), b" "), np.int64, sep=" ")
    if len(values) != len(delimiters):  # A cell is empty.
        return None
    max_digit_count = len(str(values.max()))
    if max_digit_count > _MAX_DIGIT_COUNT:
        return None
    # The text has more digits than the values need if, and only if, it has a leading zero.
    digit_count = len(values) + sum(
        np.count_nonzero(values >= 10**exponent) for exponent in range(1, max_digit_count)
    )
    if digit_count != len(lines) - len(delimiters):
        return None
    return values.reshape(-1, column_count)


def detect_delimited_table(
    text: str, is_header: HeaderPredicate, allow_spaces: bool, allow_ragged: bool = False
) -> DelimitedTable:
    """Choose the separator that reveals a known header, or else that splits the most rows."""
    sample = text[: text.find("\n", DIALECT_SAMPLE_LENGTH) + 1 or len(text)]
    separators = (*_SEPARATORS, None) if allow_spaces else _SEPARATORS
    scores = {
        separator: _score_separator(DelimitedTable(sample, separator), is_header, allow_ragged)
        for separator in separators
    }
    return DelimitedTable(text, max(scores, key=scores.__getitem__))


def _score_separator(
    table: DelimitedTable, is_header: HeaderPredicate, allow_ragged: bool
) -> tuple[bool, bool, int]:
    """Return a sort key that is larger the better the separator of `table` fits its text."""
    rows: list[list[str]] = []
    # An invalid row is reported later, when the table is parsed with the chosen separator.
    with suppress(InputError):
        rows.extend(cells for _, cells in islice(table.iter_rows(), HEAD_ROW_COUNT))
    split_rows = [cells for cells in rows if len(cells) > 1]
    if allow_ragged:
        consistent_row_count = len(split_rows)
    else:
        consistent_row_count = max(Counter(map(len, split_rows)).values(), default=0)
    min_split_fraction = 0.25 if allow_ragged else 0.5
    is_frequent = table.separator is not None and 0 < min_split_fraction * len(rows) <= len(
        split_rows
    )
    reveals_header = any(map(is_header, split_rows[:10]))
    return reveals_header, is_frequent, consistent_row_count


def count_leading_empty_cells(cells: Sequence[str]) -> int:
    return next(index for index, cell in enumerate(cells) if cell)


def has_row_names(header: Sequence[str], body: Sequence[NumberedRow]) -> bool:
    """Return whether the rows start with 1, 2, ... in a column that the header omits, as in R."""
    return bool(body) and all(
        len(cells) == len(header) + 1 and cells[0] == str(row_number)
        for row_number, (_, cells) in enumerate(body, 1)
    )


def transpose_rows(rows: Sequence[NumberedRow], column_count: int) -> list[list[str]]:
    """Return the columns of `rows`, with "" for the cells that a short row lacks."""
    padded_rows = [cells + [""] * (column_count - len(cells)) for _, cells in rows]
    return [[cells[index] for cells in padded_rows] for index in range(column_count)]


def format_row(cells: Sequence[str]) -> str:
    return format_label(", ".join(cells))


def format_line(line_number: int, cells: Sequence[str]) -> str:
    """Return the subject of an error message, such as "Line 3 (a, b)"."""
    return f"Line {line_number} ({format_row(cells)})"
