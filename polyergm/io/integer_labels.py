"""Node labels that are integers in a file, which are converted to strings only on access."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from polyergm.data.labels import find_suspicious_labels, is_canonical_integer, is_default_numbering
from polyergm.data.nodes import NodeSet, check_node_count, resolve_node_set
from polyergm.data.raw_edges import RawEdges
from polyergm.errors import InputError
from polyergm.io.options import ReadOptions
from polyergm.utils.arrays import Array
from polyergm.utils.formatting import format_label

# A declared count is truncated to this many digits, which is far past the limit on nodes.
_MAX_COUNT_DIGITS = 30


@dataclass(frozen=True, eq=False)
class IntegerLabels(Sequence[str]):
    """A lazy sequence of labels: each distinct number's name if it has one, and else its digits."""

    numbers: Array | range
    names_by_number: Mapping[int, str] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return IntegerLabels(self.numbers[index], self.names_by_number)
        number = int(self.numbers[index])
        return self.names_by_number.get(number) or str(number)

    def __iter__(self) -> Iterator[str]:
        numbers = self.numbers if isinstance(self.numbers, range) else self.numbers.tolist()
        digits = map(str, numbers)
        if not self.names_by_number:
            return digits
        return map(self.names_by_number.get, numbers, digits, strict=True)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and list(self) == list(other)

    def has_distinct_labels(self) -> bool:
        """Return whether no name repeats another name, or the digits of an unnamed number."""
        names = self.names_by_number.values()
        if len(set(names)) < len(names):
            return False
        numeric_names = map(int, filter(is_canonical_integer, names))
        return not any(
            number in self.numbers and number not in self.names_by_number
            for number in numeric_names
        )


def build_numbered_nodes(number_ranges: Sequence[range], read_options: ReadOptions) -> NodeSet:
    """Return the nodes of a file that only numbers them, with one range for each mode.

    A node list either contains those numbers as labels, or names the nodes in order.
    """
    numbered_nodes = NodeSet(tuple(map(IntegerLabels, number_ranges)))
    node_list = read_options.get_node_list(numbered_nodes.is_two_mode)
    if node_list is None:
        return numbered_nodes
    mode_sizes = list(map(len, number_ranges))
    # A writer may size the file by its ties. In a release, that must not decide what the numbers
    # mean, so the sizes must match exactly.
    if (
        read_options.is_data_independent
        or len(node_list.labels_by_mode) != len(mode_sizes)
        or len(node_list) < len(numbered_nodes)
    ):
        resolve_node_set(mode_sizes, node_list)
    modes = zip(numbered_nodes.labels_by_mode, node_list.labels_by_mode, strict=True)
    if all(is_labeled_by_numbers(numbers, labels) for numbers, labels in modes):
        return numbered_nodes
    return resolve_node_set(mode_sizes, node_list)


def is_labeled_by_numbers(numbers: Sequence[Any], labels: Sequence[Hashable]) -> bool:
    """Return whether a file's 1, 2, ... are among `labels`, and not positions in that list."""
    label_set = set(map(str, labels))
    are_ids = all(map(is_canonical_integer, label_set)) and not is_default_numbering(labels)
    return label_set.issuperset(numbers) or (are_ids and not label_set.isdisjoint(numbers))


def describe_id_fallback(read_options: ReadOptions, attribute: str) -> str:
    """Return the note that `attribute` does not identify the nodes. A release refuses that."""
    if read_options.is_data_independent:
        raise InputError(
            f"Some nodes share a {attribute}, or lack one. For a release, each must have its own."
        )
    return f"Some nodes share a {attribute} or lack one, so all go by their numbers or ids."


def parse_declared_count(text: str, keyword: str) -> int:
    """Parse the number of nodes after `keyword`, and check it before anything is allocated."""
    if not text.isdecimal():
        raise InputError(
            f"{keyword} must be followed by a number of nodes, got {format_label(repr(text))}."
        )
    count = int(text.lstrip("0")[:_MAX_COUNT_DIGITS] or 0)
    check_node_count(count)
    return count


def convert_labels_to_strings(edges: RawEdges, read_options: ReadOptions) -> RawEdges:
    """Return a file's edges with string labels, and with notes on suspicious labels."""
    if read_options.node_list is not None:
        return edges
    labels_by_mode = tuple(map(_to_string_labels, edges.nodes.labels_by_mode))
    notes = list(edges.notes)
    for labels in labels_by_mode:
        if isinstance(labels, list):
            notes.extend(find_suspicious_labels(labels))
    nodes = replace(edges.nodes, labels_by_mode=labels_by_mode)
    return replace(edges, nodes=nodes, notes=tuple(notes))


def _to_string_labels(labels: Any) -> Sequence[str]:
    if isinstance(labels, IntegerLabels) or not labels:
        return labels
    if isinstance(labels[0], int) or all(map(is_canonical_integer, labels)):
        return IntegerLabels(np.array(labels, np.int64))
    return labels
