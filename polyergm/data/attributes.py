"""Node attributes, which are stored as read and are parsed only when a model term uses one."""

import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from polyergm.data.blocks import is_scalar, split_keys_and_values
from polyergm.data.labels import (
    CATEGORY_MISSING_MARKERS,
    FactorLevel,
    check_decimal_separators,
    is_missing_marker,
    is_number,
    parse_float,
)
from polyergm.data.nodes import (
    NodeSet,
    PositionalKeys,
    is_missing,
    to_python_values,
    validate_labels,
)
from polyergm.errors import InputError
from polyergm.utils.arrays import Array
from polyergm.utils.formatting import format_label, format_list

_BOOLEAN_VALUES = {"true": True, "false": False}
# A longer integer is parsed as a float, since it may be past the range of floats.
_MAX_INTEGER_LENGTH = 299


def merge_attributes(source: NodeSet, nodes: NodeSet) -> NodeSet:
    """Return `nodes` with the attributes of `source` added by label. Those of `nodes` prevail."""
    if not (source.attributes or source.pair_attributes) or source is nodes:
        return nodes
    last_mode = len(source.labels_by_mode) - 1
    source_indices = np.concatenate(
        [
            source.find_indices(labels, min(mode, last_mode))
            for mode, labels in enumerate(nodes.labels_by_mode)
        ]
    ).tolist()
    columns = {
        name: [values[index] if index >= 0 else None for index in source_indices]
        for name, values in source.attributes.items()
    }
    return replace(
        nodes,
        attributes={**columns, **nodes.attributes},
        pair_attributes={**source.pair_attributes, **nodes.pair_attributes},
    )


def to_one_mode(nodes: NodeSet | None) -> NodeSet | None:
    """Return the distinct labels of two-mode `nodes` as one mode, and other `nodes` unchanged."""
    if nodes is None or not nodes.is_two_mode:
        return nodes
    return merge_attributes(nodes, NodeSet((list(dict.fromkeys(nodes.labels)),)))


def add_attribute_columns(nodes: NodeSet, columns: Mapping[Any, Any]) -> NodeSet:
    """Return `nodes` with more attributes, each keyed by label or in the order of the nodes."""
    for name, column in columns.items():
        values = _align_column(nodes, name, column)
        nodes = replace(nodes, attributes={**nodes.attributes, str(name): values})
    return nodes


def _align_column(nodes: NodeSet, name: Any, column: Any) -> Sequence[Any]:
    """Return the values of one attribute in the order of `nodes`."""
    subject = f"attribute {format_label(repr(name))}"
    if is_scalar(column):
        raise InputError(
            f"The {subject} must have one value for each node, got {format_label(repr(column))}."
        )
    labels, values = split_keys_and_values(column)
    values = list(values)
    if isinstance(labels, PositionalKeys) and not labels.has_all_labels(nodes.labels):
        labels = None
    if labels is None:
        if len(values) != len(nodes):
            raise InputError(
                f"Mismatched lengths: the {subject} has {len(values):,} values "
                f"where the data has {len(nodes):,} nodes."
            )
        return values
    if nodes.is_two_mode and all(isinstance(mode, range) for mode in nodes.labels_by_mode):
        raise InputError(
            f"The {subject} is keyed by label, but the rows and columns have no labels. "
            "Give them with nodes=, or list the values, rows first."
        )
    keyed_nodes = NodeSet((validate_labels(labels),), {str(name): values})
    return merge_attributes(keyed_nodes, nodes.without_attributes).attributes[str(name)]


def find_attribute(nodes: NodeSet, name: str) -> Sequence[Any] | None:
    """Return the attribute called `name`, ignoring letter case if that is unambiguous."""
    matches = [key for key in nodes.attributes if key.casefold() == name.casefold()]
    return nodes.attributes.get(matches[0] if len(matches) == 1 else name)


def get_numeric_attribute(nodes: NodeSet, name: str) -> list[Any]:
    """Return an attribute's values, or raise InputError unless all are numbers."""
    values = _parse_attribute(nodes, name)
    if not all(issubclass(value_type, Real | np.bool_) for value_type in set(map(type, values))):
        texts = (value for value in values if isinstance(value, str) and not is_number(value))
        example = format_label(repr(next(texts, values[0])))
        raise InputError(
            f"The attribute {name!r} holds {example}, which is not a number. "
            "For categories, use nodefactor or nodematch."
        )
    return values


