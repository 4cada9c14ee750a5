"""Parsing of named blocks of numbers: one value per node, or one for the whole network."""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from polyergm.data.labels import FactorLevel
from polyergm.data.nodes import (
    MODE_NAMES,
    NodeSet,
    PositionalKeys,
    check_mode_count,
    get_node_indices,
    is_default_index,
    resolve_keys,
    resolve_node_set,
    validate_labels,
)
from polyergm.data.rationals import to_real_array
from polyergm.errors import InputError
from polyergm.utils.arrays import Array
from polyergm.utils.formatting import format_label, format_list

# The terms whose block has a different name.
_BLOCK_NAMES_BY_TERM = {"nodemix": "mix", "triangle": "triangles"}
_MAX_NODE_NUMBER_DIGITS = 9


def get_block_mode(block: str, nodes: NodeSet) -> int:
    """Return the mode of `nodes` that a per-node block describes."""
    return 1 if nodes.is_two_mode and block == MODE_NAMES[1] else 0


def is_scalar(values: Any) -> bool:
    return (
        isinstance(values, str)
        or not isinstance(values, Iterable)
        or getattr(values, "ndim", 1) == 0
    )


def parse_node_blocks(
    blocks: Mapping[Any, Any], node_list: NodeSet | None, allow_infinite: bool = False
) -> tuple[NodeSet, dict[str, Array], dict[str, Array]]:
    """Return the nodes, the per-node blocks in node order, and the scalars as length-1 arrays."""
    arrays, keys_by_block = parse_unaligned_blocks(blocks, allow_infinite)
    scalar_blocks = {name: values for name, values in arrays.items() if name not in keys_by_block}
    node_blocks = {name: arrays[name] for name in keys_by_block}
    labels_by_block = {}
    for name, keys in keys_by_block.items():
        expected_labels = None
        if node_list is not None:
            expected_labels = node_list.labels_by_mode[get_block_mode(name, node_list)]
        labels = resolve_keys(keys, expected_labels)
        if not isinstance(labels, range):
            labels_by_block[name] = labels
    nodes = _infer_nodes(node_blocks, labels_by_block, node_list)
    for name, labels in labels_by_block.items():
        node_blocks[name] = node_blocks[name][_compute_block_order(name, labels, nodes)]
    return nodes, node_blocks, scalar_blocks


def parse_unaligned_blocks(
    blocks: Mapping[Any, Any], allow_infinite: bool = False
) -> tuple[dict[str, Array], dict[str, Sequence[Hashable]]]:
    """Return each block as an array, and the keys of each non-scalar block (a range if none)."""
    arrays: dict[str, Array] = {}
    keys_by_block: dict[str, Sequence[Hashable]] = {}
    for name, block in blocks.items():
        if is_scalar(block):
            value = block.item() if isinstance(block, np.ndarray) else block
            arrays[name] = to_real_array([value], name, allow_infinite)
            continue
        if isinstance(block, set | frozenset):
            raise InputError(
                f"The block {name!r} is a set. It must be a sequence, with one value per node."
            )
        keys, values = split_keys_and_values(block)
        arrays[name] = to_real_array(values, name, allow_infinite)
        keys_by_block[name] = range(len(arrays[name])) if keys is None else validate_labels(keys)
    return arrays, keys_by_block


def resolve_block_name(
    name: Any, labels_by_block: Mapping[str, Sequence[Hashable] | None], nodes: NodeSet
) -> tuple[str, int | None] | None:
    """Return the block that `name` refers to and the index of an entry, or None if unknown.

    The index is None unless `name` is a coefficient's name in statnet's style, such as "sender3"
    or "nodefactor.office.Boston".
    """
    if name in labels_by_block:
        return name, None
    if not isinstance(name, str):
        return None
    for block, labels in labels_by_block.items():
        if labels is not None and name.startswith(block):
            for label in _iter_entry_labels(block, name.removeprefix(block), nodes):
                if label in labels:
                    return block, labels.index(label)
    term = _BLOCK_NAMES_BY_TERM.get(name, name)
    matches = [block for block in labels_by_block if _is_abbreviation(term, block)]
    return (matches[0], None) if len(matches) == 1 else None


