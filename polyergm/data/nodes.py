"""The NodeSet, which holds the labels, order, modes and attributes of a network's nodes."""

import os
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from typing import Any, Literal, NamedTuple

import numpy as np

from polyergm.errors import InputError, LimitError
from polyergm.utils.arrays import Array, sort_unique
from polyergm.utils.formatting import format_label, format_list, to_json_labels

MAX_NODE_COUNT = 50_000_000
MODE_NAMES = ("rows", "columns")
# A longer string of digits is never matched with an integer label.
_MAX_INTEGER_LABEL_DIGITS = 19

NetworkKind = Literal["undirected", "directed", "bipartite", "hypergraph"]


class SuspectLabel(NamedTuple):
    """A line of a node file that may be a header or a footer, with its error message."""

    message: str
    # Whether its text alone shows that it is not a node. A release must not consult the ties.
    is_probable: bool


@dataclass(frozen=True, eq=False)
class NodeSet:
    """The labels of one mode, or of two: the rows and then the columns, which may share labels.

    A node's index is its position in the concatenation of the modes.
    """

    labels_by_mode: tuple[Sequence[Hashable], ...]
    # One value per node, in the order of `labels`, with None for a missing value.
    attributes: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    # The attributes of a graph or of its edges, each with the labels that its indices refer to.
    pair_attributes: Mapping[str, tuple[Sequence[Hashable], Any]] = field(default_factory=dict)
    # Whether the labels were collected from the ties, so that any isolates are absent.
    has_unknown_isolates: bool = False
    suspect_labels: Mapping[Hashable, SuspectLabel] = field(default_factory=dict)
    # False in a release, whose file format orders the levels of a text attribute by code point.
    collates_levels: bool = True
    # True in a stored release, where text such as "N/A" is a level and not a missing value.
    allows_missing_markers: bool = False

    @classmethod
    def from_records(
        cls, labels: Sequence[Hashable], records: Sequence[Mapping[Any, Any]]
    ) -> NodeSet:
        """Build a one-mode node set from one mapping of attributes per label."""
        names = dict.fromkeys(chain.from_iterable(records))
        attributes = {str(name): [record.get(name) for record in records] for name in names}
        return cls((labels,), attributes)

    def __post_init__(self) -> None:
        check_node_count(len(self))

    def __len__(self) -> int:
        return sum(map(len, self.labels_by_mode))

    def __getitem__(self, index: int) -> Hashable:
        row_count = len(self.labels_by_mode[0])
        if index < row_count:
            return self.labels_by_mode[0][index]
        return self.labels_by_mode[1][index - row_count]

    @property
    def is_two_mode(self) -> bool:
        return len(self.labels_by_mode) == 2

    @property
    def adjacency_shape(self) -> tuple[int, int]:
        """The shape of the adjacency matrix, or of the biadjacency matrix for two modes."""
        return len(self.labels_by_mode[0]), len(self.labels_by_mode[-1])

    @property
    def without_attributes(self) -> NodeSet:
        has_attributes = self.attributes or self.pair_attributes
        return replace(self, attributes={}, pair_attributes={}) if has_attributes else self

    @cached_property
    def labels(self) -> tuple[Hashable, ...]:
        return tuple(chain.from_iterable(self.labels_by_mode))

    @cached_property
    def has_shared_labels(self) -> bool:
        """Whether some label names both a row and a column."""
        if not self.is_two_mode:
            return False
        rows, columns = self.labels_by_mode
        return not set(rows).isdisjoint(columns)

    @cached_property
    def _index_maps(self) -> tuple[dict[Hashable, int], ...]:
        """For each mode, the mapping from label to node index."""
        indices = range(len(self))
        return tuple(
            dict(zip(labels, indices[self.get_mode_slice(mode)], strict=True))
            for mode, labels in enumerate(self.labels_by_mode)
        )

    def get_mode_slice(self, mode: int) -> slice:
        row_count = len(self.labels_by_mode[0])
        return slice(0, row_count) if mode == 0 else slice(row_count, len(self))

    def find_indices(self, labels: Sequence[Hashable], mode: int = 0) -> Array:
        """Return the node index of each label, or -1. The string "7" and the integer 7 match."""
        index_map = self._index_maps[mode]
        indices = np.fromiter((index_map.get(label, -1) for label in labels), np.int64, len(labels))
        for position in np.flatnonzero(indices < 0).tolist():
            indices[position] = index_map.get(_convert_label_type(labels[position]), -1)
        return indices

    def has_label(self, label: Hashable) -> bool:
        """Return whether `label` names a node of any mode."""
        modes = range(len(self.labels_by_mode))
        return any(self.find_indices([label], mode)[0] >= 0 for mode in modes)

    def resolve_dyad(self, first: Hashable, second: Hashable) -> tuple[int, int]:
        """Return the node indices of a dyad's labels. With two modes, the row comes first."""
        _check_hashable([first, second])
        last_mode = len(self.labels_by_mode) - 1
        for tail, head in [(first, second), (second, first)]:
            tail_index = int(self.find_indices([tail])[0])
            head_index = int(self.find_indices([head], last_mode)[0])
            if tail_index == head_index >= 0:
                raise InputError(
                    f"The model has no loops, so {format_label(tail)} has no tie to itself."
                )
            if tail_index >= 0 and head_index >= 0:
                return tail_index, head_index
        for label in (first, second):
            if not self.has_label(label):
                raise self._build_unknown_node_error(label)
        raise InputError(
            f"{format_label(first)} and {format_label(second)} are on the same side. "
            "A tie must join a row to a column."
        )

    def resolve_members(self, labels: Sequence[Hashable]) -> Array:
        """Return the node indices of a hyperedge's labels, which must be known and distinct."""
        _check_hashable(labels)
        indices = self.find_indices(labels)
        if (indices < 0).any():
            raise self._build_unknown_node_error(labels[int(indices.argmin())])
        if len(set(indices.tolist())) < len(indices):
            raise InputError(f"A node appears twice in {format_list(labels)}.")
        return indices

    def _build_unknown_node_error(self, label: Hashable) -> InputError:
        return InputError(
            f"Unknown node {format_label(label)}. The nodes are {self.format_labels()}."
        )

    def to_json(self) -> Any:
        """Return the labels in the form that `nodes=` takes."""
        modes = [to_json_labels(labels) for labels in self.labels_by_mode]
        return dict(zip(MODE_NAMES, modes, strict=True)) if self.is_two_mode else modes[0]

    def describe_unknown_isolates(self) -> tuple[str, ...]:
        """Return the note for a result's summary if the nodes came from the ties alone."""
        note = "Isolates are unknown: only nodes named by a tie were read. List all with nodes=."
        return (note,) if self.has_unknown_isolates else ()

    def format_node(self, index: int) -> str:
        """Return a node's label, preceded by its mode if the two modes share labels."""
        label = str(self[index])
        if not self.has_shared_labels:
            return label
        return f"row {label}" if index < len(self.labels_by_mode[0]) else f"column {label}"

    def format_pair(self, tail: int, head: int) -> str:
        """Return the labels of two node indices, as "Al-Bo"."""
        return f"{format_label(self[tail])}-{format_label(self[head])}"

    def format_labels(self) -> str:
        return format_list(chain.from_iterable(self.labels_by_mode), len(self)) or "none"


