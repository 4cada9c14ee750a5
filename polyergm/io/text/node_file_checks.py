"""Detection of a heading or a footer in a node file, which would otherwise become an isolate."""

import re
from collections.abc import Hashable, Sequence
from pathlib import Path

from polyergm.data.labels import is_number
from polyergm.data.nodes import NodeSet, SuspectLabel
from polyergm.errors import InputError
from polyergm.io.streams import FilePath
from polyergm.io.text.delimited import NumberedRow
from polyergm.utils.arrays import Array
from polyergm.utils.formatting import format_label

_HEADING_WORD = re.compile(
    r"(id|name|label|node|vertex|vertices|actor|agent|ego|alter|person|people|individual|member"
    r"|student|pupil|child|children|kid|participant|respondent|subject|patient|employee|staff"
    r"|worker|user|username|account|author|player|friend|contact|character|customer|teacher"
    r"|family|families|household|firm|company|companies|organi[sz]ation|country|countries|state"
    r"|city|cities|school|team|site|station|airport|species|animal|gene|protein|item|code|key"
    r"|number|email|surname|nickname|firstname|lastname|fullname|identifier|value|header|title"
    r"|roster|list|class|classroom|group|cohort|network|table|sheet|column|data|survey|wave"
    r"|nom|nombre|nome|naam|namen|navn|namn|schüler|élève|alumno|estudiante|teilnehmer|knoten)s?"
)
_FOOTER = re.compile(r"(grand )?totals?\b|sum$|(n|count) ?[=:] ?\d+$", re.IGNORECASE)
_MAX_COMPARED_LABELS = 1000


def _split_words(label: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", label).casefold())


def _get_character_features(label: str) -> tuple[bool, ...]:
    has_digit = any(map(str.isdigit, label))
    return is_number(label), has_digit, " " in label, "@" in label, label.isupper(), label.islower()


def _mask_digits(label: str) -> str:
    return re.sub(r"\d+", "0", label)


def find_suspect_heading(
    rows: Sequence[NumberedRow], path: FilePath
) -> dict[Hashable, SuspectLabel]:
    """Flag the first label if its words, characters, length or spacing differ from the others'."""
    if len(rows) < 2:
        return {}
    line_number, (first_label, *_) = rows[0]
    other_labels = [cells[0] for _, cells in rows[1:_MAX_COMPARED_LABELS]]
    if _mask_digits(first_label) in map(_mask_digits, other_labels):
        return {}
    is_probable = _resembles_heading(first_label, other_labels)
    is_longest = len(first_label) > max(map(len, other_labels))
    is_followed_by_blank = (
        rows[1][0] > line_number + 1 and rows[-1][0] - rows[1][0] == len(rows) - 2
    )
    is_file_name = Path(path).stem.casefold() in (
        first_label.casefold(),
        f"{first_label.casefold()}s",
    )
    if not (is_probable or is_longest or is_followed_by_blank or is_file_name):
        return {}
    message = (
        f"Cannot tell whether line {line_number} of {path} ({format_label(first_label)}) is a "
        'node or a heading of the nodes. Head their column "id": replace a heading with it, or '
        "add it as the first line."
    )
    return {first_label: SuspectLabel(message, is_probable)}


def _resembles_heading(first_label: str, other_labels: Sequence[str]) -> bool:
    # A word that other labels have too, as in "Team Red" and "Team Blue", marks no heading.
    shared_words = {word for label in other_labels for word in _split_words(label)}
    return (
        any(map(_HEADING_WORD.fullmatch, set(_split_words(first_label)) - shared_words))
        or first_label.endswith(":")
        or _get_character_features(first_label)
        not in map(_get_character_features, other_labels[1:] or other_labels)
    )


def find_suspect_footer(
    line_number: int, label: str, path: FilePath
) -> dict[Hashable, SuspectLabel]:
    """Flag the last label if it looks like a row of totals."""
    message = (
        f"Line {line_number} of {path} ({format_label(label)}) may be a row of totals. Remove it "
        "or, if it is a node, move it up."
    )
    return {label: SuspectLabel(message, is_probable=True)} if _FOOTER.match(label) else {}


def check_suspect_labels(
    nodes: NodeSet, endpoints: Sequence[Array], is_data_independent: bool
) -> None:
    """Raise if a flagged label has no tie in `endpoints`.

    With `is_data_independent`, the ties are ignored, and every probable heading or footer is
    refused.
    """
    for label, suspect in nodes.suspect_labels.items():
        if is_data_independent:
            is_refused = suspect.is_probable
        else:
            index = nodes.labels.index(label)
            is_refused = not any((column == index).any() for column in endpoints)
        if is_refused:
            raise InputError(suspect.message)
