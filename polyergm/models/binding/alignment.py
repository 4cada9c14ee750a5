"""Alignment of the blocks that a user supplies with a bound model's names and labels."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Mapping, Sequence

import numpy as np

from polyergm.data.blocks import resolve_block_name
from polyergm.data.nodes import NodeSet, resolve_keys
from polyergm.errors import InputError
from polyergm.models.binding.bound_model import BoundModel, StatisticBlock
from polyergm.utils.arrays import Array
from polyergm.utils.formatting import format_list

type BlockLabels = Mapping[str, Sequence[Hashable]]


def check_block_names(title: str, names: Collection[str], expected_names: Collection[str]) -> None:
    """Raise InputError unless `names` are exactly the blocks of the model with this `title`."""
    problems = []
    if unknown_names := [name for name in names if name not in expected_names]:
        problems.append(f"has no block {format_list(map(repr, unknown_names))}")
    if missing_names := [name for name in expected_names if name not in names]:
        problems.append(f"needs the block {format_list(map(repr, missing_names))}")
    if problems:
        raise InputError(
            f"The {title} {', and '.join(problems)}. "
            f"Its blocks are {format_list(map(repr, expected_names))}."
        )


def align_blocks(
    bound_model: BoundModel, arrays: Mapping[str, Array], labels_by_block: BlockLabels
) -> dict[str, Array]:
    """Validate `arrays`, and return them in the model's order of blocks and of entries.

    `labels_by_block` has the labels of each array that is not a single number. They are a range
    if the user supplied the values by position.
    """
    model = bound_model.model
    if model.has_terms:
        arrays, labels_by_block = _group_by_block(bound_model, arrays, labels_by_block)
    check_block_names(model.title, arrays, bound_model.blocks)
    aligned = {}
    for name, block in bound_model.blocks.items():
        labels = labels_by_block.get(name)
        # A term with one coefficient accepts both a number and an array of length 1.
        is_single_coefficient = model.has_terms and len(block) == len(arrays[name]) == 1
        if (labels is None) != (block.labels is None) and not is_single_coefficient:
            raise InputError(
                f"In the {model.title}, the block {name!r} is {_describe_shape(block)}."
            )
        aligned[name] = reindex_block(name, arrays[name], labels, block.labels)
    return aligned


def reindex_block(
    name: str,
    values: Array,
    labels: Sequence[Hashable] | None,
    target_labels: Sequence[Hashable] | None,
) -> Array:
    """Reorder the named block's `values` from the order of `labels` to that of `target_labels`."""
    if labels is None or target_labels is None or labels is target_labels:
        return values
    if isinstance(resolve_keys(labels, target_labels), range):
        if len(values) != len(target_labels):
            raise InputError(
                f"Mismatched lengths: the block {name!r} has {len(values):,} values, and needs "
                f"{len(target_labels):,}, for {format_list(target_labels, len(target_labels))}."
            )
        return values
    indices = NodeSet((labels,)).find_indices(target_labels)
    if missing_indices := np.flatnonzero(indices < 0).tolist():
        names = format_list((target_labels[k] for k in missing_indices), len(missing_indices))
        raise InputError(f"The block {name!r} has no value for {names}.")
    if extra_indices := np.setdiff1d(np.arange(len(labels)), indices).tolist():
        names = format_list((labels[k] for k in extra_indices), len(extra_indices))
        raise InputError(f"The model has no entry for {names} in the block {name!r}.")
    return values[indices]


def _describe_shape(block: StatisticBlock) -> str:
    if block.labels is None:
        return "one number"
    if block.is_per_node:
        return "one number for each node"
    return f"one number for each of {format_list(block.labels)}"


def _group_by_block(
    bound_model: BoundModel, arrays: Mapping[str, Array], labels_by_name: BlockLabels
) -> tuple[dict[str, Array], BlockLabels]:
    """Key the arrays by block, where a name can also be a term's or a single coefficient's."""
    model_labels = {name: block.labels for name, block in bound_model.blocks.items()}
    blocks: dict[str, Array] = {}
    labels_by_block: dict[str, Sequence[Hashable]] = {}
    coefficients: defaultdict[str, dict[Hashable, Array]] = defaultdict(dict)
    for name, values in arrays.items():
        match = resolve_block_name(name, model_labels, bound_model.nodes)
        block_name, entry_index = match or (name, None)
        if block_name in blocks or (entry_index is None and block_name in coefficients):
            raise InputError(f"The block {block_name!r} is given twice.")
        if entry_index is not None and name not in labels_by_name:
            label = (model_labels[block_name] or ())[entry_index]
            coefficients[block_name][label] = values
            continue
        blocks[block_name] = values
        if name in labels_by_name:
            labels_by_block[block_name] = labels_by_name[name]
    for block_name, values_by_label in coefficients.items():
        blocks[block_name] = np.concatenate(list(values_by_label.values()))
        labels_by_block[block_name] = list(values_by_label)
    return blocks, labels_by_block
