"""The header of a UCINET DL file, which is the text above "data:"."""

import re
from dataclasses import dataclass

from polyergm.errors import InputError, LimitError
from polyergm.io.integer_labels import parse_declared_count
from polyergm.utils.formatting import format_label

MAX_RELATIONS = 100_000
_FORMAT_ALIASES = {
    "fm": "fullmatrix",
    "full": "fullmatrix",
    "lh": "lowerhalf",
    "uh": "upperhalf",
    "el1": "edgelist1",
    "el2": "edgelist2",
    "edgelist": "edgelist1",
    "nl1": "nodelist1",
    "nl2": "nodelist2",
    "nodelist": "nodelist1",
}
_TOKEN = re.compile(r'"([^"\n]*)"|([^\s,]+)')
_LABELS_KEYWORD = r"\b(?:(row|col|column|level|matrix)[ \t]++)?labels?\s*+"
_EMBEDDED_LABELS = re.compile(_LABELS_KEYWORD + r"[:=]?[ \t]*+embedded\b:?", re.IGNORECASE)
_LABEL_SECTION_START = re.compile(_LABELS_KEYWORD + ":", re.IGNORECASE)
_SETTING_NAME = r"\b(n|nr|nc|nm|format|diagonal)"
_SETTING = re.compile(_SETTING_NAME + r"\s*+=\s*+([^\s,]+)", re.IGNORECASE)
# This is searched for only above the labels, since a label can equal the name of a setting.
_SETTING_WITHOUT_EQUALS = re.compile(_SETTING_NAME + r"[\s,:]++([^\s,]+)", re.IGNORECASE)


@dataclass(frozen=True)
class DLHeader:
    # One of the values of `_FORMAT_ALIASES`.
    format: str
    is_two_mode: bool
    has_diagonal: bool
    relation_count: int
    relation_names: list[str]
    # Each of these has an item for the rows and an item for the columns.
    shape: tuple[int, int]
    has_embedded_labels: tuple[bool, bool]
    labels: tuple[list[str], list[str]]

    @property
    def is_list(self) -> bool:
        return "list" in self.format

    @property
    def is_triangular(self) -> bool:
        return self.format.endswith("half")


def split_dl_tokens(text: str) -> list[str]:
    """Split `text` at whitespace and commas, except inside double quotes."""
    if '"' not in text:
        return text.replace(",", " ").split()
    return [quoted.strip() or unquoted for quoted, unquoted in _TOKEN.findall(text)]


def parse_dl_header(text: str) -> DLHeader:
    """Parse and validate the settings and the labels in `text`."""
    embedded_axes = set(map(_abbreviate_axis, _EMBEDDED_LABELS.findall(text)))
    settings, label_sections = _split_header(_EMBEDDED_LABELS.sub(" ", text))
    format_name = settings.get("format", "fullmatrix")
    data_format = _FORMAT_ALIASES.get(format_name, format_name)
    if data_format not in _FORMAT_ALIASES.values():
        raise InputError(
            f"The DL format {format_label(format_name)} is not read. Export it as fullmatrix, "
            "edgelist1 or edgelist2."
        )
    row_count, column_count = (
        parse_declared_count(settings.get(name, settings.get("n", "")), "In a DL header, n=")
        for name in ("nr", "nc")
    )
    relation_count = parse_declared_count(settings.get("nm", "1"), "In a DL header, nm=") or 1
    if relation_count > MAX_RELATIONS:
        raise LimitError(f"The DL file has more than the limit of {MAX_RELATIONS:,} relations.")

    row_labels = _parse_labels(label_sections.get("row", label_sections.get("", "")), row_count)
    column_labels = _parse_labels(label_sections.get("col", ""), column_count)
    is_two_mode_format = data_format.endswith("2")
    differ_only_in_case = list(map(str.casefold, row_labels)) == list(
        map(str.casefold, column_labels)
    )
    if differ_only_in_case and not is_two_mode_format:
        column_labels = row_labels
    has_both_labels = bool(row_labels and column_labels)
    is_two_mode = (
        is_two_mode_format
        or row_count != column_count
        # Without labels on both axes, nr= and nc= instead of n= imply two modes.
        or (row_labels != column_labels if has_both_labels else "n" not in settings)
    )
    has_diagonal = not settings.get("diagonal", "").startswith(("a", "n", "f"))  # absent, no, false
    if is_two_mode and row_labels != column_labels and set(row_labels) == set(column_labels):
        raise InputError("The DL file lists the same nodes in two orders. Give the rows' order.")
    if is_two_mode and (data_format.endswith(("half", "1")) or not has_diagonal):
        raise InputError("The DL file has two modes, and a format that is for one.")

    relation_section = label_sections.get("lev", label_sections.get("mat", ""))
    return DLHeader(
        format=data_format,
        is_two_mode=is_two_mode,
        has_diagonal=has_diagonal,
        relation_count=relation_count,
        relation_names=_parse_labels(relation_section, relation_count),
        shape=(row_count, column_count),
        has_embedded_labels=(bool(embedded_axes & {"", "row"}), bool(embedded_axes & {"", "col"})),
        labels=(row_labels, column_labels) if is_two_mode else (row_labels or column_labels, []),
    )


def _abbreviate_axis(qualifier: str | None) -> str:
    """Return "row", "col", "lev" or "mat" for the word before "labels", or "" if there is none."""
    return (qualifier or "").lower()[:3]


def _split_header(text: str) -> tuple[dict[str, str], dict[str, str]]:
    """Return the lowercase settings by name, and the text of each list of labels by its axis."""
    # With one group in the pattern, split() alternates between a qualifier and its section.
    preamble, *pieces = _LABEL_SECTION_START.split(_SETTING.sub(" ", text))
    assignments = _SETTING.findall(text) + _SETTING_WITHOUT_EQUALS.findall(preamble)
    settings = {name.lower(): value.lower() for name, value in assignments}
    label_sections = dict(zip(map(_abbreviate_axis, pieces[::2]), pieces[1::2], strict=True))
    return settings, label_sections


def _parse_labels(text: str, expected_count: int) -> list[str]:
    """Split `text` into tokens or, if their number is wrong, only at commas and line ends."""
    tokens = split_dl_tokens(text)
    phrases = [phrase.strip('"') for phrase in map(str.strip, re.split("[,\n]", text)) if phrase]
    for labels in (tokens, phrases):
        if len(labels) in (0, expected_count):
            return labels
    raise InputError(
        f"The DL file lists {len(tokens):,} labels where it declares {expected_count:,}."
    )
