"""Classification of text cells and labels: numbers, missing-value markers and likely typos."""

import re
import unicodedata
from collections.abc import Hashable, Iterable, Iterator, Sequence
from itertools import filterfalse
from typing import Any

from polyergm.errors import InputError
from polyergm.utils.formatting import format_list

NUMBER_PATTERN = re.compile(r"[-+]?(\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?")
_CANONICAL_INTEGER = re.compile("0|[1-9][0-9]{0,17}")
# A number such as 1,200 or 1.200, whose separator may mark decimals or thousands.
_AMBIGUOUS_NUMBER = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
# Among numbered nodes, at most this many text labels are reported as probable mistakes.
_MAX_OUTLIER_LABELS = 2

SPREADSHEET_ERRORS = {
    *("#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!"),
    *("#ERROR!", "#GETTING_DATA", "#FIELD!", "#BLOCKED!", "#CONNECT!", "#BUSY!", "#UNKNOWN!"),
    # Excel's German, French and Spanish spellings, and LibreOffice's codes.
    *("#NV", "#WERT!", "#BEZUG!", "#ZAHL!", "#VALEUR!", "#NOM?", "#NOMBRE!", "#N/D", "#¡DIV/0!"),
    *("#¡VALOR!", "#¡REF!", "#¡NUM!", "#¿NOMBRE?", *(f"Err:{code}" for code in range(501, 540))),
}
# Missing-value markers, as R, pandas, SQL, Stata, spreadsheets and people write them.
MISSING_MARKERS = {
    *("NA", "N/A", "n/a", "N/a", "N.A.", "n.a.", "#NA", "<NA>", "NaN", "nan", "-nan", "NaT"),
    *("NULL", "null", "Null", "\\N", "None", "-", "--", "\N{EN DASH}", "\N{EM DASH}", "?", "."),
    *SPREADSHEET_ERRORS,
}
LOWERCASE_MISSING_MARKERS = {marker.lower() for marker in MISSING_MARKERS}
# In a categorical column, "None" and "-" can be levels, such as of a religion or of a sign.
CATEGORY_MISSING_MARKERS = MISSING_MARKERS - {"None", "-", "--"}


def is_missing_marker(cell: str) -> bool:
    """Return whether `cell`, in a numeric column, is a missing value or a spreadsheet error."""
    return cell.strip().lower() in LOWERCASE_MISSING_MARKERS


def is_number(cell: str) -> bool:
    return cell.isdecimal() or NUMBER_PATTERN.fullmatch(cell) is not None


def is_canonical_integer(cell: str) -> bool:
    """Return whether `cell` is a nonnegative int64 with no sign and no leading zero."""
    return _CANONICAL_INTEGER.fullmatch(cell) is not None


def parse_float(cell: str) -> float:
    """Parse a number whose decimal separator is a point or a comma."""
    return float(cell.replace(",", "."))


def check_decimal_separators(cells: Iterable[Any], subject: str, is_counts: bool = False) -> None:
    """Refuse 1,200 and 1.200 unless another cell shows that the separator marks decimals.

    A point is ambiguous if `is_counts`. Otherwise it is so only in a number that ends in 0, in a
    column that also holds nonzero integers.
    """
    numbers = [cell.lstrip("+-") for cell in cells if isinstance(cell, str) and is_number(cell)]
    for separator, separator_name in [(",", "comma"), (".", "point")]:
        candidates = [number for number in numbers if separator in number]
        if not all(map(_AMBIGUOUS_NUMBER.fullmatch, candidates)):
            continue
        if separator == "." and not is_counts:
            has_integers = any(number.isdecimal() and number != "0" for number in numbers)
            candidates = [number for number in candidates if has_integers and number.endswith("0")]
        if candidates:
            raise InputError(
                f"{subject} holds {candidates[0]}, whose {separator_name} may mark decimals or "
                "thousands. Write thousands with no separator, and decimals with a point and "
                "more or fewer than three digits after it."
            )