def _is_abbreviation(term: str, block: str) -> bool:
    """Return whether `term` is `block` without its arguments, as "gwesp" is "gwesp.fixed.0.5"."""
    if not block.startswith(term + "."):
        return block == term
    splits_number = term[-1:].isdecimal() and block[len(term) + 1 :][:1].isdecimal()
    return not splits_number and block.count(":") == term.count(":")


def _iter_entry_labels(block: str, suffix: str, nodes: NodeSet) -> Iterator[Hashable]:
    """Yield the labels that the `suffix` of a coefficient's name can refer to, by priority."""
    if suffix.isdecimal() and len(suffix) <= _MAX_NODE_NUMBER_DIGITS:
        if 1 <= int(suffix) <= len(nodes):
            yield nodes[int(suffix) - 1]
    elif suffix.startswith("."):
        yield suffix[1:]
        # R names the levels of a factor by their codes.
        values = nodes.attributes.get(block.partition(".")[2], ())
        levels = {str(value.code): value for value in values if isinstance(value, FactorLevel)}
        codes = suffix[1:].split(".")
        if all(code in levels for code in codes):
            yield ".".join(levels[code] for code in codes)


def split_keys_and_values(values: Any) -> tuple[Sequence[Any] | None, Any]:
    """Return the keys and values of a mapping, Series or degree view, or else (None, values)."""
    if type(values).__name__.endswith("DegreeView"):
        values = dict(values)
    if isinstance(values, Mapping):
        return list(values), list(values.values())
    if hasattr(values, "iloc"):
        return get_axis_keys(values.index), values.to_numpy()
    return None, values


def get_axis_keys(axis: Any) -> Sequence[Any]:
    """Return the labels of a pandas axis, as PositionalKeys if it is the default index."""
    return PositionalKeys(range(len(axis))) if is_default_index(axis) else axis.tolist()


def _infer_nodes(
    node_blocks: dict[str, Array],
    labels_by_block: dict[str, Sequence[Hashable]],
    node_list: NodeSet | None,
) -> NodeSet:
    """Return the labels of each mode: from `node_list`, the first labeled block, or a range."""
    is_two_mode = set(MODE_NAMES) <= set(node_blocks)
    if node_list is not None and node_blocks:
        check_mode_count(node_list, is_two_mode)
    names_by_mode = [list(node_blocks)]
    if is_two_mode:
        names_by_mode = [[name for name in node_blocks if name != MODE_NAMES[1]], [MODE_NAMES[1]]]

    labels_by_mode = []
    for mode, names in enumerate(names_by_mode):
        lengths = {name: len(node_blocks[name]) for name in names}
        if len(set(lengths.values())) > 1:
            listing = ", ".join(f"{format_label(name)} has {lengths[name]:,}" for name in names)
            raise InputError(f"Mismatched lengths: each node needs one value, but {listing}.")
        labeled_names = [name for name in names if name in labels_by_block]
        mode_nodes = None
        if node_list is not None:
            mode_nodes = NodeSet((node_list.labels_by_mode[mode],))
        elif labeled_names:
            mode_nodes = NodeSet((labels_by_block[labeled_names[0]],))
        if mode_nodes is None or len(labeled_names) < len(names):
            mode_nodes = resolve_node_set([lengths[names[0]] if names else 0], mode_nodes)
        labels_by_mode.append(mode_nodes.labels_by_mode[0])
    return NodeSet(tuple(labels_by_mode))


def _compute_block_order(name: str, labels: Sequence[Hashable], nodes: NodeSet) -> Array:
    """Return the permutation that puts a block with these `labels` in the order of `nodes`."""
    mode = get_block_mode(name, nodes)
    expected_labels = nodes.labels_by_mode[mode]
    if expected_labels is labels:
        return np.arange(len(labels))
    indices_in_mode = get_node_indices(nodes, labels, mode) - nodes.get_mode_slice(mode).start
    order = np.full(len(expected_labels), -1)
    order[indices_in_mode] = np.arange(len(labels))
    if (order < 0).any():
        absent = format_list(expected_labels[i] for i in np.flatnonzero(order < 0).tolist())
        raise InputError(f"The block {name!r} has no value for {absent}.")
    return order