class PositionalKeys(tuple[Hashable, ...]):
    """The keys 0, 1, 2, ... of a default pandas index, which may be labels or only positions."""

    def has_all_labels(self, labels: Sequence[Hashable]) -> bool:
        """Return whether each of `labels` matches a different key."""
        indices = NodeSet((self,)).find_indices(labels)
        return bool((indices >= 0).all()) and len(sort_unique(indices)) == len(indices)


def resolve_keys(
    keys: Sequence[Hashable], expected_labels: Sequence[Hashable] | None
) -> Sequence[Hashable]:
    """Return `keys`, or a range if they are positional keys other than `expected_labels`."""
    if not isinstance(keys, PositionalKeys):
        return keys
    are_labels = (
        expected_labels is not None
        and len(expected_labels) == len(keys)
        and keys.has_all_labels(expected_labels)
    )
    return keys if are_labels else range(len(keys))


def is_default_index(axis: Any) -> bool:
    """Return whether a pandas axis holds only the default 0, 1, 2, ..."""
    return axis.dtype.kind in "iu" and np.array_equal(axis, np.arange(len(axis)))


def is_missing(label: Any) -> bool:
    """Return whether `label` is None, NaN, NaT, pandas' NA or the empty string."""
    if isinstance(label, (str, int)):
        return label == ""
    # NaN and NaT differ from themselves, and a comparison with pandas' NA returns NA.
    equals_itself = label == label
    return label is None or not (isinstance(equals_itself, bool | np.bool_) and equals_itself)


def to_python_values(labels: Iterable[Any]) -> list[Any]:
    """Return `labels` as a list, with NumPy scalars converted to built-in types."""
    if isinstance(labels, np.ndarray) and labels.dtype.kind in "iuU":
        return list(labels.tolist())
    values = list(labels)
    if set(map(type, values)) <= {int, str, tuple}:
        return values
    return [value.item() if isinstance(value, np.number | np.str_) else value for value in values]


