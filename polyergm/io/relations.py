"""Selection among the relations of a file: its matrices, sheets, graphs or layers."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

from polyergm.errors import InputError
from polyergm.utils.formatting import format_label

_MAX_LISTED_NAMES = 30


def select_relations(
    names: Sequence[str], relation: Any, noun: str = "relations", allow_numbers: bool = True
) -> list[int]:
    """Return the sorted indices in `names` of `relation`, which is one key or a list of keys.

    A key is a name or, if `allow_numbers`, a number counted from 1. Numbers are not allowed when
    the order of the relations depends on the order of the ties.
    """
    if relation is None:
        if len(names) > 1:
            raise InputError(
                f"The file holds {len(names):,} {noun}: {_format_names(names)}. "
                "Choose one with relation=."
            )
        return [0]
    is_list = isinstance(relation, list | tuple) and len(relation) > 0
    keys = relation if is_list else [relation]
    return sorted({_get_relation_index(names, key, noun, allow_numbers) for key in keys})


def select_single_relation(names: Sequence[str], relation: Any, noun: str) -> int:
    """Return the index in `names` of `relation`, for a format that cannot merge relations."""
    indices = select_relations(names, relation, noun)
    if len(indices) > 1:
        raise InputError(f"The {noun} of this file cannot be merged. Choose one.")
    return indices[0]


def _get_relation_index(names: Sequence[str], key: Any, noun: str, allow_numbers: bool) -> int:
    """Match `key` exactly, then ignoring letter case, then as a number."""
    if not isinstance(key, str | Integral):
        raise InputError(
            f"relation= must be a name, or a list of names, got {format_label(repr(key))}."
        )
    text = str(key)
    matches = [index for index, name in enumerate(names) if name == text]
    if not matches:
        matches = [index for index, name in enumerate(names) if name.casefold() == text.casefold()]
    if len(matches) > 1:
        raise InputError(f"Several {noun} are called {format_label(text)}. Rename one.")
    if matches:
        return matches[0]
    numbers = [str(index + 1) for index in range(len(names))]
    # If some names are numbers, a number that matches no name is probably a mistake.
    if text not in numbers or not allow_numbers or any(map(str.isdecimal, names)):
        raise InputError(
            f"{format_label(text)} is not among the file's {noun}: {_format_names(names)}."
        )
    return numbers.index(text)


def _format_names(names: Sequence[str]) -> str:
    listing = ", ".join(map(format_label, names[:_MAX_LISTED_NAMES]))
    return f"{listing}, ..." if len(names) > _MAX_LISTED_NAMES else listing