def factorize_attribute(nodes: NodeSet, name: str) -> tuple[Sequence[Any], Array]:
    """Return an attribute's sorted levels, and the index of each node's level."""
    values = _parse_attribute(nodes, name)
    distinct_values = set(values)
    is_numeric = all(isinstance(value, Real) for value in distinct_values)
    levels = sorted(distinct_values) if is_numeric else sort_text_levels(nodes, distinct_values)
    raw_values = _get_raw_attribute(nodes, name)
    if nodes.collates_levels and all(isinstance(value, FactorLevel) for value in raw_values):
        codes = {value: raw.code for value, raw in zip(values, raw_values, strict=True)}
        levels.sort(key=codes.__getitem__)
    is_boolean = bool(levels) and isinstance(levels[0], bool)
    if is_numeric and not is_boolean and len(set(raw_values)) > len(levels):
        # Codes such as 1.1 and 1.10 are one number, but two levels.
        levels = [text for _, text in sorted(set(zip(values, raw_values, strict=True)))]
        values = raw_values
    level_indices = {level: index for index, level in enumerate(levels)}
    return levels, np.fromiter(map(level_indices.__getitem__, values), np.int64, len(values))


def sort_text_levels(nodes: NodeSet, levels: set[Any]) -> list[Any]:
    """Return the levels of a text attribute in the order of their coefficients."""
    return sorted(levels, key=_get_collation_key if nodes.collates_levels else _get_code_point_key)


def _get_raw_attribute(nodes: NodeSet, name: str) -> list[Any]:
    column = find_attribute(nodes, name)
    if column is None:
        names = format_list(map(repr, nodes.attributes))
        hint = f"They have {names}." if names else "Give a node table with attributes=."
        raise InputError(f"The nodes have no attribute {format_label(repr(name))}. {hint}")
    return to_python_values(column)


def _parse_attribute(nodes: NodeSet, name: str) -> list[Any]:
    """Return an attribute's values, parsing text that is all numbers or all booleans."""
    values = _get_raw_attribute(nodes, name)
    try:
        distinct_values = set(values)
    except TypeError:
        raise InputError(f"The attribute {name!r} must hold numbers or text.") from None
    texts = {value for value in distinct_values if isinstance(value, str) and not is_number(value)}

    # The file readers have already replaced NA. In memory, among other text, NA is a level.
    markers = (texts & CATEGORY_MISSING_MARKERS) - {"NA"} | {""}
    if texts != distinct_values and all(map(is_missing_marker, texts - {""})):
        markers |= texts
    if nodes.allows_missing_markers:
        markers = {""}
    if any(is_missing(value) or value in markers for value in distinct_values):
        indices = [i for i, value in enumerate(values) if is_missing(value) or value in markers]
        labels = format_list(map(nodes.format_node, indices), len(indices))
        message = f"The attribute {name!r} is missing for {labels}. Fill it in."
        if texts - markers:
            message += " In a file NA means missing, as do N/A, null and ?, so rename such a level."
        raise InputError(message)

    if all(isinstance(value, str) for value in distinct_values):
        if not texts:
            check_decimal_separators(dict.fromkeys(values), f"The attribute {name!r}")
            numbers = {value: _parse_number(value) for value in distinct_values}
            return list(map(numbers.__getitem__, values))
        if {value.lower() for value in distinct_values} <= set(_BOOLEAN_VALUES):
            return [_BOOLEAN_VALUES[value.lower()] for value in values]
    return values


def _parse_number(text: str) -> int | float:
    is_integer = text.lstrip("+-").isdecimal() and len(text) <= _MAX_INTEGER_LENGTH
    return int(text) if is_integer else parse_float(text)


def _get_collation_key(level: Any) -> tuple[str, str, str]:
    """Order text as R does in an English locale: by letter, then accent, then lower case first."""
    text = unicodedata.normalize("NFD", str(level))
    letters = "".join(character for character in text if not unicodedata.combining(character))
    return letters.casefold(), text.casefold(), str(level).swapcase()


def _get_code_point_key(level: Any) -> tuple[str, ...]:
    return str(level).casefold(), str(level)
