"""The resolution of blocks that have one name, although their coefficients' names differ."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from polyergm.models.terms.accessors import select_column
from polyergm.models.terms.base import DyadBlock, validate_block_count


def split_ambiguous_blocks[Block](blocks: Sequence[Block | DyadBlock]) -> list[Block | DyadBlock]:
    """Replace each labelled block that shares its name by a block for each coefficient.

    An example is `nodematch('a') + nodematch('a', diff=TRUE, levels=2)`.
    """
    name_counts = Counter(block.name for block in blocks if isinstance(block, DyadBlock))
    result: list[Block | DyadBlock] = []
    for block in blocks:
        if isinstance(block, DyadBlock) and name_counts[block.name] > 1:
            result += _split_columns(block)
        else:
            result.append(block)
    return result


def _split_columns(block: DyadBlock) -> list[DyadBlock]:
    if block.labels is None or block.node_mask is not None:
        return [block]
    validate_block_count(len(block.labels), block.name)
    blocks = []
    for column, label in enumerate(block.labels):
        entries = [
            replace(entry, accessor=partial(select_column, entry.accessor, column), column_count=1)
            for entry in block.entries
        ]
        name, phrase = f"{block.name}.{label}", block.zero_phrase and f"{block.zero_phrase} {label}"
        blocks.append(replace(block, name=name, entries=entries, labels=None, zero_phrase=phrase))
    return blocks
