"""Validation and ordering of the labels that DuckDB returns, to match the row-by-row reader."""

import re
from collections.abc import Sequence

import numpy as np

from polyergm.data.nodes import check_node_count, sort_numeric_labels
from polyergm.io.bulk.scans import BulkReadError
from polyergm.io.integer_labels import IntegerLabels
from polyergm.utils.arrays import Array
from polyergm.utils.formatting import format_label

# In labels joined by NUL: a comment among the ties, a quoted cell after a space, or the
# byte-order mark of a concatenated file. DuckDB reads each of these as a label.
_MISPARSED_LABEL = re.compile(r'\0([#%]+[\s\0]|["\ufeff])')


def sort_fetched_labels(fetched: Array, is_text_file: bool) -> tuple[Sequence[str], Array | None]:
    """Return the labels in node order, and the node index of each (None if the order is kept)."""
    check_node_count(len(fetched))
    if fetched.dtype != object:
        return IntegerLabels(fetched), None
    labels = fetched.tolist()
    if is_text_file and _MISPARSED_LABEL.search("\0" + "\0".join(labels) + "\0"):
        raise BulkReadError("Among the ties there is a comment, a stray quotation mark or a BOM.")
    if list(map(str.strip, labels)) != labels:
        padded_label = next(label for label in labels if label != label.strip())
        raise BulkReadError(
            f"The label {format_label(repr(padded_label))} starts or ends with white space."
        )
    sorted_labels = sort_numeric_labels(labels)
    if sorted_labels is labels:
        return labels, None
    index_by_label = dict(zip(sorted_labels, range(len(sorted_labels)), strict=True))
    node_indices = np.fromiter(map(index_by_label.__getitem__, labels), np.int64, len(labels))
    return sorted_labels, node_indices