def check_endpoint_labels(labels: Sequence[Hashable]) -> None:
    """Refuse endpoint labels that mark a missing value, or repeat another label as a float."""
    texts = {label for label in labels if isinstance(label, str)}
    markers = texts & MISSING_MARKERS
    # Among two-letter codes, NA is Namibia or North America.
    if markers == {"NA"} and all(len(text) == 2 and text.isupper() for text in texts):
        markers = set()
    if markers:
        raise InputError(
            f"An endpoint of a tie is {format_list(sorted(markers))}, which marks a missing value "
            "or a spreadsheet error. Remove or correct those rows. If it is a node's label, list "
            "all nodes with nodes=."
        )
    float_labels = [
        text for text in texts if text[-2:] == ".0" and text[:-2] in texts and is_number(text)
    ]
    if float_labels:
        label = min(float_labels)
        raise InputError(
            f"The endpoints include both {label[:-2]} and {label}, as when a column is saved as "
            "floats. Write each label one way. If they are two nodes, list all nodes with nodes=."
        )


def is_default_numbering(labels: Sequence[Hashable]) -> bool:
    """Return whether `labels` count up from 0 or 1, as the defaults of pandas, Polars and R do."""
    texts = [re.sub("^(V|X|column_)", "", str(label)) for label in labels]
    return any(texts == list(map(str, range(start, start + len(texts)))) for start in (0, 1))


def find_suspicious_labels(labels: Sequence[str]) -> Iterator[str]:
    """Yield a note for each kind of label that is probably a mistake in the file."""
    if all(map(str.isdecimal, labels)) and all(map(str.isascii, labels)):
        return
    text_labels = list(filterfalse(NUMBER_PATTERN.fullmatch, labels))
    is_mostly_numeric = len(text_labels) <= _MAX_OUTLIER_LABELS < len(labels) - len(text_labels)
    outliers = text_labels if is_mostly_numeric else []
    if {"NaN", "nan"} & set(outliers):
        raise InputError(
            "A node is NaN, where the others are numbered. Remove or correct its rows."
        )
    outliers = outliers or list(filter(MISSING_MARKERS.__contains__, text_labels))
    if outliers:
        yield (
            f"Read {format_list(outliers)} as the name of a node, "
            "not as a missing value or a heading."
        )
    # One scan of the concatenation avoids the test of each label in the usual case.
    concatenation = "".join(text_labels)
    if any(character in concatenation for character in "\n()"):
        malformed = [
            label for label in text_labels if "\n" in label or label.count("(") != label.count(")")
        ]
        if malformed:
            yield (
                f"The label {format_list(malformed)} looks cut or joined. "
                "Are quotation marks missing?"
            )
    if similar_pairs := find_similar_labels(labels):
        yield f"Labels that look alike were kept as different nodes: {similar_pairs}."


def find_similar_labels(labels: Iterable[str]) -> str:
    """Format the pairs of labels that are equal after normalization, or return "" if none are.

    Normalization ignores letter case, Unicode compatibility forms, and a final "." or ".0".
    """
    labels = list(labels)
    # One call on the concatenation, since a million calls take longer than reading the file.
    concatenation = "\0".join(labels) + "\0"
    normalized = unicodedata.normalize("NFKC", concatenation).casefold().replace(".0\0", "\0")
    if normalized == concatenation and ".\0" not in normalized:
        return ""
    keys = [key.rstrip(".") for key in normalized.split("\0")]
    first_labels: dict[str, str] = {}
    pairs = [
        (first_labels[key], label)
        for key, label in zip(keys, labels, strict=False)
        if first_labels.setdefault(key, label) != label
    ]
    return format_list((f"{first} / {second}" for first, second in pairs), len(pairs))


class FactorLevel(str):
    """A level of an R factor, which sorts by its `code`, counted from 1."""

    code: int

    @classmethod
    def from_code(cls, text: str, code: int) -> FactorLevel:
        level = cls(text)
        level.code = code
        return level