def sort_numeric_labels(labels: list[Any]) -> list[Any]:
    """Return `labels` in increasing order if all are integers or digits, and else unchanged."""
    label_types = set(map(type, labels))
    if label_types <= {int, bool}:
        return sorted(labels)
    if label_types == {str} and all(map(str.isdecimal, labels)):
        return sorted(sorted(labels), key=len)
    return labels


def validate_labels(labels: Any) -> Sequence[Hashable]:
    """Return the labels of one mode, or raise InputError if one is missing or repeated."""
    if isinstance(labels, range | PositionalKeys):
        return labels
    if isinstance(labels, str | bytes | os.PathLike) or not isinstance(labels, Iterable):
        raise InputError(
            f"nodes= must be a list of labels, such as range(10), got {format_label(labels)}."
        )
    values = to_python_values(labels)
    try:
        label_counts = Counter(values)
    except TypeError as error:
        raise InputError(f"A node's label must be hashable: {error}.") from None
    if any(map(is_missing, label_counts)):
        raise InputError("The node list has an empty or NaN label.")
    if len(label_counts) < len(values):
        duplicates = [label for label, count in label_counts.items() if count > 1]
        raise InputError(f"The node list names {format_list(duplicates)} more than once.")
    return sort_numeric_labels(values) if isinstance(labels, set | frozenset) else values


def to_node_set(nodes: Any) -> NodeSet | None:
    """Convert labels, or {"rows": labels, "columns": labels}, to a NodeSet."""
    if nodes is None or isinstance(nodes, NodeSet):
        return nodes
    if isinstance(nodes, Mapping) and set(nodes) == set(MODE_NAMES):
        return NodeSet(tuple(validate_labels(nodes[name]) for name in MODE_NAMES))
    return NodeSet((validate_labels(nodes),))


def resolve_node_set(mode_sizes: Sequence[int], node_list: NodeSet | None) -> NodeSet:
    """Return the nodes of unlabeled data: `node_list` if its sizes match, or 0, 1, 2, ..."""
    if node_list is None:
        return NodeSet(tuple(map(range, mode_sizes)))
    check_mode_count(node_list, len(mode_sizes) == 2)
    for labels, size in zip(node_list.labels_by_mode, mode_sizes, strict=True):
        if len(labels) != size:
            raise InputError(
                f"Mismatched lengths: the node list has {len(labels):,} labels "
                f"where the data has {size:,} nodes."
            )
    return node_list


def get_node_indices(node_list: NodeSet, labels: Sequence[Hashable], mode: int = 0) -> Array:
    """Return the node index of each label, or raise InputError if one is unknown or repeated."""
    indices = node_list.find_indices(labels, mode)
    check_known_labels(labels, indices >= 0, node_list)
    if len(sort_unique(indices)) < len(indices):
        raise InputError('The data names one node both as a number and as text, like 7 and "7".')
    return indices


def check_node_count(count: int) -> None:
    if count > MAX_NODE_COUNT:
        raise LimitError(f"The input has {count:,} nodes, and the limit is {MAX_NODE_COUNT:,}.")


def check_mode_count(node_list: NodeSet, is_two_mode: bool) -> None:
    """Raise InputError unless `node_list` has as many modes as the data."""
    if is_two_mode and not node_list.is_two_mode:
        raise InputError(
            'A two-mode network needs the side of each node: nodes={"rows": ..., "columns": ...}, '
            'or a column "side" in the node file, with the values row and column.'
        )
    if node_list.is_two_mode and not is_two_mode:
        raise InputError("The node list has rows and columns, but the data has one mode.")


def check_known_labels(labels: Sequence[Hashable], is_known: Array, node_list: NodeSet) -> None:
    """Raise InputError that lists the labels for which `is_known` is False, if there are any."""
    unknown_indices = np.flatnonzero(~is_known).tolist()
    if not unknown_indices:
        return
    names = format_list((labels[index] for index in unknown_indices), len(unknown_indices))
    message = f"Unknown node: the data names {names}, which the node list lacks."
    first_unknown = str(labels[unknown_indices[0]])
    for column, values in node_list.attributes.items():
        if first_unknown in map(str, values):
            message += f' If they are those of its column {format_label(column)}, call that "id".'
            break
    raise InputError(message)


def _check_hashable(labels: Iterable[Any]) -> None:
    for label in labels:
        if not isinstance(label, Hashable):
            raise InputError(f"A node must be named by one label, got {format_label(label)}.")


def _convert_label_type(label: Hashable) -> Hashable:
    """Return a non-string label as a string, and a string that spells an integer as an int."""
    if not isinstance(label, str):
        return str(label)
    digits = label.removeprefix("-")
    is_integer = digits.isdecimal() and len(digits) <= _MAX_INTEGER_LABEL_DIGITS
    return int(label) if is_integer and str(int(label)) == label else label
