"""Results as HTML: in a notebook, and in the report's tables. All text is escaped here."""

import math
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from numbers import Integral, Real
from typing import Any

from polyergm.utils.formatting import format_label, format_real

MAX_PREVIEW_ROWS = 12
_MAX_SUMMARY_LINES = 40
_MAX_LINE_WIDTH = 400
# Past this many nodes, a full table is too expensive to build for a preview.
_MAX_PREVIEW_NODES = 50_000

# Columns by name, each with its first rows; and the total number of rows.
type TablePreview = tuple[Mapping[str, Sequence[Any]], int]


class HTMLReprMixin:
    """A mixin that shows a result in a notebook, as its summary and the head of its table."""

    def summary(self) -> str:
        raise NotImplementedError

    def _format_short_summary(self) -> str:
        """Return the summary without what the table repeats or what is slow to compute."""
        return self.summary()

    def _get_preview_rows(self) -> TablePreview | None:
        """Return the head of the table, by default from `to_frame` if the result has nodes."""
        to_frame = getattr(self, "to_frame", None)
        if to_frame is None or not 0 < len(getattr(self, "nodes", ())) <= _MAX_PREVIEW_NODES:
            return None
        frame = to_frame()
        return frame.head(MAX_PREVIEW_ROWS).to_dict("list"), len(frame)

    def _repr_html_(self) -> str:
        lines = self._format_short_summary().split("\n")
        headline, *details = (format_label(line, _MAX_LINE_WIDTH) for line in lines)
        if (omitted_count := len(details) - _MAX_SUMMARY_LINES) > 0:
            details[_MAX_SUMMARY_LINES:] = [f"and {omitted_count:,} more lines in summary()"]
        text = "\n".join([f"<strong>{escape(headline)}</strong>", *map(escape, details)])
        preview = self._get_preview_rows()
        # The classes stop a notebook from typesetting a label that has dollar signs.
        return (
            '<div class="tex2jax_ignore mathjax_ignore">'
            f'<pre style="white-space: pre-wrap">{text}</pre>'
            f"{render_html_table(*preview) if preview else ''}</div>"
        )


def format_cell(value: Any) -> str:
    """Return the text of a table cell: empty for None or NaN, with typographic signs."""
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if not isinstance(value, Real):
        return format_label(value)
    if isinstance(value, Integral):
        text = f"{int(value):,}"
    elif math.isinf(real := float(value) + 0.0):
        text = "+∞" if real > 0 else "-∞"
    else:
        text = f"{real:,.4f}" if 1 <= abs(real) < 1e12 else format_real(real)
    return text.replace("-", "−")


def render_html_table(columns: Mapping[str, Sequence[Any]], total: int) -> str:
    """Return an HTML table of the first rows out of `total`. Node labels stay text."""

    def render_row(tag: str, cells: Iterable[str]) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"

    texts = [
        [format_label(x) if name == "node" and x is not None else format_cell(x) for x in values]
        for name, values in columns.items()
    ]
    rows = [render_row("td", cells) for cells in zip(*texts, strict=True)]
    table = (
        f"<table><thead>{render_row('th', columns)}</thead><tbody>{''.join(rows)}</tbody></table>"
    )
    if len(rows) < total:
        return f"{table}<p><small>{len(rows):,} of {total:,} rows.</small></p>"
    return table
